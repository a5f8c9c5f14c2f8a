"""Files that declare their own columns: SPSS, Parquet and ARFF."""

from __future__ import annotations

import csv
import io
import re
from itertools import compress
from json import JSONDecodeError

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from bayesdecide.data.columns import USUAL_LEVELS
from bayesdecide.tables.cells import as_text, clean
from bayesdecide.tables.columns import convert_columns
from bayesdecide.tables.layout import Layout, Row, arrange, name_columns
from bayesdecide.tables.table import MAX_BYTES, ReadOptions, Table, check_limit

ARFF_START = re.compile(r"(\s*%.*\n)*+\s*@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE)


def read_spss(data: bytes, options: ReadOptions) -> Table:
    """Read a .sav file. A column shows its value labels if each of its values has one."""
    try:
        import pyreadstat
    except ImportError:
        raise ValueError("Reading SPSS files needs the extra 'formats': pip install 'bayesdecide[formats]'") from None
    try:
        frame, meta = pyreadstat.read_sav(io.BytesIO(data), encoding=options.encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(f"The SPSS file cannot be read ({error}). Save it again.") from None
    codes = {}
    for name, labels in meta.variable_value_labels.items():
        # Codes that share a label must stay apart.
        if frame[name].dropna().isin(labels).all() and len(set(labels.values())) == len(labels):
            codes[name], frame[name] = frame[name], frame[name].map(labels)
    for name, measure in meta.variable_measure.items():
        if measure == "ordinal" and name in codes:
            labels = meta.variable_value_labels[name]
            frame[name] = pd.Categorical(frame[name], [labels[code] for code in sorted(labels)], ordered=True)
        elif measure == "nominal" and _holds_codes(frame[name]):
            frame[name] = frame[name].astype("category")
    table = _from_frame(frame, options)
    table.codes = {name: x.set_axis(table.frame.index) for name, x in codes.items() if is_numeric_dtype(x)}
    return table


def read_parquet(data: bytes, options: ReadOptions) -> Table:
    """Read a Parquet file. A stored index becomes the first columns."""
    import pyarrow as arrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        check_limit(8 * file.metadata.num_rows * file.metadata.num_columns, 2 * MAX_BYTES, "bytes in memory")
        frame, described = file.read().to_pandas(), (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    except (arrow.ArrowException, OSError, JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"The Parquet file cannot be read ({error}). Save it again.") from None
    for column in described:  # Arrow restores only categories of text.
        if column["pandas_type"] == "categorical" and is_numeric_dtype(frame.get(column["name"])):
            order = bool((column["metadata"] or {}).get("ordered"))
            frame[column["name"]] = frame[column["name"]].astype(pd.CategoricalDtype(ordered=order))
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    return _from_frame(frame, options)


def read_arff(text: str, options: ReadOptions) -> Table:
    """Read a dense ARFF file. SciPy's reader refuses string attributes and accented labels."""
    names, nominal, rows, in_data = [], [], [], False
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not in_data:
            if attribute := _ATTRIBUTE.match(line):
                names.append(next(name for name in attribute.groups() if name is not None))
                nominal.append(line[attribute.end() :].lstrip().startswith("{"))
            in_data = line.lower().startswith("@data")
        elif line.startswith("{"):
            raise ValueError(f"Line {number} is sparse ARFF, which is not read. Save it dense or as CSV.")
        elif line and not line.startswith("%"):
            quote = re.search(r"""['"]|$""", line)[0] or "'"  # type: ignore[index]
            cells = next(csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True))
            rows.append(Row(number, [clean(cell) for cell in cells]))
    if not rows:
        raise ValueError("The ARFF file has no rows below @data.")
    table = arrange(rows, Layout(Row(0, names), rows[0].line, {len(names) - 1}, []))
    table.categories = dict.fromkeys(compress(table.headers, nominal))
    convert_columns(table, options, mark=".")
    return table


def _from_frame(frame: pd.DataFrame, options: ReadOptions) -> Table:
    if frame.empty:
        raise ValueError("The table has no rows of data.")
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
