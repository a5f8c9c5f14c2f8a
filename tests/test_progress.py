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
