"""One spelling for each label, and labels that look like numbers."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from bayesdecide.data.columns import USUAL_LEVELS
from bayesdecide.messages import listed, option, quoted
from bayesdecide.tables.cells import NO_LABEL, SHEET_ERROR, as_number, spelling_key
from bayesdecide.tables.table import Table

MAX_LABELS = 200
_GENOTYPE = re.compile(r"([a-z])\1")


def tidy_labels(column: pd.Series, notes: list[str]) -> pd.Series:
    """Blank the missing marks and, in a column of recurring labels, merge the spellings of each."""
    column = column.mask(column.isin(NO_LABEL))
    if column.iloc[: 20 * MAX_LABELS].nunique() > MAX_LABELS:
        return column
    counts = column.value_counts()
    # A dash is a label beside a plus, and an empty cell otherwise.
    blank = [x for x in counts.index if SHEET_ERROR.fullmatch(x) or (x == "-" and "+" not in counts)]
    spellings = defaultdict(list)
    for label in counts.index.drop(blank):  # The commonest comes first.
        spellings[spelling_key(label)].append(label)
    merged: dict[str, str] = {}
    if 1 < len(spellings) <= counts.sum() / 2:
        for key, (usual, *others) in spellings.items():
            others = [label for label in others if not _case_has_meaning(key, usual, label, counts)]
            if others:
                merged |= dict.fromkeys(others, usual)
                notes.append(
                    f"In {quoted(column.name)}, read {listed(others)} as {quoted(usual)} "
                    f"({option('exact_labels', True)} keeps them apart)."
                )
    column = column.mask(column.isin(blank))
    return column.replace(merged) if merged else column


def note_equal_numbers(labels: pd.Series, notes: list[str]) -> None:
    """Say where labels are spellings of one number, such as 1.1 and 1.10."""
    for spellings in _equal_numbers(labels.dropna().unique()):
        notes.append(
            f"In {quoted(labels.name)}, {listed(spellings)} spell the same number but are kept apart, as typed. "
            "If they are one label, spell them alike."
        )


def numeric_labels(table: Table, are_exact: bool) -> dict[str, pd.Series]:
    """The columns of a few recurring numbers that must be labels: 01 and 02, or both 1.1 and 1.10."""
    numbers = table.frame.select_dtypes("number")
    head = numbers.iloc[:MAX_LABELS].nunique()  # Spares most measurements a count of all their values.
    counts = numbers[head.index[head <= USUAL_LEVELS]].nunique()
    few = counts.index[counts <= min(USUAL_LEVELS, len(numbers) / 2)].tolist()
    found = {}
    for name, cells in table.cells(few).items() if few and table.cells else ():
        recurring = cells[cells.duplicated()].dropna().unique()
        has_zeros = any(re.fullmatch(r"0\d+", str(cell)) for cell in recurring)
        if are_exact or has_zeros or _equal_numbers(recurring):
            found[name] = table.labels(name)
            note_equal_numbers(found[name], table.notes)
    return found


def _equal_numbers(labels: Iterable[Any]) -> list[list[Any]]:
    spellings = defaultdict(list)
    for label in labels:
        spellings[as_number(label)].append(label)
    return [found for number, found in spellings.items() if number is not None and len(found) > 1]


def _case_has_meaning(key: str, usual: str, other: str, counts: pd.Series) -> bool:
    """True for genotypes (AA, Aa, aa), and for an odd case that is too common for a slip (hid, hId)."""
    if usual.casefold() != other.casefold():
        return False
    odd = any(x not in (x.lower(), x.upper(), x.title(), x.capitalize()) for x in (usual, other))
    ordinary_variant = other in (usual.lower(), usual.upper()) and len(key) > 3
    return bool(_GENOTYPE.fullmatch(key)) or (odd and not ordinary_variant and counts[other] > counts[usual] / 2)
