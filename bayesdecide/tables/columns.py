"""Columns of cells to columns of numbers or labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bayesdecide.data.columns import LIMIT, holds_few_codes
from bayesdecide.data.names import may_name_an_id, names_an_id
from bayesdecide.messages import counted, option, quoted
from bayesdecide.tables.cells import as_text, clean, is_missing, readings
from bayesdecide.tables.labels import tidy_labels
from bayesdecide.tables.table import ReadOptions, Table

# Enough distinct cells to tell a column of names from one of numbers.
PROBE = 1000
# Among a few whole numbers, words in this share of the rows are levels, such as "3+", rather than slips.
LEVEL_SHARE = 0.1
_CODE = re.compile(r"0\d+|\d{16,}")
_WITH_UNIT = re.compile(r"-?\d[\d.,]*( [^\d\s]\S{0,7}|[mcdkµ]?[mglL]|°[CF]?|%)")
_SYMBOL = re.compile(r"[%$€£¥]")


@dataclass
class ColumnCells:
    """A column's distinct cells, each with its readings as a number, and its sign if it is a limit."""

    column: pd.Series
    codes: np.ndarray
    cells: list[str | float]
    readings: list[dict[str, float]]
    scale: float
    signs: list[str]

    @classmethod
    def parse(cls, column: pd.Series, missing: Iterable[str]) -> ColumnCells:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        marks = set(missing)
        cells = [clean(cell) if isinstance(cell, str) else cell for cell in distinct.tolist()]
        cells = ["" if cell in marks or cell != cell or cell is None else cell for cell in cells]
        symbol = _shared_symbol(cells)
        bare = [str(cell).replace(symbol, "").strip() for cell in cells] if symbol else cells
        limits = [LIMIT.fullmatch(cell) if isinstance(cell, str) else None for cell in bare]
        signs = [("<" if limit["below"] else ">") if limit else "" for limit in limits]
        bare = [limit["number"] if limit else cell for limit, cell in zip(limits, bare, strict=True)]
        found = [readings(cell) for cell in bare[:PROBE]]
        if any(found):
            found += [readings(cell) for cell in bare[PROBE:]]
        return cls(column, codes, cells, found, 100 if symbol == "%" else 1, signs)

    def words(self) -> list[int]:
        """The positions of the cells that are neither numbers nor missing."""
        return [i for i, found in enumerate(self.readings) if not found and not is_missing(self.cells[i])]

    def is_numeric(self) -> bool:
        """Limits alone, such as "<50" and ">50", are labels."""
        has_plain_number = any(found and not side for found, side in zip(self.readings, self.signs, strict=False))
        return not self.words() and has_plain_number

    def marks(self) -> Counter[str]:
        """How many cells fit only one decimal mark, for each mark."""
        return Counter(next(iter(found)) for found in self.readings if len(found) == 1)

    def where(self, position: int) -> str:
        line = self.column.index[np.argmax(self.codes == position)]
        return f"Column {quoted(self.column.name)} holds {quoted(self.cells[position])} on line {line}"

    def text(self) -> pd.Series:
        values = pd.array([as_text(cell) or None for cell in self.cells], dtype="str").take(self.codes)
        return pd.Series(values, index=self.column.index, name=self.column.name)


def convert_columns(table: Table, options: ReadOptions, separator: str = "", mark: str | None = None) -> None:
    """Turn each column of `table.frame` into numbers or labels.

    `separator` and `mark` are what the file's reader knows of its separator and decimal mark.
    """
    frame = table.frame
    table.cells = table.cells or frame.get
    unread = [name for name, dtype in frame.dtypes.items() if not is_numeric_dtype(dtype)]
    parsed = {name: ColumnCells.parse(frame[name], options.missing) for name in unread}
    mark = mark or decimal_mark(parsed.values())
    columns = {}
    for name, cells in parsed.items():
        if cells.is_numeric() and not _holds_codes(cells, table.headers[name]):
            columns[name] = _numbers(cells, options.decimal, mark, separator, table.notes)
            if any(cells.signs):
                table.limited.add(name)
        else:
            columns[name] = cells.text() if options.exact_labels else tidy_labels(cells.text(), table.notes)
            if columns[name].isna().all():
                columns[name] = columns[name].astype(float)
            if name not in table.categories and (damage := _damage(cells)):
                table.damaged[name] = damage
    table.frame = pd.concat([frame.drop(columns=unread), pd.DataFrame(columns, frame.index)], axis=1)[frame.columns]
    if sentinels := [value for text in options.missing for value in list(readings(text).values())[:1]]:
        table.frame = table.frame.mask(table.frame.isin(sentinels))


def decimal_mark(columns: Iterable[ColumnCells]) -> str | None:
    """The decimal mark that a table's numbers show, if they show one."""
    marks = sum((cells.marks() for cells in columns if cells.is_numeric()), Counter[str]())
    return marks.most_common(1)[0][0] if marks else None


def _shared_symbol(cells: list[str | float]) -> str:
    """A percent or currency sign that every filled cell carries."""
    first = next((cell for cell in cells if not is_missing(cell)), "")
    found = _SYMBOL.search(str(first))
    return found[0] if found and all(is_missing(cell) or found[0] in str(cell) for cell in cells) else ""


def _holds_codes(cells: ColumnCells, header: str) -> bool:
    """Identifiers such as 007 stay text, since a number would lose their zeros or their last digits."""
    texts = [cell for cell in cells.cells if isinstance(cell, str) and cell]
    if not (any(map(_CODE.fullmatch, texts)) and all(map(str.isdigit, texts))):
        return False
    return names_an_id(header) or may_name_an_id(header) or len(texts) == len(cells.codes) >= 8


def _numbers(cells: ColumnCells, given: str | None, mark: str | None, separator: str, notes: list[str]) -> pd.Series:
    own = cells.marks()
    mark = given or (own.most_common(1)[0][0] if own else mark)
    if not given:
        mark = _settle_doubts(cells, mark, separator, notes)
    if len(own) == 2:
        notes.append(f"Column {quoted(cells.column.name)} mixes decimal points and commas; both were read.")
    values = [found.get(mark or ".", next(iter(found.values()), np.nan)) for found in cells.readings]
    numbers = np.array(values, dtype=float)[cells.codes] / cells.scale
    if any(cells.signs):
        stated = zip(np.array(cells.signs)[cells.codes].tolist(), numbers.tolist(), strict=True)
        return pd.Series([f"{sign}{x!r}" if sign else x for sign, x in stated], cells.column.index, dtype=object)
    if (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all():
        numbers = numbers.astype(np.int64)
    return pd.Series(numbers, index=cells.column.index)


def _settle_doubts(cells: ColumnCells, mark: str | None, separator: str, notes: list[str]) -> str | None:
    """The decimal mark for cells such as 1,234 and 1.234, or an error if the table does not show it."""
    texts = [str(cell) for cell in cells.cells]
    doubtful = [i for i, found in enumerate(cells.readings) if len(set(found.values())) == 2]
    if not doubtful:
        return mark
    if mark is None:
        # Semicolons go with thousands points, which would also leave the numbers below 1000 bare.
        may_group = separator == ";" or (separator != "," and any(map(str.isdigit, texts)))
        suspects = [i for i in doubtful if may_group or "," in texts[i]]
        if suspects:
            raise _ambiguous(cells, suspects[0])
        return "."
    if grouped := [i for i in doubtful if mark not in texts[i]]:
        # Among 1.52 and 1.7, a lone 1,815 may as well be a slip of the finger.
        has_fractions = any(found.get(mark, 0.5) % 1 for found in cells.readings if found)
        if has_fractions and not any("." in text and "," in text for text in texts):
            raise _ambiguous(cells, grouped[0])
        notes.append(f"{cells.where(grouped[0])}: read as thousands ({option('decimal')} changes that).")
    return mark


def _ambiguous(cells: ColumnCells, position: int) -> ValueError:
    found = cells.readings[position]
    return ValueError(
        f"{cells.where(position)}, which is ambiguous: {found['.']:.10g} with a decimal point, "
        f"{found[',']:.10g} with a decimal comma. Say which with {option('decimal', '.')} or {option('decimal', ',')}"
    )


def _damage(cells: ColumnCells) -> str:
    """A sentence on the words in a column that is mostly numbers; empty for a column of text."""
    words = cells.words()
    rows = np.bincount(cells.codes)
    with_units = [i for i in words if _WITH_UNIT.fullmatch(str(cells.cells[i]))]
    if len(with_units) >= max(5, len(words) / 2):
        return f"{cells.where(with_units[0])}, which is not a plain number. Move the unit to the column's name."
    numbers = [i for i, found in enumerate(cells.readings) if found and not cells.signs[i]]
    mostly_numbers = rows[numbers].sum() >= rows[words].sum() or len(numbers) > len(words)
    are_levels = rows[words].sum() >= LEVEL_SHARE * rows.sum() and holds_few_codes(cells.text())
    if are_levels or not (words and numbers and mostly_numbers):
        return ""
    more = int(rows[words].sum()) - 1
    others = f" (and {counted(more, 'more such cell')})" if more else ""
    return (
        f"{cells.where(words[0])}, which is not a number{others}. Correct the cell (a detection limit is written "
        "'<0.5'), or read it as missing "
        f"with {option('missing', cells.cells[words[0]])}."
    )
