"""Results go to standard output, and all else to standard error."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# A label must not be able to steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def say(*messages: str) -> None:
    """Print messages to standard error."""
    for message in messages:
        print(_printable(message), file=sys.stderr)


def note(notes: Iterable[str]) -> None:
    say(*(f"Note: {text}" for text in notes))


def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    """A replacement for `warnings.showwarning` that leaves out file names and source lines."""
    note([str(message)])


def show(text: str) -> None:
    """Print a result to standard output."""
    print(_printable(text), flush=True)


def explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer features, rows or draws."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any long work, a file that cannot be written or that would replace an input."""
    from bayesdecide.storage import atomic_path

    taken = [path for path in inputs if path is not None]
    for path in filter(None, outputs):
        if any(_same_file(path, other) for other in taken):
            raise ValueError(f"Writing '{path}' would replace another file of this command. Choose a new name.")
        taken.append(path)
        try:
            with atomic_path(path) as scratch:
                scratch.touch()
                raise _DryRun
        except _DryRun:
            pass
        except PermissionError:
            raise ValueError(f"Cannot write '{path}': its folder is not writable.") from None


def check_model_name(out: Path | None) -> None:
    if out is not None and out.suffix.lower() in (".csv", ".xlsx", ".xls", ".ods", ".sav", ".json", ".txt"):
        raise ValueError(f"--out names the model's file, not a table. Try {out.with_suffix('.nc')}.")


def deliver(table: pd.DataFrame, out: Path | None, format: str | None, text: str = "") -> None:
    """Write `table` to `out`, or print it. Unless a format is asked for, `text` is printed in its place."""
    from bayesdecide.tables.writing import print_table, write_table

    format = None if format == "text" else format
    if text:
        (say if format and out is None else show)(text)
    if out is not None:
        write_table(table, out, format)
        say(f"Wrote {out}")
    elif format or not text:
        print_table(table, sys.stdout, format or "csv")
        sys.stdout.flush()


def deliver_report(subject: Any, path: Path | None, title: str, notes: list[str], **arguments: Any) -> None:
    """Write the HTML report, if one was asked for."""
    if path is not None:
        from bayesdecide.report import write_report
        from bayesdecide.report.blocks import without_remedies

        write_report(subject, path, title=title, notes=map(without_remedies, notes), **arguments)
        say(f"Wrote {path}")


class _DryRun(Exception):
    """Leaves `atomic_path` before it replaces anything."""


def _same_file(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
