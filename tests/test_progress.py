import threading
import time

import pytest

from bayesdecide import BayesianDiscriminant, progress


def test_only_long_work_shows_progress(monkeypatch, capsys):
    with progress.Progress("Quick"):
        pass
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.01)
    shown, deadline = "", time.monotonic() + 30
    with progress.Progress("Sampling", 4) as report:
        report.advance()
        while "Sampling: 25%" not in shown and time.monotonic() < deadline:
            time.sleep(0.01)
            shown += capsys.readouterr().err
    assert "Sampling: 25%" in shown


def test_a_log_gets_a_line_only_for_a_change(monkeypatch, capsys):
    report = progress.Progress("Folds", 4)
    report._finished = threading.Event()
    steps = iter([0, 0, 1, 0, 0, 1])

    def work(seconds):
        step = next(steps, None)
        report._finished.set() if step is None else report.advance(step)

    monkeypatch.setattr(report._finished, "wait", work)
    report._display()
    assert capsys.readouterr().err.splitlines() == ["Folds", "Folds: 25%", "Folds: 50%"]


def test_the_outermost_counted_task_is_shown():
    with progress.Progress("Report") as report:
        with progress.Progress("Folds", 5) as folds, progress.Progress("Sampling", 100):
            assert report._shown() is folds
        with progress.Progress("Silenced", enabled=False), progress.Progress("Sampling", 100):
            assert report._shown() is report


@pytest.mark.parametrize(
    ("method", "task"), [("decide", "Deciding"), ("explain", "Explaining"), ("next_test", "Valuing the tests")]
)
@pytest.mark.parametrize("is_wanted", [True, False])
def test_an_estimators_calls_show_progress_unless_it_is_turned_off(iris, monkeypatch, method, task, is_wanted):
    shown, model = [], BayesianDiscriminant(draws=400, random_state=0, progress=is_wanted).fit(*iris)
    monkeypatch.setattr(progress.Progress, "_display", lambda self: shown.append(self.task))
    getattr(model, method)(iris[0][:3])
    assert shown == ([task] if is_wanted else [])
