"""Progress on standard error, shown only once the work has proved to be long."""

from __future__ import annotations

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import Any, Self

# Quick work shows nothing, a log gets few lines, and a bar moves smoothly.
QUIET_SECONDS, LOG_SECONDS, REDRAW_SECONDS = 2.0, 10.0, 0.1
# A closed form gets through this many cells well within that.
SMALL_CELLS = 5000


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)


class Progress:
    """A context in which to report work: a bar in a terminal, and elsewhere a line when something has changed.

    Of nested tasks, the outermost that has a `total` is shown. One that is not `enabled` hides all within it.
    """

    def __init__(self, task: str, total: float | None = None, enabled: bool = True) -> None:
        self.enabled = enabled
        self._inner: Progress | None = None
        self._thread: threading.Thread | None = None
        self.start(task, total)

    def start(self, task: str, total: float | None = None) -> None:
        """Move on to another task."""
        self.task, self.total, self.done = task, total, 0.0

    def advance(self, amount: float = 1.0) -> None:
        self.done += amount

    def __enter__(self) -> Self:
        self._outer = _current.get()
        self._token = _current.set(self)
        if self.enabled and self._outer is not None:
            self._outer._inner = self
        elif self.enabled and not _is_worker():
            self._finished = threading.Event()
            self._thread = threading.Thread(target=self._display, daemon=True)
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)
        if self._outer is not None:
            self._outer._inner = None
        if self._thread is not None:
            self._finished.set()
            self._thread.join()

    def _shown(self) -> Progress:
        inner = self._inner
        return self if inner is None or self.total is not None else inner._shown()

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
                now = self._shown()
                bar.update(line, description=now.task, completed=now.done, total=now.total if now.done else None)

    def _log(self) -> None:
        shown = ""
        while not self._finished.is_set():
            # Some tasks never report a share, and "0%" would say that they are stuck.
            now = self._shown()
            line = f"{now.task}: {now.done / now.total:.0%}" if now.done and now.total else now.task
            if line != shown:
                print(line, file=sys.stderr)
                shown = line
            self._finished.wait(LOG_SECONDS)


def tracked[Item, Result](task: str, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item in turn."""
    items, results = list(items), []
    with Progress(task, len(items)) as progress:
        for item in items:
            results.append(work(item))
            progress.advance()
    return results


def shows_progress[**Arguments, Result](
    task: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """For a function that may take long. An estimator with ``progress=False`` as its first argument silences it."""

    def decorate(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(work)
        def shown(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
            with Progress(task, enabled=not arguments or _is_wanted_by(arguments[0])):
                return work(*arguments, **named)

        return shown

    return decorate


def progress_if_large(task: str, estimator: Any, n_cells: float) -> AbstractContextManager[object]:
    """As `shows_progress`, for work that can be so quick that starting the display would slow it."""
    is_wanted = _is_wanted_by(estimator)
    return nullcontext() if is_wanted and n_cells <= SMALL_CELLS else Progress(task, enabled=is_wanted)


def _is_wanted_by(estimator: Any) -> bool:
    return getattr(estimator, "progress", True) is not False


def _is_worker() -> bool:
    """Whoever started the workers reports on them."""
    return threading.current_thread() is not threading.main_thread() or multiprocessing.parent_process() is not None
