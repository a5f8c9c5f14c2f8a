"""Where the names and the data are, among titles, units, repeated headers and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from statistics import median_low
from typing import Any, NamedTuple

import pandas as pd

from bayesdecide.data.names import distinct_names
from bayesdecide.messages import listed, option
from bayesdecide.tables.cells import as_number, as_text, is_missing, is_number, is_word
from bayesdecide.tables.table import MAX_COLUMNS, ReadOptions, Table, check_limit
from bayesdecide.tables.totals import summary_rows

HEAD_ROWS = 100
_RULE = re.compile(r":?[-=_]{3,}:?")


class Row(NamedTuple):
    """A line's number and its cleaned cells: text, or a workbook's numbers."""

    line: int
    cells: list[Any]

    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def at(self, column: int) -> Any:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class Layout:
    """The top of a table: its header if it has one, its first line of data and its numeric columns."""

    header: Row | None
    first_line: int
    numeric: set[int]
    notes: list[str]
    row_names: list[Any]

    def new_table(self) -> Table:
        return Table(notes=list(self.notes), row_names=self.row_names)


def find_layout(rows: Sequence[Row], header_line: int | None = None, wanted: Sequence[str] = ()) -> Layout:
    """Find the column names and the start of the data from the first rows. `wanted` are names to expect."""
    head = list(islice((row for row in rows if row.filled()), HEAD_ROWS + (header_line or 0)))
    if not head:
        raise ValueError("The table is empty. Check that the file was saved completely.")
    check_limit(max(len(row.cells) for row in head), MAX_COLUMNS, "columns")
    widest = max(row.filled() for row in head)
    full = [row for row in head if row.filled() > widest / 2]
    sample = full[len(full) // 2 :][-20:]
    numeric = {
        j
        for j, cells in enumerate(zip_longest(*(row.cells for row in sample), fillvalue=""))
        if sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))
    }
    width = median_low(row.filled() for row in sample)
    if header_line is None:
        header = row_of_numeric_names(head, wanted) or _find_header(head, numeric, width)
    else:
        header = next((row for row in head if row.line == header_line), None)
        if header_line and header is None:
            raise ValueError(f"Line {header_line} is empty, so it cannot hold the names. Check {option('header')}.")

    below = [row for row in head if header is None or row.line > header.line]
    first = next((row for row in below if not _is_caption(row, header, head, numeric, width)), None)
    if first is None:
        raise ValueError("The table has column names but no rows of data.")
    skipped = [row for row in head if row.line < first.line and row is not header]
    notes = [f"Skipped {name_lines(skipped)} above the data: titles, notes or units."] if skipped else []
    if header is None:
        notes.append(f"There is no line of column names, so columns go by position ({option('header')} names one).")
    else:
        if header_line is None and any(map(is_number, header.cells)):
            notes.append(f"Took line {header.line} as column names ({option('header', 0)} reads it as data).")
        # In a header of two rows, a name may stand in either.
        for row in skipped:
            if row.line == header.line - 1 and row.filled() > 1 and not str(row.at(0)).startswith("#"):
                header = Row(header.line, [cell or row.at(j) for j, cell in enumerate(header.cells)])
    row_names = [row.at(0) for row in head if row.line < first.line]
    return Layout(header, first.line, numeric, notes, row_names)


def row_of_numeric_names(head: Sequence[Row], wanted: Sequence[str]) -> Row | None:
    """The row that holds half or more of the wanted names that are numbers, as wavelengths are, if no other does."""
    names = {as_number(name) for name in wanted} - {None}
    if not names:
        return None
    found = [row for row in head if len(names.intersection(map(as_number, row.cells))) >= len(names) / 2]
    is_alone = bool(found) and all(row.cells == found[0].cells for row in found)
    is_on_top = is_alone and not any(
        sum(map(is_number, row.cells)) > len(names) / 2 for row in head if row.line < found[0].line
    )
    return found[0] if is_on_top else None


def _find_header(head: list[Row], numeric: set[int], width: int) -> Row | None:
    candidates, block = [], 0
    for position, row in enumerate(head):
        block += position > 0 and row.line > head[position - 1].line + 1
        has_numbers = any(is_number(row.at(j)) for j in numeric)
        named = row.filled() + (row.at(0) == "" and row.filled() > 0 and width == 2)
        if named > width / 2 and (not numeric or _could_be_names(row, head, numeric)):
            candidates.append(((not has_numbers, row.filled(), block, -position), row))
        is_doubtful_title = bool(candidates) and candidates[-1][1] is row and has_numbers
        if row.filled() >= width and (has_numbers or not numeric) and not is_doubtful_title:
            break
    return max(candidates)[1] if candidates else None


def _could_be_names(row: Row, head: list[Row], numeric: set[int]) -> bool:
    words = [j for j, cell in enumerate(row.cells) if is_word(cell)]
    if not words:  # pandas numbers unnamed columns from 0.
        names = [as_text(cell) for cell in row.cells if cell != ""]
        is_over_labels = row.at(0) == "" and 0 not in numeric and all(other.at(0) for other in head if other is not row)
        numbers = [as_number(name) or 0 for name in names]
        is_scale = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
        return len(names) > 2 and (names == [str(j) for j in range(len(names))] or (is_over_labels and is_scale))
    others = [other for other in head if other.line > row.line and other.cells != row.cells]
    columns = {j: Counter(other.at(j) for other in others) for j in words}
    recurring = sum(row.cells[j] in columns[j] for j in words)
    if numeric.intersection(words):
        return not recurring or len(numeric.intersection(words)) > len(numeric) / 2 >= recurring / 2
    # Wavelengths or years as names: only the word above the class labels gives the header away.
    return not recurring and any(0 < len(column) <= len(others) / 3 for column in columns.values())


def _is_caption(row: Row, header: Row | None, head: list[Row], numeric: set[int], width: int) -> bool:
    """Whether a row before the data is a title or gives units, and is not a case with gaps."""
    over_numbers = [row.at(j) for j in numeric]
    if header is None:
        return row.filled() <= width / 2 and not is_number(row.at(0)) and row.at(0) != ""
    if any(map(is_number, over_numbers)):
        return False
    if all(_RULE.fullmatch(cell) for cell in map(str, row.cells) if cell):
        return True
    labels = [(j, cell) for j, cell in enumerate(row.cells) if j not in numeric and not is_missing(cell)]
    if any(other.at(j) == cell for j, cell in labels for other in head if other.line > row.line):
        return False
    return any(map(is_word, over_numbers)) or (not labels and set(row.cells) == {"-", ""})


def name_lines(rows: Sequence[Row]) -> str:
    return f"line{'s' if len(rows) > 1 else ''} {listed(row.line for row in rows)}"


def arrange_sheet(rows: Sequence[Row], options: ReadOptions, wanted: Sequence[str] = ()) -> Table:
    """The table in all the rows of a file, whichever way round it lies."""
    notes: list[str] = []
    rows = _transposed(rows, notes) if options.transpose else rows
    table = arrange(rows, find_layout(rows, options.header, wanted))
    table.notes[:0] = notes
    return table


def table_top(rows: Sequence[Row]) -> int:
    """The first line that is too full to be a title."""
    widest = max((row.filled() for row in rows), default=0)
    return next((row.line for row in rows if row.filled() > widest / 2), 0)


def _transposed(rows: Sequence[Row], notes: list[str]) -> list[Row]:
    lengths = Counter(len(row.cells) for row in rows if row.filled() > 1)
    if not lengths:
        raise ValueError(f"The table has no samples beside its first column. Leave out {option('transpose', True)}.")
    top, width = table_top(rows), lengths.most_common(1)[0][0]
    titles = {row.line: row for row in rows if row.filled() and (row.line < top or len(row.cells) == 1)}
    rows = [row for row in rows if row.filled() and row.line not in titles]
    if titles:
        notes.append(f"Skipped {name_lines(list(titles.values()))}: titles or notes.")
    notes.append("Read each column as a case, so from here on a line means a column of the file.")
    if len(rows[0].cells) == width - 1:  # R leaves out the corner.
        rows[0] = Row(rows[0].line, ["", *rows[0].cells])
    for row in rows:
        _check_length(row, width, width - 1)
    return [Row(j + 1, [row.cells[j] for row in rows]) for j in range(width)]


def arrange(rows: Sequence[Row], layout: Layout) -> Table:
    """The rows of data, as a table of cells under their names."""
    table = layout.new_table()
    body = _data_rows([row for row in rows if row.line >= layout.first_line], layout, table)
    if not body:
        raise ValueError("The table has no rows of data.")
    if layout.header:
        headers = [as_text(cell) for cell in layout.header.cells]
    else:
        headers = [""] * Counter(len(row.cells) for row in body).most_common(1)[0][0]
    width = len(headers)
    last_number = max((j for j in layout.numeric if j < width), default=-1)
    for row in body:
        _check_length(row, width, last_number)
    cells = [(row.cells + [""] * width)[:width] if len(row.cells) != width else row.cells for row in body]
    frame = pd.DataFrame(cells, index=[row.line for row in body], dtype=object)
    used = [j for j in range(width) if headers[j] or (frame[j] != "").any()]
    used = used if layout.header else list(range(used[0], used[-1] + 1))
    return name_columns(table, frame[used], [headers[j] for j in used])


def _check_length(row: Row, width: int, last_number: int) -> None:
    """A row that stops before its last measurement may have lost a cell anywhere."""
    if any(cell != "" for cell in row.cells[width:]) or len(row.cells) <= last_number:
        raise ValueError(
            f"Line {row.line} has {len(row.cells)} cells, but the table has {width} columns. Mend the "
            "line: mark a missing value with NA, and put quotes around a cell that holds the separator. "
            f"If the separator or the names were misjudged, give {option('separator')} or {option('header')}."
        )


def name_columns(table: Table, frame: pd.DataFrame, headers: Sequence[str]) -> Table:
    """Put `frame` into `table`, with distinct names made from `headers`."""
    check_limit(len(headers), MAX_COLUMNS, "columns")
    table.headers = distinct_names(headers)
    table.frame = frame.set_axis(list(table.headers), axis=1)
    if repeats := [name for name, header in table.headers.items() if header and name != header]:
        table.notes.append(f"Repeated column names are told apart, from the left, as {listed(repeats)}.")
    return table


def _data_rows(rows: list[Row], layout: Layout, table: Table) -> list[Row]:
    names = layout.header.cells if layout.header else None
    width = max(len(row.cells) for row in rows)
    body, skipped, in_gap = [], [], False
    for row, following in zip_longest(rows, rows[1:]):
        filled = row.filled()
        if filled == 0:
            in_gap = True
            if len(row.cells) == width:
                table.empty_lines.append(row.line)
            continue
        is_title = False
        if filled == 1 and width > 1:
            j = next(j for j, cell in enumerate(row.cells) if cell != "")
            set_apart = in_gap or len(row.cells) == 1 or (following and following.cells == names)
            is_title = is_word(row.cells[j]) and (j in layout.numeric or bool(set_apart))
        is_comment = len(row.cells) < width and str(row.cells[0]).startswith("# ")
        if is_title or is_comment or row.cells == names:
            skipped.append(row)
        else:
            body.append(row)
            in_gap = False
    totals = summary_rows([row.cells + [""] * (width - len(row.cells)) for row in body], layout.numeric) if body else ()
    skipped += [body[i] for i in totals]
    body = [row for i, row in enumerate(body) if i not in totals]
    if skipped:
        lines = name_lines(sorted(skipped))
        table.notes.append(f"Skipped {lines}: titles, notes, repeated column names or totals.")
    # In a table of several blocks, empty lines only set the blocks apart.
    end = body[-1].line if body and all(row.line > body[-1].line for row in skipped) else 0
    table.empty_lines = [line for line in table.empty_lines if line < end]
    return body
