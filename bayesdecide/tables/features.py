"""Find the features in a table, by a recipe that is the same for training and for new cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bayesdecide.data.columns import LIMIT
from bayesdecide.messages import listed, option, quoted
from bayesdecide.tables.cells import as_number, is_missing, readings
from bayesdecide.tables.identifiers import Role, column_role
from bayesdecide.tables.layout import HEAD_ROWS, Row, row_of_numeric_names
from bayesdecide.tables.lookup import columns_named, find_columns, match_label
from bayesdecide.tables.shapes import transposition_hint
from bayesdecide.tables.table import Table


@dataclass
class Recipe:
    """How a training table's columns were used.

    Attributes
    ----------
    features : list of str
    headers : dict
        Every column of the training table, in order, with its name in the file.
    target : str
    identifiers : list of str
    group : str
        The column that names each row's subject, if a subject is one case to decide.
    """

    features: list[str]
    headers: dict[str, str] = field(default_factory=dict)
    target: str = ""
    identifiers: list[str] = field(default_factory=list)
    group: str = ""

    def to_metadata(self) -> dict[str, Any]:
        """As it is kept in a model's file."""
        return {
            "features": self.features,
            "headers": self.headers,
            "target": self.target,
            "identifiers": self.identifiers,
            "group": self.group,
        }

    def header(self, column: str) -> str:
        return self.headers.get(column) or column


@dataclass
class Cases:
    """New cases: their features under the model's names, and the columns that identify them."""

    X: pd.DataFrame
    identifiers: pd.DataFrame
    notes: list[str]


def feature_values(table: Table, name: str, lines: pd.Index, levels: Sequence[Any] | None) -> pd.Series:
    """A column's numbers and limits on these lines, or its labels spelled as in `levels` where they are among them."""
    column = table.frame[name].loc[lines]
    if levels:
        cells = table.labels(name).loc[lines].astype(object)
        return cells.map({value: match_label(value, levels) for value in cells.dropna().unique().tolist()})
    if name in table.damaged:
        raise ValueError(table.damaged[name])
    if name in table.limited:
        return column
    if not (is_numeric_dtype(column) or name in table.codes):  # Limits alone, or words that the model will judge.
        return column.mask(column.fillna("").map(is_missing)).map(_as_model_reads, na_action="ignore").astype(object)
    values = (table.codes[name].loc[lines] if name in table.codes else column).astype(float)
    if (unusable := np.isinf(values).to_numpy()).any():
        line = lines[unusable.argmax()]
        raise ValueError(
            f"Column {quoted(name)} holds {quoted(column[line])} on line {line}, but a feature needs finite numbers. "
            f"Correct the cell, or name the value in {option('missing')}."
        )
    return values


def _as_model_reads(cell: str) -> str | float:
    """A truth value, or a limit such as "<0,5". An ambiguous limit stays as it is."""
    if cell.lower() in ("false", "true"):
        return 1.0 if cell.lower() == "true" else 0.0
    limit = LIMIT.fullmatch(cell)
    found = set(readings(limit["number"]).values()) if limit else set()
    return f"{cell[: limit.start('number')]}{found.pop()!r}" if limit and len(found) == 1 else cell


def prepare_cases(
    table: Table,
    recipe: Recipe,
    features: Sequence[str] = (),
    ids: Sequence[str] = (),
    levels: Mapping[str, Sequence[Any]] = {},
) -> Cases:
    """Find a model's features in a new table.

    Columns match by name, unless `features` lists them in the model's order. `ids` names further
    columns to carry along, and `levels` holds the values that the model knows of each category.
    """
    notes: list[str] = []
    if features:
        columns = find_columns(table, features, notes)
        if len(columns) != len(recipe.features):
            raise ValueError(f"{option('features')} must name one column for each of {listed(recipe.features, 30)}.")
    elif table.has_header and (not recipe.headers or any(recipe.headers.values())):
        columns = _by_name(table, recipe, notes)
    else:
        columns = _by_position(table, recipe, notes)
    lines = table.frame.index
    X = pd.DataFrame(
        {
            feature: feature_values(table, column, lines, levels.get(feature))
            for feature, column in zip(recipe.features, columns, strict=True)
        }
    )
    identifiers = _identifiers(table, recipe, columns, find_columns(table, ids, notes))
    if identifiers.columns.empty and table.empty_lines:
        # Without identifiers, only its position ties a decision to its case.
        X = X.reindex(lines.union(table.empty_lines))
    return Cases(X, identifiers.reindex(X.index), notes)


def _identifiers(table: Table, recipe: Recipe, features: list[str], asked: list[str]) -> pd.DataFrame:
    """The training table's identifiers in their order, then this table's own, then those asked for."""
    known = [column for name in recipe.identifiers for column in columns_named(table, name)]
    unused = set(table.headers).difference(features, columns_named(table, recipe.target))
    found = [name for name in table.headers if name in unused and column_role(table, name) is Role.IDENTIFIER]
    names = [name for name in known if name in unused] + found + asked
    frame = pd.DataFrame({name: table.labels(name) for name in names}, table.frame.index)
    # A gap must not turn case 7 into 7.0.
    return frame.apply(lambda column: column.convert_dtypes() if is_numeric_dtype(column) else column)


def _by_name(table: Table, recipe: Recipe, notes: list[str]) -> list[str]:
    repeats = Counter(recipe.headers.values())
    columns = {}
    for feature in recipe.features:
        header = recipe.header(feature)
        found = [feature] if table.headers.get(feature) == feature else columns_named(table, header)
        if not found and (number := as_number(header)) is not None:  # A spreadsheet saves 400.0 as 400.
            found = [name for name, other in table.headers.items() if as_number(other) == number]
        if len(found) > 1 or repeats[header] > 1:
            found = _among_namesakes(table, recipe, feature, found)
            notes += [f"Column {quoted(name)} is the feature {quoted(feature)}." for name in found if name != feature]
        if found:
            columns[feature] = found[0]
    if absent := [feature for feature in recipe.features if feature not in columns]:
        raise ValueError(
            f"The table has no column {listed(absent)}, which the model needs. Its columns are "
            f"{listed(table.headers, 30)}. Add it (empty cells are allowed), or list the columns in the "
            f"model's order with {option('features')}.{transposition_hint(table, absent)}"
        )
    return list(columns.values())


def _among_namesakes(table: Table, recipe: Recipe, feature: str, found: list[str]) -> list[str]:
    """The column for a feature whose name is repeated in the training table or in the new one."""
    measured = [name for name in found if column_role(table, name) is not Role.IDENTIFIER]
    namesakes = [name for name in recipe.features if recipe.header(name) == recipe.header(feature)]
    if len(measured) == 1 == len(namesakes):
        return measured
    if feature in found:
        return [feature]
    if len(measured) > 1:
        raise ValueError(
            f"Several columns could be the feature {quoted(feature)}: {listed(measured)}. List the columns "
            f"in the model's order with {option('features')}."
        )
    return []


def _by_position(table: Table, recipe: Recipe, notes: list[str]) -> list[str]:
    """Where either table has no names, the new one must be laid out as the training table was."""
    columns, trained = list(table.headers), list(recipe.headers)
    names = [recipe.headers.get(feature, feature) for feature in recipe.features]
    head = [Row(line, cells) for line, *cells in table.frame.iloc[:HEAD_ROWS].fillna("").itertuples()]
    if header := row_of_numeric_names(head, names):
        raise ValueError(
            f"Line {header.line} holds the names of the features, but was read as a case. Give "
            f"{option('header', header.line)}; if it is a case, list the columns with {option('features')}."
        )
    if hint := transposition_hint(table, [name for name in names if name and as_number(name) is None]):
        raise ValueError(f"The table has no line of column names.{hint}")
    without_target = [name for name in trained if name != recipe.target]
    for layout in (trained, without_target, recipe.features):
        if len(layout) == len(columns):
            found = [columns[layout.index(feature)] for feature in recipe.features]
            notes.append(f"Matched by position: {listed(found)} as {listed(recipe.features)}.")
            return found
    raise ValueError(
        f"Columns cannot be matched by name, and the table's {len(columns)} do not match the training "
        f"table's. With {option('features')}, list the positions of {listed(recipe.features, 30)}, in that order."
    )
