"""Write tables whole or not at all, with text that no spreadsheet takes for a formula."""

from __future__ import annotations

import json
import math
import os
import re
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
from pandas.api.types import is_numeric_dtype

from bayesdecide.storage import atomic_path

FORMATS = ("csv", "json", "xlsx")
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?")
_SHEET_ROWS = 1_048_575


def output_format(path: str | os.PathLike[str] | None, format: str | None = None) -> str:
    """The format to write: the one asked for, else the one that the file's name shows, else CSV."""
    suffix = Path(path or "").suffix.lower().lstrip(".")
    format = format or (suffix if suffix in (*FORMATS, "xls", "ods", "sav", "parquet") else "csv")
    if format not in FORMATS:
        raise ValueError(f"Tables are written as csv, json or xlsx, not {format}. Use one of those.")
    if format == "xlsx" and path is None:
        raise ValueError("A workbook cannot be printed: name an .xlsx file to write.")
    return format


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
    with atomic_path(path) as scratch:
        if format == "xlsx":
            _write_workbook(frame, scratch)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                print_table(frame, file, format)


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


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(frame) > _SHEET_ROWS or frame.shape[1] > 16_384:
        raise ValueError(f"A sheet holds {_SHEET_ROWS:,} rows and 16,384 columns. Write CSV instead.")
    with path.open("wb") as file, xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        # The default handler turns text into formulas and links.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        for line, row in enumerate([[str(name) for name in frame.columns], *_plain_rows(frame)]):
            sheet.write_row(line, 0, row)
