import time

from bayesdecide import progress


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
    steps = iter([0, 0, 1, 0, 0, 1])

    def work(seconds):
        step = next(steps, None)
        report._finished.set() if step is None else report.advance(step)

    monkeypatch.setattr(report._finished, "wait", work)
    report._display()
    assert capsys.readouterr().err.splitlines() == ["Folds", "Folds: 25%", "Folds: 50%"]
