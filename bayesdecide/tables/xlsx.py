"""What an xlsx file says of a sheet beyond its values: hidden rows and columns, and formulas without a result."""

import re
from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree
from zipfile import ZipFile

from bayesdecide.messages import listed
from bayesdecide.tables.cells import is_word
from bayesdecide.tables.layout import Row, table_top
from bayesdecide.tables.totals import summary_rows

_TRUE = ("1", "true")
# Most sheets hold neither, and need no second parse.
_FORMULA_OR_HIDDEN = re.compile(rb"[<:]f[ >]|hidden=.[1t]")


def inspect_sheet(archive: ZipFile, name: str, rows: Sequence[Row]) -> list[str]:
    """Notes on what the sheet hides. Refuses formulas that no program has calculated."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    xml = _sheet_xml(archive, book, name)
    if not _FORMULA_OR_HIDDEN.search(xml):
        return []
    sheet = ElementTree.fromstring(xml)
    awaits_calculation = any(each.get("fullCalcOnLoad") in _TRUE for each in book.iterfind("{*}calcPr"))
    if cells := _uncalculated(sheet, rows, awaits_calculation):
        raise ValueError(
            f"The formulas in {listed(cells, 5)} were never calculated, so the file holds no values for them. "
            "Open it in a spreadsheet program, recalculate, and save it."
        )
    notes = []
    if lines := [int(row.get("r", 0)) for row in sheet.iterfind(".//{*}row") if row.get("hidden") in _TRUE]:
        notes.append(f"The sheet hides line {listed(lines)}. Hidden rows are read too: delete any that are not meant.")
    spans = [each for each in sheet.iterfind(".//{*}col") if each.get("hidden") in _TRUE]
    columns = [j for span in spans for j in range(int(span.attrib["min"]), int(span.attrib["max"]) + 1)]
    if columns := [j for j in columns if rows and j <= len(rows[0].cells)]:
        notes.append(f"The sheet hides column {listed(columns)}, counted from A. Hidden columns are read too.")
    return notes


def _sheet_xml(archive: ZipFile, book: ElementTree.Element, name: str) -> bytes:
    entry = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _uncalculated(sheet: ElementTree.Element, rows: Sequence[Row], awaits_calculation: bool) -> list[str]:
    """Writers that cannot calculate store no result, or store 0 throughout and ask for a calculation on opening."""
    top = table_top(rows)
    totals = _total_lines([row for row in rows if row.line > top])
    results: dict[str, dict[str, str]] = defaultdict(dict)
    for cell in sheet.iterfind(".//{*}c[{*}f]"):
        place = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
        is_text = cell.get("t") == "str" and cell.find("{*}v") is not None  # Empty text is a result too.
        if place and int(place[2]) >= top and int(place[2]) not in totals:  # Titles and totals are skipped anyway.
            results[place[1]][place[0]] = "text" if is_text else cell.findtext("{*}v", "")
    lacking = []
    for column in results.values():
        are_stand_ins = awaits_calculation and set(column.values()) == {"0"}
        lacking += [place for place, result in column.items() if are_stand_ins or not result]
    return lacking


def _total_lines(body: Sequence[Row]) -> set[int]:
    body = [row for row in body if row.filled()]
    if not body:
        return set()
    numeric = {j for j, cell in enumerate(body[0].cells) if not is_word(cell)}
    return {body[i].line for i in summary_rows([row.cells for row in body], numeric)}
