"""Warnings, errors and the wording that they share."""

import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from pathlib import Path
from typing import Any

# A remedy names an argument in Python, and a flag on the command line.
on_command_line = ContextVar("on_command_line", default=False)
_notes = ContextVar[list[str] | None]("notes", default=None)
_FLAGS = {"ids": "id", "population": "model"}


class DataWarning(UserWarning):
    """Something in the data was left out or deserves a look."""


class SamplingWarning(UserWarning):
    """The posterior draws fell short of the convergence checks."""


class TooLittleDataError(ValueError):
    """The rows at hand cannot support the model; more rows may."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the caller's own line, outside this package; or within `collected_notes`, add to those."""
    if (notes := _notes.get()) is None:
        warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))
    elif message not in notes:
        notes.append(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Gather this thread's warnings from the package. Python's own filters are shared by all threads."""
    token = _notes.set(notes := list[str]())
    try:
        yield notes
    finally:
        _notes.reset(token)


def quoted(label: object) -> str:
    """A label or column name as a user would type it."""
    return f"'{label}'" if isinstance(label, str) else str(label)


def listed(labels: Iterable[object], most: int = 10) -> str:
    """Labels in a sentence, cut short where there are many."""
    words = [quoted(label) for label in labels]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return ", ".join(words)


def counted(count: float, noun: str) -> str:
    """'1 row', '2 rows'."""
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def option(name: str, value: object = None) -> str:
    """An option, with its value if one is given, as this user would type it."""
    if not on_command_line.get():
        if value is True:
            return f"{name}=True"
        return f"`{name}`" if value is None else f"{name}={json.dumps(value, ensure_ascii=False)}"
    flag = f"--{_FLAGS.get(name, name).replace('_', '-')}"
    if value is None or value is True:
        return flag
    text = ",".join(value) if isinstance(value, list) else str(value)
    return f"{flag} {text if re.fullmatch(r'[\w.,]+', text) else quoted(text)}"


def estimator_named(name: str) -> str:
    """ConjugateDiscriminant or PluginDiscriminant, from "conjugate" or "plugin", as this user would choose it."""
    return option("method", name) if on_command_line.get() else f"{name.title()}Discriminant"


def for_this_user[Result](work: Callable[..., Result]) -> Callable[..., Result]:
    """`work`, made to word its messages in another process as it would here."""
    return partial(_run_for, on_command_line.get(), work)


def _run_for[Result](is_command_line: bool, work: Callable[..., Result], *arguments: Any) -> Result:
    context = copy_context()
    context.run(on_command_line.set, is_command_line)
    return context.run(work, *arguments)
