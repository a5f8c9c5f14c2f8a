"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

# These end Python at once, without running any `finally`. Windows has no SIGHUP.
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def write_bytes(path: str | os.PathLike[str], *parts: bytes) -> None:
    """Write finished bytes. HDF5 and zip writers crash or leak when a disk fills under them, so they get none."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.writelines(parts)


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it only if the block ends well."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write '{path}': its folder does not exist. Create it first.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write '{path}': it is a folder or a device. Name a file instead.")
    scratch = target.with_name(f".{uuid4().hex}{target.suffix}")
    try:
        with _removed_afterwards(scratch):
            if target.exists():
                scratch.touch(mode=0o600)  # The file that it replaces may be private.
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(scratch)):
            raise
        reason = f"{error.strerror}, so nothing was written. Make room, or name a file in another folder"
        raise OSError(error.errno, reason, os.fspath(path)) from None


@contextmanager
def _removed_afterwards(scratch: Path) -> Iterator[None]:
    """Remove the file when the block ends, even if the process is told to stop."""

    def remove_and_stop(number: int, frame: object) -> None:
        scratch.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Only the main thread may set a handler, and a program's own handler stays.
    may_handle = threading.current_thread() is threading.main_thread()
    handled = [number for number in _STOP_SIGNALS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, remove_and_stop)
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        scratch.unlink(missing_ok=True)
