"""Rows that hold totals or means of other rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from bayesdecide.tables.cells import as_text, is_word, spelling_key

_WORDS = (
    r"(?:grand |sub[- ]?)?totals?|sous[- ]total|(?:zwischen|gesamt)?summe|gesamt|sum|somme|suma|mean|average|avg"
    r"|median|mittelwert|moyenne|sd|sem|std|stdev|std\.? ?dev|standard deviation|min(?:imum)?|max(?:imum)?|count"
)
# Spreadsheets write "Total", "Total for ill" and "ill Total".
SUMMARY = re.compile(rf"(?:{_WORDS})\b[:.]?(?P<after>.*)|(?P<before>.+) (?:{_WORDS})[:.]?", re.IGNORECASE)
# On their own these are also a person's name, a state or a grade.
_DOUBTFUL = {"max", "min", "sd", "sem", "average"}
# With fewer cases than this, a word may occur only once by chance.
FEW_CASES = 10


def summary_rows(rows: Sequence[Sequence[Any]], numeric: set[int]) -> set[int]:
    """The positions of the rows of totals, among rows of one length. `numeric` holds the columns of numbers."""
    places = defaultdict(list)
    case = None
    for i, row in enumerate(rows):
        columns = [j for j, cell in enumerate(row) if case and _names_a_summary(cell, case)]
        for j in columns:
            places[j, row[j]].append(i)
        case = case if columns else row
    marked = {i for found in places.values() for i in found}
    cases = [row for i, row in enumerate(rows) if i not in marked]
    labels = [j for j in range(len(rows[0])) if j not in numeric and all(row[j] != "" for row in cases)]
    summaries: set[int] = set()
    for (j, word), found in places.items():
        lacks_a_label = all(any(rows[i][k] == "" for k in labels) for i in found)
        opens_its_rows = all(cell == "" for i in found for cell in rows[i][:j])
        is_out_of_place = opens_its_rows and not any(is_word(row[j]) for row in cases)
        is_among_names = len({row[j] for row in cases}) == len(cases) >= FEW_CASES
        is_no_level = is_among_names or _closes_blocks([row[j] for row in rows], found, marked)
        if lacks_a_label or is_out_of_place or (is_no_level and not _is_doubtful(word, found, marked, len(rows))):
            summaries.update(found)
    return summaries


def _is_doubtful(word: str, found: list[int], marked: set[int], n_rows: int) -> bool:
    """Whether the word has another meaning, and no other summary stands beside it."""
    key = spelling_key(word)
    ends_a_long_table = found[-1] == n_rows - 1 >= FEW_CASES
    if key == "average" and (len(found) > 1 or ends_a_long_table):
        return False
    return key in _DOUBTFUL and not all(marked.difference(found) & {i - 1, i + 1} for i in found)


def _names_a_summary(cell: Any, case: Sequence[Any]) -> bool:
    """Further words must name a label of the case above, which "Mean Creek" does not."""
    match = SUMMARY.fullmatch(cell) if isinstance(cell, str) else None
    if match is None:
        return False
    rest = spelling_key(match["after"] or match["before"] or "")
    labels = (re.escape(spelling_key(as_text(label))) for label in case if label != "")
    return not rest or any(re.search(rf"(?<!\w){label}(?!\w)", rest) for label in labels)


def _closes_blocks(column: list[Any], found: list[int], marked: set[int]) -> bool:
    """Whether the value above each place never returns. A level, such as a "total" resection, lies anywhere."""
    last_place = {cell: i for i, cell in enumerate(column)}
    for i in found:
        above = next(k for k in range(i, -1, -1) if k not in marked)
        if last_place[column[above]] > i or column[i] in column[above:i]:
            return False
    return True
