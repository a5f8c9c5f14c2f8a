"""Write tables whole or not at all, with text that no spreadsheet takes for a formula."""

from __future__ import annotations

import io
import json
import math
import os
import re
from datetime import date, datetime, time, timedelta
from numbers import Real
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from pandas.api.types import is_numeric_dtype

from bayesdecide.messages import quoted
from bayesdecide.progress import shows_progress
from bayesdecide.storage import write_bytes

FORMATS = ("csv", "json", "xlsx")
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?")
# What Excel can hold. Its calendar is wrong before March 1900.
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS, _FIRST_DAY = 1_048_575, 16_384, 32_767, date(1900, 3, 1)
_LARGEST_WHOLE = 10**15
_TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}


def output_format(path: str | os.PathLike[str] | None, format: str | None = None) -> str:
    """The format to write: the one asked for, else the one that the file's name shows, else CSV."""
    suffix = Path(path or "").suffix.lower().lstrip(".")
    format = format or (suffix if suffix in (*FORMATS, "xls", "ods", "sav", "parquet") else "csv")
    if format not in FORMATS:
        raise ValueError(f"Tables are written as csv, json or xlsx, not {format}. Use one of those.")
    if format == "xlsx" and path is None:
        raise ValueError("A workbook cannot be printed: name an .xlsx file to write.")
    return format


@shows_progress("Writing the table")
def write_table(frame: pd.DataFrame, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write a table's columns as UTF-8 CSV, JSON records or xlsx. A failure leaves an earlier file whole.

    Parameters
    ----------
    frame : DataFrame
        The index is not written.
    path : path
    format : {"csv", "json", "xlsx"}
        By default taken from the file's name.
    """
    format = output_format(path, format)
    if format == "xlsx":
        write_bytes(path, _workbook(frame))
    else:
        text = io.StringIO()
        print_table(frame, text, format)
        write_bytes(path, text.getvalue().encode())


def print_table(frame: pd.DataFrame, file: TextIO, format: str = "csv") -> None:
    """Write CSV or JSON records to an open text stream, at full precision."""
    if format == "json":
        names = [str(name) for name in frame.columns]
        records = (dict(zip(names, row, strict=True)) for row in _plain_rows(frame))
        file.write("[\n" + ",\n".join(json.dumps(r, ensure_ascii=False, default=str) for r in records) + "\n]\n")
        return
    safe = frame.rename(columns=_defuse)
    for position, dtype in enumerate(frame.dtypes):
        if not is_numeric_dtype(dtype):
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_defuse))
    safe.to_csv(file, index=False, lineterminator="\n")


def _defuse(cell: Any) -> Any:
    """CSV cannot mark a cell as text; spreadsheets take a leading apostrophe for that."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _plain_rows(frame: pd.DataFrame) -> list[list[Any]]:
    """Built-in values, with None for missing ones and text for infinite ones."""
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [[str(x) if isinstance(x, float) and math.isinf(x) else x for x in row] for row in rows]


def _workbook(frame: pd.DataFrame) -> bytes:
    import xlsxwriter

    if len(frame) > _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise ValueError(f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write CSV instead.")
    file, names = io.BytesIO(), [str(name) for name in frame.columns]
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}
        for line, row in enumerate([names, *_plain_rows(frame)]):
            for column, cell in enumerate(map(_as_excel_holds, row)):
                if isinstance(cell, str):
                    if len(cell) > _CELL_CHARACTERS:
                        raise ValueError(
                            f"Row {line} of column {quoted(names[column][:80])} has {len(cell):,} characters, and a "
                            f"workbook's cell holds {_CELL_CHARACTERS:,}. Write CSV or JSON instead."
                        )
                    sheet.write_string(line, column, cell)  # `write` would make formulas and links of text.
                else:
                    shown_as = next((formats[kind] for kind in formats if isinstance(cell, kind)), None)
                    sheet.write(line, column, cell, shown_as)
        sheet.autofit()  # A date too wide for its column shows as ####.
    return file.getvalue()


def _as_excel_holds(cell: Any) -> Any:
    """The cell, or its text if Excel would lose a part of it: a last digit, a time zone, an early year."""
    if isinstance(cell, int):
        return cell if abs(cell) < _LARGEST_WHOLE else str(cell)
    if getattr(cell, "tzinfo", None) or (isinstance(cell, date) and cell.toordinal() < _FIRST_DAY.toordinal()):
        return cell.isoformat()
    return cell if cell is None or isinstance(cell, (Real, *_TIME_FORMATS)) else str(cell)
