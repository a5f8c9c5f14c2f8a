"""Binary files that declare their own columns: SPSS, Stata, SAS and Parquet."""

from __future__ import annotations

import io
import re
import struct
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from bayesdecide.data.columns import USUAL_LEVELS
from bayesdecide.messages import quoted
from bayesdecide.tables.cells import as_text, clean
from bayesdecide.tables.columns import convert_columns
from bayesdecide.tables.layout import Row, arrange_sheet, name_columns
from bayesdecide.tables.table import MAX_BYTES, ReadOptions, Table, check_limit, refusing_damage

# How the files of each statistics program start, and pyreadstat's function for them.
PROGRAMS = {
    "SPSS": (re.compile(rb"\$FL[23]"), "read_sav"),
    "Stata": (re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"), "read_dta"),
    "SAS": (re.compile(rb"\x00{12}\xc2\xea\x81\x60"), "read_sas7bdat"),
    "SAS transport": (re.compile(rb"HEADER RECORD\*{7}LIB"), "read_xport"),
}
SPSS_FILTER = "filter_$"
# Byte offsets in the header of an SPSS file, as in ReadStat's readstat_sav.h.
_LAYOUT_CODE, _WEIGHT_INDEX, _FIRST_VARIABLE = 64, 76, 176


def read_program_file(data: bytes, program: str, options: ReadOptions) -> Table:
    """Read a file of one of the `PROGRAMS`. A column shows its value labels if each of its values has one."""
    try:
        import pyreadstat
    except ImportError:
        raise ValueError(f"{program} files need the extra 'formats': pip install 'bayesdecide[formats]'") from None
    with refusing_damage(f"{program} file"):
        frame, meta = getattr(pyreadstat, PROGRAMS[program][1])(io.BytesIO(data), encoding=options.encoding)
        weights = _spss_weights(data, meta) if program == "SPSS" else ""
    codes = {}
    declared = {weights: "weights", SPSS_FILTER: "filter"}
    for name, labels in meta.variable_value_labels.items():
        # Codes that share a label must stay apart.
        are_distinct = len(set(labels.values())) == len(labels)
        if name not in declared and frame[name].dropna().isin(labels).all() and are_distinct:
            codes[name], frame[name] = frame[name], frame[name].map(labels)
    for name, measure in meta.variable_measure.items():
        if measure == "ordinal" and name in codes:
            labels = meta.variable_value_labels[name]
            frame[name] = pd.Categorical(frame[name], [labels[code] for code in sorted(labels)], ordered=True)
        elif measure == "nominal" and name not in declared and _holds_codes(frame[name]):
            frame[name] = frame[name].astype("category")
    table = _from_frame(frame, options)
    if not options.transpose:
        table.codes = {name: x.set_axis(table.frame.index) for name, x in codes.items() if is_numeric_dtype(x)}
        table.weights, table.filter = weights, SPSS_FILTER if SPSS_FILTER in frame else ""
        table.notes += [f"Column {quoted(x)} holds the file's {use}." for x, use in declared.items() if x in frame]
    return table


def _spss_weights(data: bytes, meta: Any) -> str:
    """The weight variable, which pyreadstat does not report. The header gives its place among the variable records."""
    order = "<" if data[_LAYOUT_CODE] else ">"
    (n_records,) = struct.unpack_from(f"{order}i", data, _WEIGHT_INDEX)
    offset, name = _FIRST_VARIABLE, ""
    numeric = (column for column, kind in meta.readstat_variable_types.items() if kind != "string")
    for _ in range(n_records):
        _, text_width, has_label, n_missing, _, _, _, _, label_length = struct.unpack_from(f"{order}9i", data, offset)
        name = "" if text_width else next(numeric)
        # A record has 32 bytes, then any label with its length, padded to 4 bytes, then any missing values.
        offset += 32 + (4 + (label_length + 3) // 4 * 4 if has_label else 0) + 8 * abs(n_missing)
    return name


def read_parquet(data: bytes, options: ReadOptions) -> Table:
    """Read a Parquet file. A stored index becomes the first columns."""
    from pyarrow import parquet

    with refusing_damage("Parquet file"):
        file = parquet.ParquetFile(io.BytesIO(data))
        check_limit(8 * file.metadata.num_rows * file.metadata.num_columns, 2 * MAX_BYTES, "bytes in memory")
        frame, described = file.read().to_pandas(), (file.schema_arrow.pandas_metadata or {}).get("columns", [])
        for column in described:  # Arrow restores only categories of text.
            if column["pandas_type"] == "categorical" and is_numeric_dtype(frame.get(column["name"])):
                order = bool((column["metadata"] or {}).get("ordered"))
                frame[column["name"]] = frame[column["name"]].astype(pd.CategoricalDtype(ordered=order))
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    return _from_frame(frame, options)


def _from_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    if frame.empty:
        raise ValueError("The table has no rows of data.")
    if options.transpose:
        grid = [frame.columns.tolist(), *frame.astype(object).fillna("").to_numpy().tolist()]
        table = arrange_sheet([Row(i, [clean(as_text(x)) for x in row]) for i, row in enumerate(grid)], options)
        convert_columns(table, options, mark=".")
        return table
    columns, categories = {}, {}
    for position, (_, column) in enumerate(frame.items()):
        if isinstance(dtype := column.dtype, pd.CategoricalDtype):
            are_numbers = is_numeric_dtype(dtype.categories)
            order = [level if are_numbers else clean(as_text(level)) for level in dtype.categories.tolist()]
            categories[position] = order if dtype.ordered else None
        if is_numeric_dtype(column) and not is_bool_dtype(column):
            whole = column.notna().all() and (column.dtype.kind in "iu" or _is_whole(column))
            columns[position] = column.astype("int64" if whole else "float64")
        else:
            columns[position] = column.astype(object).map(as_text, na_action="ignore").astype(object)
    cells = pd.DataFrame(columns).set_axis(range(1, len(frame) + 1))
    table = name_columns(Table(), cells, [clean(str(name)) for name in frame.columns])
    table.categories = {table.frame.columns[position]: order for position, order in categories.items()}
    convert_columns(table, options, mark=".")
    return table


def _holds_codes(column: pd.Series) -> bool:
    """SPSS marks any column of few values as nominal by itself, so the mark is trusted only for recurring codes."""
    values = column.dropna()
    return is_numeric_dtype(values) and _is_whole(values) and values.nunique() <= min(USUAL_LEVELS, len(values) / 2)


def _is_whole(column: pd.Series) -> bool:
    return bool((column.abs() < 2**53).all() and (column % 1 == 0).all())
