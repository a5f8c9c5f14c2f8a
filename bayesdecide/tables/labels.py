"""One spelling for each label."""

import re
from collections import defaultdict

import pandas as pd

from bayesdecide.messages import listed, option, quoted
from bayesdecide.tables.cells import NO_LABEL, SHEET_ERROR, spelling_key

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


def _case_has_meaning(key: str, usual: str, other: str, counts: pd.Series) -> bool:
    """True for genotypes (AA, Aa, aa), and for an odd case that is too common for a slip (hid, hId)."""
    if usual.casefold() != other.casefold():
        return False
    odd = any(x not in (x.lower(), x.upper(), x.title(), x.capitalize()) for x in (usual, other))
    ordinary_variant = other in (usual.lower(), usual.upper()) and len(key) > 3
    return bool(_GENOTYPE.fullmatch(key)) or (odd and not ordinary_variant and counts[other] > counts[usual] / 2)
