"""Progress on standard error, shown only once the work has proved to be long."""

from __future__ import annotations

import sys
import threading
from typing import Self

# Quick work shows nothing, a log gets few lines, and a bar moves smoothly.
QUIET_SECONDS, LOG_SECONDS, REDRAW_SECONDS = 2.0, 10.0, 0.1


class Progress:
    """A context in which to report work: a bar in a terminal, and elsewhere a line when something has changed."""

    def __init__(self, task: str, total: float = 1.0, enabled: bool = True) -> None:
        self.enabled = enabled
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._display, daemon=True)
        self.start(task, total)

    def start(self, task: str, total: float = 1.0) -> None:
        """Move on to another task."""
        self.task, self.total, self.done = task, total, 0.0

    def advance(self, amount: float = 1.0) -> None:
        self.done += amount

    def __enter__(self) -> Self:
        if self.enabled:
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._finished.set()
        if self.enabled:
            self._thread.join()

    def _display(self) -> None:
        if self._finished.wait(QUIET_SECONDS):
            return
        from rich import console, progress

        output = console.Console(stderr=True)
        if not output.is_terminal:
            self._log()
            return
        with progress.Progress(console=output, transient=True, redirect_stdout=False) as bar:
            line = bar.add_task(self.task, total=None)
            while not self._finished.wait(REDRAW_SECONDS):
                total = self.total if self.done else None
                bar.update(line, description=self.task, completed=self.done, total=total)

    def _log(self) -> None:
        shown = ""
        while not self._finished.is_set():
            # Some tasks never report a share, and "0%" would say that they are stuck.
            line = f"{self.task}: {self.done / self.total:.0%}" if self.done else self.task
            if line != shown:
                print(line, file=sys.stderr)
                shown = line
            self._finished.wait(LOG_SECONDS)
