"""Tables that do not have one row for each case: samples in columns, and one row for each measurement."""

from collections.abc import Iterable, Sequence

from bayesdecide.data.names import may_name_an_id
from bayesdecide.messages import option, quoted
from bayesdecide.tables.cells import as_text, spelling_key
from bayesdecide.tables.table import Table

_KEY_NAMES = {
    *("analyte", "variable", "parameter", "test", "assay", "measure", "feature", "name", "key"),
    *("compound", "metabolite", "gene", "element", "marker", "wavelength"),
}
_VALUE_NAMES = {"value", "values", "result", "wert", "valeur", "valor"}
# These tell apart repeats of one measurement, not different measurements.
_REPEAT_NAMES = {"rep", "replicate", "repeat", "run", "spot", "visit", "side", "eye"}
# A long table may hold a few measurements twice.
MOST_REPEATED = 0.1


def transposition_hint(table: Table, names: Iterable[str]) -> str:
    """A sentence for a table in which a name that should head a column heads a row; else nothing."""
    row_names = {spelling_key(as_text(cell)) for cell in [*table.row_names, *table.frame.iloc[:, 0].unique()]}
    for name in names:
        if spelling_key(name) in row_names:
            return f" {quoted(name)} heads a row: if the samples are in columns, give {option('transpose', True)}."
    return ""


def refuse_long_layout(table: Table, columns: Sequence[str], identifiers: Sequence[str]) -> None:
    """Stop if one of `columns` holds the values of several measurements, and another says of which."""
    subjects = [*identifiers, *(name for name in columns if may_name_an_id(name))]
    pair = _long_by_names(table, columns) or _long_by_structure(table, columns, subjects)
    if pair:
        key, value = pair
        raise ValueError(
            f"The table is in long layout: {quoted(value)} holds several measurements, and {quoted(key)} says which. "
            f"Pivot it to wide, with one row for each case and one column for each {quoted(key)}. If each row is a "
            f"case after all, give {option('keep', [key])} or {option('ignore', [key])}."
        )


def _long_by_names(table: Table, columns: Sequence[str]) -> tuple[str, str] | None:
    keys = [name for name in columns if spelling_key(name) in _KEY_NAMES]
    keys = [name for name in keys if 1 < table.frame[name].nunique() <= len(table.frame) / 2]
    values = [name for name in columns if spelling_key(name) in _VALUE_NAMES and table.holds_numbers(name)]
    return (keys[0], values[0]) if keys and values else None


def _long_by_structure(table: Table, columns: Sequence[str], subjects: Sequence[str]) -> tuple[str, str] | None:
    """Each subject has a row for each key, and one column of numbers depends on both."""
    frame = table.frame
    numbers = [name for name in columns if table.holds_numbers(name)]
    words = [name for name in columns if not table.holds_numbers(name) and spelling_key(name) not in _REPEAT_NAMES]
    recurring = [name for name in (*subjects, *words) if 1 < frame[name].nunique() <= len(frame) / 2]
    for subject in (name for name in subjects if name in recurring):
        for key in (name for name in words if name in recurring and name != subject):
            if frame.duplicated([subject, key]).mean() <= MOST_REPEATED:
                varies = [frame.groupby(by)[numbers].nunique().max() > 1 for by in (subject, key)]
                values = [name for name in numbers if varies[0][name] and varies[1][name]]
                if len(values) == 1:
                    return key, values[0]
    return None
