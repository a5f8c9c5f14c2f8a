"""CSV and other text tables."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, zip_longest

import chardet
import clevercsv
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bayesdecide.messages import option
from bayesdecide.tables.cells import NO_LABEL, clean, is_number
from bayesdecide.tables.columns import ColumnCells, convert_columns, decimal_mark
from bayesdecide.tables.layout import HEAD_ROWS, Layout, Row, arrange, arrange_sheet, find_layout, name_columns
from bayesdecide.tables.table import MAX_BYTES, ReadOptions, Table
from bayesdecide.tables.totals import SUMMARY

# A table has too few words to tell one 8-bit code page from another, so only the commonest is offered.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_BINARY = re.compile(r"([\x01-\x08\x0e-\x19].*?){3}", re.DOTALL)  # One stray control character is no sign.
_PLAIN = {
    mark: re.compile(rf"[+-]?(?!0\d|\d{{16}})(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?", re.ASCII) for mark in ".,"
}


def decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """The file's text with plain line ends, and a note if its encoding is a guess."""
    name = encoding or chardet.detect(data, include_encodings=ENCODINGS, max_bytes=MAX_BYTES)["encoding"] or "utf-8"
    try:
        text = data.decode(name)
    except (LookupError, UnicodeError):
        raise ValueError(
            f"The file cannot be read as {encoding or 'UTF-8, UTF-16 or Windows-1252'}, nor as a known kind of "
            f"table. Name its encoding with {option('encoding')} (such as cp1250 or cp932), or save it as CSV UTF-8."
        ) from None
    guessed = not encoding and "1252" in name and not data.isascii()
    notes = [f"Read the text as Windows-1252; if letters look wrong, give {option('encoding')}."] if guessed else []
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), notes


def read_text(text: str, options: ReadOptions, wanted: Sequence[str]) -> Table:
    """Read a table of separated values. Column names in `wanted` help to find its header."""
    text = text.replace("\0", "")
    if not re.search(r"[^\n\x1a]\n\Z", text[-2:]):
        text = text.rstrip("\n\x1a") + "\n"
    if re.match(r"\s*(<(!doctype|html|table|\?xml)|\{\s*\")", text, re.I):
        raise ValueError("The file is HTML, XML or JSON, whatever its name says. Save it as xlsx or CSV.")
    if _BINARY.search(text[:1000]):
        raise ValueError(
            f"The file is not text, nor a known kind of table. Save it as CSV, or give {option('encoding')}."
        )
    separator = _separator(text, options.separator)
    if options.transpose:
        turned = arrange_sheet(list(_rows(text, separator)), options, wanted)
        convert_columns(turned, options, separator)
        return turned
    head = _head(_rows(text, separator), options.header or 0)
    layout = find_layout(head, options.header, wanted)
    _add_row_name_header(layout, head, separator != "," or text.startswith('"'))
    table, mark = _read_regular(text, separator, head, layout, options) or (None, None)
    if table is None:
        rows = list(_rows(text, separator))
        table = arrange(_undo_tab_alignment(rows) if separator == "\t" else rows, layout)
    convert_columns(table, options, separator, mark)
    return table


def _separator(text: str, given: str | None) -> str:
    if given is not None:
        separator = SEPARATORS.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\n\r':
            raise ValueError(f"{option('separator')} must be one character, 'tab' or 'space', not {given!r}.")
        return separator
    lines = [line for line in text[:500_000].split("\n", 60)[:60] if line.strip()]
    if not lines:
        return ","
    # The lower lines are data whatever stands above them.
    sample = "\n".join(re.sub(" +", " ", line.strip(" "))[:2000] for line in lines[len(lines) // 3 :][-20:])
    header_and_data = "\n".join([lines[0][:2000], sample]) if len(lines) > 2 else sample
    # A comma may be a decimal mark and a space may be part of a label, so the others come first.
    for candidates in ([";", "\t", "|"], [",", " "]):
        present = [mark for mark in candidates if sum(mark in line for line in lines) > len(lines) / 2]
        dialect = clevercsv.Detector().detect(header_and_data, delimiters=present) if present else None
        if dialect is not None and dialect.delimiter in present and not _is_inside_text(dialect.delimiter, lines):
            return dialect.delimiter
    return ","


def _is_inside_text(mark: str, lines: list[str]) -> bool:
    """Whether the first line lacks the mark, and commas cut it and the last line into as many cells."""
    first, last = lines[0], lines[-1]
    has_points = any("." in cell and is_number(cell.strip()) for cell in last.split(","))
    return mark not in first and first.count(",") == last.count(",") > 0 and has_points


def _head(rows: Iterator[Row], header_line: int) -> list[Row]:
    """Enough rows to judge the layout by: fewer where they are very wide."""
    head, cells = [], 0
    for row in islice(rows, 2 * HEAD_ROWS + header_line):
        head.append(row)
        cells += len(row.cells)
        if cells > 50_000 and len(head) > header_line + 10:
            break
    return head


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines = (line[0] for line in re.finditer(".*\n", text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any(
                cell.count(separator) > 1 and _has_rows(cell, separator) for cell in cells
            ):
                raise csv.Error("a quotation mark is not closed")
            yield Row(line, [clean(cell) for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f'Line {line} cannot be read ({error}). Look for a stray " on it.') from None


def _has_rows(cell: str, separator: str) -> bool:
    """Whether a quoted cell has swallowed whole lines of the table."""
    return any(separator in line and any(map(is_number, line.split(separator))) for line in cell.split("\n")[1:])


def _add_row_name_header(layout: Layout, head: list[Row], allowed: bool) -> None:
    """R's write.table leaves out the header cell above the row names."""
    body = [row for row in head if row.line >= layout.first_line and row.filled()]
    if allowed and layout.header and all(len(row.cells) == len(layout.header.cells) + 1 for row in body):
        distinct = len({row.cells[0] for row in body}) == len(body)
        if distinct and any(row.cells[-1] for row in body):
            layout.header = Row(layout.header.line, ["", *layout.header.cells])


def _undo_tab_alignment(rows: list[Row]) -> list[Row]:
    """Drop the extra tabs that line columns up, where the row has all its cells without them."""
    width = Counter(len(row.cells) for row in rows if row.filled()).most_common(1)[0][0]
    return [
        Row(row.line, [cell for cell in row.cells if cell]) if len(row.cells) > row.filled() == width else row
        for row in rows
    ]


def _read_regular(
    text: str, separator: str, head: list[Row], layout: Layout, options: ReadOptions
) -> tuple[Table, str | None] | None:
    """Let pandas parse the numbers, if every line from the first row of data on is a complete row."""
    body = [row.cells for row in head if row.line >= layout.first_line][:50]
    columns = list(zip_longest(*body, fillvalue=""))
    headers = layout.header.cells if layout.header else [""] * len(columns)
    if len(headers) != len(columns) or not all(h or any(c) for h, c in zip(headers, columns, strict=True)):
        return None
    sample = (ColumnCells.parse(pd.Series(column), options.missing) for column in columns[:50])
    mark = options.decimal or decimal_mark(sample)
    decimal = mark if mark and mark != separator else "."
    plain = [
        j for j in sorted(layout.numeric) if all(c in NO_LABEL or _PLAIN[decimal].fullmatch(c) for c in columns[j])
    ]
    if not plain or (mark and decimal != mark):
        return None
    data = text.encode()
    body_lines = io.BytesIO(data)
    above = b"".join(islice(body_lines, layout.first_line - 1))
    marks = [*NO_LABEL, *options.missing]
    try:
        frame = pd.read_csv(
            body_lines,
            sep=separator,
            decimal=decimal,
            header=None,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=dict.fromkeys(plain, marks) if options.exact_labels else marks,
            dtype=dict.fromkeys(set(range(len(headers))).difference(plain), object),
            low_memory=False,
        )
    except ValueError:
        return None
    if frame.shape != (data.count(b"\n", len(above)), len(headers)):
        return None
    numbers, last = frame[plain], frame.iloc[:, -1]
    is_regular = (
        all(map(is_numeric_dtype, numbers.dtypes))
        and numbers.notna().any(axis=1).all()
        and (mark is not None or separator == "," or not (numbers % 1).any(axis=None))
        and not any(
            SUMMARY.fullmatch(clean(str(cell))) for j in frame.columns.drop(plain) for cell in frame[j].unique()
        )
        # pandas pads a short line without a word.
        and (not (last.isna() | (last == "")).any() or _all_lines_full(data[len(above) :], separator, frame.shape))
    )
    if not is_regular:
        return None
    frame.index += layout.first_line
    table = name_columns(layout.new_table(), frame, headers)
    table.cells = partial(_read_cells, data[len(above) :], separator, table.frame.columns, frame.index)
    return table, mark


def _read_cells(data: bytes, separator: str, columns: pd.Index, lines: pd.Index, names: list[str]) -> pd.DataFrame:
    """Some columns of a regular table once more, as text."""
    cells = pd.read_csv(
        io.BytesIO(data), sep=separator, names=columns, usecols=names, dtype=object, skipinitialspace=True
    )
    return cells.set_axis(lines)


def _all_lines_full(data: bytes, separator: str, shape: tuple[int, int]) -> bool:
    unquoted = re.sub(rb'"[^"]*"', b"", data) if b'"' in data else data
    return separator != " " and unquoted.count(separator.encode()) == shape[0] * (shape[1] - 1)
