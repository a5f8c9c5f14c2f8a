"""What one column of a frame holds: measurements, perhaps with limits; categories; or nothing to use."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.categories import Category
from bayesdecide.data.labels import plain_labels
from bayesdecide.data.names import may_name_an_id, names_an_id
from bayesdecide.messages import on_command_line, quoted

LIMIT = re.compile(r"\s*(?:(?P<below><=?|≤)|>=?|≥)\s*(?P<number>\S.*)")
# Text with more levels than this, or a level for every other row, names cases rather than kinds of case.
MOST_LEVELS = 100
# In a very small table, this many levels can still be a true category.
USUAL_LEVELS = 12


def distinct_cells(column: pd.Series) -> tuple[Array, list[Any]]:
    """Each cell's position among the different cells, or -1 if it is missing or blank; and those cells."""
    try:
        codes, distinct = pd.factorize(column.array)
    except TypeError as error:
        raise ValueError(f"Column {quoted(column.name)} holds neither numbers nor text ({error}).") from None
    found = list(plain_labels(distinct.tolist()))
    filled = np.array([not isinstance(cell, str) or bool(cell.strip()) for cell in found], dtype=bool)
    if filled.all():
        return codes, found
    return np.append(np.where(filled, filled.cumsum() - 1, -1), -1)[codes], [found[i] for i in np.flatnonzero(filled)]


def as_numbers(found: list[Any]) -> tuple[Array, Array]:
    """The number that each cell states, or NaN if none; and its side, where it is a limit such as "<0.5"."""
    numbers, sides = np.full(len(found), np.nan), np.zeros(len(found), dtype=np.int8)
    for i, cell in enumerate(found):
        limit = LIMIT.fullmatch(cell) if isinstance(cell, str) else None
        try:
            numbers[i] = float(limit["number"] if limit else cell)
        except (TypeError, ValueError):
            continue
        if limit:
            sides[i] = -1 if limit["below"] else 1
    return numbers, sides


def holds_few_codes(column: pd.Series) -> bool:
    """Whether the numbers in a column of text are a few whole ones that recur, such as "4", "6" and "8"."""
    codes, found = distinct_cells(column)
    if len(found) > min(USUAL_LEVELS, len(codes) * 0.6) or not all(isinstance(cell, str) for cell in found):
        return False
    numbers, sides = as_numbers(found)
    return not (np.nan_to_num(numbers, posinf=0.5, neginf=0.5) % 1).any() and not sides.any()


def measurements(column: pd.Series, may_hold_levels: bool) -> tuple[Array, Array, list[Any]]:
    """The stated numbers, their sides, and the words among them, which are an error unless they may be levels."""
    codes, found = distinct_cells(column)
    numbers, sides = as_numbers(found)
    words = [found[i] for i in np.flatnonzero(np.isnan(numbers))]
    if words and not may_hold_levels:
        hint = "" if on_command_line.get() else " If it holds levels, make it a pandas category."
        raise ValueError(
            f"Column {quoted(column.name)} holds {quoted(words[0])}, which is not a number. "
            f"Correct it, or leave the column out.{hint}"
        )
    return np.append(numbers, np.nan)[codes], np.append(sides, np.int8(0))[codes], words


def is_free_text(n_levels: int, n_cells: int) -> bool:
    """Whether text has too many different values to be a category."""
    return n_levels > 2 and (n_levels > min(max(USUAL_LEVELS, n_cells / 2), MOST_LEVELS) or n_levels > 0.9 * n_cells)


def classify(column: pd.Series, contrasts: bool, all_declared: bool, is_covariate: bool) -> Category | str | None:
    """A column that is not plainly numeric: its category, why it is left out, or None for measurements.

    With `all_declared`, a pandas category keeps the levels that no row has yet.
    """
    codes, found = distinct_cells(column)
    dtype, ranks = column.dtype, None
    if not isinstance(dtype, pd.CategoricalDtype):
        numbers, sides = as_numbers(found)
        words = [cell for cell, number in zip(found, numbers, strict=True) if np.isnan(number)]
        n_plain = len(found) - len(words) - np.count_nonzero(sides)
        # Numbers with a few words among them are damaged measurements, which `measurements` refuses.
        is_damaged = n_plain > len(words) and not holds_few_codes(column)
        are_numbers = not words and (n_plain > 0 or len(found) < 2)  # "<50" and ">50" alone are two levels.
        if are_numbers or is_damaged or not all(isinstance(word, str) for word in words):
            return None
    name = str(column.name)
    is_meant = is_covariate or (isinstance(dtype, pd.CategoricalDtype) and not may_name_an_id(name))  # "site_id".
    if names_an_id(name) and not is_meant:
        return "an identifier. If its rows are replicates, pass it as groups"
    if isinstance(dtype, pd.CategoricalDtype):
        declared = list(plain_labels(dtype.categories.tolist()))
        if len(found) > MOST_LEVELS:
            return f"more than {MOST_LEVELS} levels"
        found = declared if all_declared and len(declared) <= MOST_LEVELS else found
        ranks = sorted(map(declared.index, found)) if dtype.ordered else None
    elif is_free_text(len(found), int(np.count_nonzero(codes >= 0))):
        return "text with too many different values to be a category"
    if len(found) < 2:
        return "constant or empty"
    levels = sorted(found, key=_sort_key) if ranks is None else [declared[rank] for rank in ranks]
    return Category.of(tuple(levels), ranks, contrasts or is_covariate)


def _sort_key(level: Any) -> tuple[Any, ...]:
    return (0, level) if isinstance(level, int | float) else (1, str(level).casefold(), str(level))
