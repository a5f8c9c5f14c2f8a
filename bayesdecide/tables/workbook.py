"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bayesdecide.messages import listed, option, quoted
from bayesdecide.tables.cells import as_text, clean, is_number, spelling_key
from bayesdecide.tables.columns import convert_columns
from bayesdecide.tables.layout import HEAD_ROWS, Row, arrange_sheet, find_layout
from bayesdecide.tables.table import MAX_BYTES, MAX_SHEET_CELLS, ReadOptions, Table, check_limit, refusing_damage
from bayesdecide.tables.xlsx import inspect_sheet

_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def read_workbook(data: bytes, options: ReadOptions, wanted: Sequence[str]) -> Table:
    """Read the sheet that holds the data. Column names in `wanted` help to find it."""
    remedy = (
        "It is damaged, protected by a password or no workbook: open it in a spreadsheet program and save it as xlsx."
    )
    with refusing_damage("workbook", remedy):
        parts = _check_archive(data)
        is_ods = "content.xml" in parts
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name = _choose_sheet(book, options.sheet, wanted)
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        rows = _rows(sheet)
        hidden = inspect_sheet(zipfile.ZipFile(io.BytesIO(data)), name, rows) if "xl/workbook.xml" in parts else []
        _fill_merged_cells(rows, [] if is_ods else sheet.merged_cell_ranges, options)
    table = arrange_sheet(rows, options, wanted)
    table.notes += hidden
    if len(book.sheet_names) > 1:
        table.notes.insert(0, f"Read sheet {quoted(name)} of {listed(book.sheet_names)} ({option('sheet')} chooses).")
    convert_columns(table, options)
    return table


def _fill_merged_cells(rows: list[Row], ranges: list[Any], options: ReadOptions) -> None:
    """A label merged over several cases belongs to each of them."""
    first_line = find_layout(rows, options.header).first_line if ranges and not options.transpose else 0
    for (top, left), (bottom, right) in ranges:
        is_across_cases = top == bottom and left > 0 if options.transpose else left == right
        if is_across_cases and top + 1 >= first_line:
            for row in rows[top : bottom + 1]:
                for j in range(left, min(right + 1, len(row.cells))):
                    row.cells[j] = rows[top].cells[left]


def _check_archive(data: bytes) -> list[str]:
    """Refuse a zipped workbook that would fill the memory. Returns the names of its parts."""
    if not data.startswith(b"PK"):
        return []
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_limit(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes when unpacked")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as part:
                    corner = _DIMENSION.search(part.read(4096))
                if corner:  # One stray cell far from the table is enough.
                    columns = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                    where = f"cells up to {(corner[1] + corner[2]).decode()}"
                    check_limit(columns * int(corner[2]), MAX_SHEET_CELLS, where)
        return archive.namelist()


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[Row]:
    if sheet.end is None:
        return []
    check_limit((sheet.end[0] + 1) * (sheet.end[1] + 1), MAX_SHEET_CELLS, "cells")
    grid = sheet.to_python(skip_empty_area=False, nrows=most)
    return [Row(line, [_cell(cell) for cell in cells]) for line, cells in enumerate(grid, start=1)]


def _cell(cell: Any) -> str | float:
    """A number as it is; dates and truth values as text."""
    return float(cell) if type(cell) in (float, int) else clean(str(cell))


def _choose_sheet(book: CalamineWorkbook, given: str | int | None, wanted: Sequence[str]) -> str:
    names = book.sheet_names
    if given is not None:
        matches = [name for name in names if spelling_key(name) == spelling_key(str(given))]
        matches += [name for position, name in enumerate(names, start=1) if str(position) == str(given)]
        if not matches:
            raise ValueError(f"There is no sheet {quoted(given)}. The sheets are {listed(names)}.")
        return matches[0]
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(shown) < 2:
        return (shown or names)[0]
    keys = {spelling_key(name) for name in wanted}
    found, numbers = {}, {}
    for name in shown:
        rows = _rows(book.get_sheet_by_name(name, load_merged_cells=False), HEAD_ROWS)
        numbers[name] = sum(is_number(cell) for row in rows for cell in row.cells)
        hits = (len(keys.intersection(spelling_key(as_text(cell)) for cell in row.cells)) for row in rows)
        found[name] = max(hits, default=0) if numbers[name] else 0
    if most := max(found.values()):
        tables = [name for name in shown if found[name] == most]
    else:  # A sheet of notes may hold a few numbers too.
        tables = [name for name in shown if 5 * numbers[name] > max(numbers.values())] or shown[:1]
    if len(tables) > 1:
        raise ValueError(f"Several sheets hold a table: {listed(tables)}. Choose one with {option('sheet')}.")
    return tables[0]
