"""Warnings, errors and the wording that they share."""

import warnings
from collections.abc import Iterable
from pathlib import Path


class DataWarning(UserWarning):
    """Something in the data was left out or deserves a look."""


class SamplingWarning(UserWarning):
    """The posterior draws fell short of the convergence checks."""


class TooLittleDataError(ValueError):
    """The rows at hand cannot support the model; more rows may."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the caller's own line, outside this package."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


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
