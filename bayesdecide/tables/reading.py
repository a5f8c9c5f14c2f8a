"""Read a table of any supported kind."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from bayesdecide.messages import warn
from bayesdecide.progress import shows_progress
from bayesdecide.tables.arff import ARFF_START, read_arff
from bayesdecide.tables.formats import PROGRAMS, read_parquet, read_program_file
from bayesdecide.tables.labels import numeric_labels
from bayesdecide.tables.table import MAX_BYTES, ReadOptions, Table, check_limit
from bayesdecide.tables.text import decode, read_text
from bayesdecide.tables.workbook import read_workbook

CHUNK_BYTES = 2**20
# R's own marks, then those of gzip, xz and bzip2, in which R usually packs its files.
_R_OR_PACKED = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0", b"\x1f\x8b", b"\xfd7zXZ", b"BZh91AY")


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: str | float | Sequence[str | float] = (),
    exact_labels: bool = False,
    transpose: bool = False,
) -> pd.DataFrame:
    """Read a table as it was saved: CSV or other text, xlsx, xls, ods, SPSS, Stata, SAS, ARFF or Parquet.

    The content decides the kind, not the file's name. Every option is detected unless given.

    Parameters
    ----------
    path : path
    sheet : str or int
        A sheet's name, or its position from 1.
    header : int
        The line that holds the column names, from 1; 0 if there is none.
    separator : str
        One character, "tab" or "space".
    decimal : {".", ","}
    encoding : str
        Needed for text that is neither Unicode nor Windows-1252.
    missing : str, number or a sequence of them
        Further marks for a missing value, such as -999.
    exact_labels : bool
        Keep labels that differ in letter case apart, and keep "NA" as a label.
    transpose : bool
        The samples are in columns, and the first column names the rows.

    Returns
    -------
    DataFrame
        All columns, identifiers included. Limits stay as text such as "<0.5" among the numbers. Codes and ordered
        levels that the file declares are pandas categories. ``attrs["notes"]`` lists what was skipped, merged or
        assumed.

    Raises
    ------
    ValueError
        If the file is ambiguous, damaged or too large. The message names the line and the remedy.

    Warns
    -----
    DataWarning
        If a column of numbers holds an unreadable cell. That column is returned as text.
    """
    table = open_table(path, ReadOptions(sheet, header, separator, decimal, encoding, missing, exact_labels, transpose))
    for damage in table.damaged.values():
        warn(f"{damage} The column is kept as text.")
    # Plain text is a category already.
    declared = [name for name, order in table.categories.items() if order or table.holds_numbers(name)]
    columns = numeric_labels(table, exact_labels) | {name: table.typed(name) for name in declared}
    frame = table.frame.assign(**columns).reset_index(drop=True)
    frame.attrs["notes"] = table.notes
    return frame


@shows_progress("Reading the table")
def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None, wanted: Sequence[str] = (), **settings: Any
) -> Table:
    """Read a table with the record of how it was read.

    It takes the options of `read_table`. Column names in `wanted` help to find the sheet and the header.
    """
    options = replace(options or ReadOptions(), **settings)
    try:
        check_limit(Path(path).stat().st_size, MAX_BYTES, "bytes")
        with Path(path).open("rb") as file:
            # A pipe has no size to check beforehand, and one read up to the limit would reserve all of it.
            chunks = iter(lambda: file.read(CHUNK_BYTES), b"")
            data = b"".join(islice(chunks, MAX_BYTES // CHUNK_BYTES + 1))
        check_limit(len(data), MAX_BYTES, "bytes or more")
        return _read(data, options, wanted)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read(data: bytes, options: ReadOptions, wanted: Sequence[str]) -> Table:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(data, options, wanted)
    for program, (start, _) in PROGRAMS.items():
        if start.match(data):
            return read_program_file(data, program, options)
    if data.startswith(b"PAR1\x15"):
        return read_parquet(data, options)
    if data.startswith(_R_OR_PACKED):
        raise ValueError(
            "The file is R data (RData or rds) or a compressed archive. In R, export the table with "
            'write.csv(table, "table.csv", row.names = FALSE); unpack an archive first.'
        )
    if data.startswith((b"\x89HDF", b"%PDF", b"\x89PNG")):
        raise ValueError("The file is a saved model, a document or a picture, not a table.")
    text, notes = decode(data, options.encoding)
    table = read_arff(text, options) if ARFF_START.match(text) else read_text(text, options, wanted)
    table.notes[:0] = notes
    return table
