"""The columns of a table, and the one way in which their cells become numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from bayesdecide.arrays import Array, sum_of_squares
from bayesdecide.data.categories import Category, ColumnKind, nearest_level
from bayesdecide.data.cells import Cells
from bayesdecide.data.columns import classify, distinct_cells, holds_few_codes, measurements
from bayesdecide.data.labels import find_label, plain_labels, row_index
from bayesdecide.messages import listed, quoted

# Squares of larger values, added up, would overflow.
LARGEST_VALUE = 1e140
# Enough rows to show a third value in nearly every column that has one.
FIRST_ROWS = 32
# A grade has at most so many values. They must recur this often on average, or keeping them would keep the column.
MOST_GRADES, ROWS_PER_GRADE = 7, 4


@dataclass(frozen=True)
class Schema:
    """The columns seen in training. Each gives some features; those of the covariates come last.

    Attributes
    ----------
    names : list
        Column labels, or "x0", "x1", ... where `named` is false.
    categories, unused : by a column's position
        The levels of each column that has them, and the reason for each that is no feature.
    covariates, numerals : positions
        Numerals are text such as "4" and "6". They count as numbers, and a word among them as an unseen level.
    few_values : by a feature's position
        The values of each numeric feature that has shown only a few. With two it is a flag, and with more a grade.
    """

    names: list[Any]
    named: bool
    categories: Mapping[int, Category] = field(default_factory=dict)
    unused: Mapping[int, str] = field(default_factory=dict)
    covariates: Sequence[int] = ()
    numerals: Sequence[int] = ()
    few_values: Mapping[int, Sequence[float]] | None = None

    @classmethod
    def learn(cls, table: Any, covariates: Any = None, contrasts: bool = True, all_declared: bool = False) -> Schema:
        """The schema of a table from `as_table`. See `Category.of` and `classify` for the last two arguments."""
        if not has_names(table):
            schema = cls.of_names(None, table.shape[1])
        elif table.empty:
            raise ValueError(f"The table has {len(table)} rows and {table.shape[1]} columns: nothing to learn from.")
        elif not table.columns.is_unique:
            repeated = table.columns[table.columns.duplicated()].unique()
            raise ValueError(f"More than one column is named {listed(repeated)}. Give each its own name.")
        else:
            schema = cls.of_names(table.columns.tolist(), table.shape[1])
        places = [] if covariates is None else schema._positions(covariates)
        found = {j: classify(table.iloc[:, j], contrasts, all_declared, j in places) for j in _non_numeric(table)}
        unused = {j: reason for j, reason in found.items() if isinstance(reason, str)}
        for j in set(places) & set(unused):
            if table.iloc[:, j].nunique() > 1:
                raise ValueError(f"Column {quoted(schema.names[j])} cannot be a covariate: {unused[j]}.")
            places.remove(j)  # One batch shifts nothing.
        categories = {j: category for j, category in found.items() if isinstance(category, Category)}
        numerals = [j for j, kind in found.items() if kind is None and holds_few_codes(table.iloc[:, j])]
        schema = cls(schema.names, schema.named, categories, unused, places, numerals)
        if len(unused) + len(places) == len(schema.names):
            raise ValueError(
                f"The table has no numeric column or category to use as a feature. {' '.join(schema.notes)}"
            )
        return schema

    @classmethod
    def of_names(cls, names: Any, size: int) -> Schema:
        """Measurements with these names, if any are given."""
        return cls([f"x{j}" for j in range(size)] if names is None else list(plain_labels(names)), names is not None)

    @property
    def is_plain(self) -> bool:
        """Whether the features are just the columns."""
        return not (self.categories or self.unused or self.covariates)

    @cached_property
    def spans(self) -> dict[int, slice]:
        """The features of each column that has any."""
        others = [j for j in range(len(self.names)) if j not in self.unused and j not in self.covariates]
        spans, start = {}, 0
        for j in [*others, *self.covariates]:
            spans[j] = slice(start, start := start + (len(self.categories[j].suffixes) if j in self.categories else 1))
        return spans

    @cached_property
    def predictors(self) -> list[int]:
        """The positions of the columns that give features: all but covariates and those that are unused."""
        return [j for j in self.spans if j not in self.covariates]

    @cached_property
    def features(self) -> list[Any]:
        """The names of the features, without those of the covariates."""
        if self.is_plain:
            return self.names
        suffixes = {j: self.categories[j].suffixes if j in self.categories else [""] for j in self.spans}
        own = [(self.names[j], suffix) for j in self.spans if j not in self.covariates for suffix in suffixes[j]]
        return [f"{name}{suffix}" if suffix else name for name, suffix in own]

    @cached_property
    def owners(self) -> Array:
        """The position of each feature's column."""
        if self.is_plain:
            return np.arange(len(self.names))
        widths = [span.stop - span.start for span in self.spans.values()]
        return np.repeat(list(self.spans), widths)[: len(self.features)]

    @cached_property
    def kinds(self) -> Array:
        """The `ColumnKind` of each feature."""
        kinds = np.full(len(self.features), ColumnKind.MEASUREMENT, dtype="U11")
        kinds[list(self.flags)] = ColumnKind.BINARY
        for j, category in self.categories.items():
            kinds[self.spans[j]] = category.kind
        return kinds

    @cached_property
    def measured(self) -> dict[int, Any]:
        """The name of each column of measurements, covariates included, by its feature's position."""
        starts, flags = {j: span.start for j, span in self.spans.items() if j not in self.categories}, self.flags
        return {start: self.names[j] for j, start in starts.items() if start not in flags}

    @property
    def grades(self) -> dict[int, Sequence[float]]:
        """The values of each numeric feature that has a few, by its position. Models take them as measurements."""
        return {j: values for j, values in (self.few_values or {}).items() if len(values) > 2}

    @cached_property
    def flags(self) -> dict[int, Sequence[float]]:
        """The two values of each numeric feature that has just two."""
        return {j: values for j, values in (self.few_values or {}).items() if len(values) == 2}

    @property
    def notes(self) -> list[str]:
        return [f"Left out column {quoted(self.names[j])}: {reason}." for j, reason in self.unused.items()]

    def describe(self) -> list[str]:
        """How the columns became numbers, in sentences."""
        lines = [category.describe(self.names[j]) for j, category in self.categories.items()]
        if self.covariates:
            lines.append(f"Adjusted for {listed(self.names[j] for j in self.covariates)}: no evidence of class.")
        return lines

    def level_names(self, feature: Any) -> dict[float, str]:
        """What each value of a flag or category's feature stands for; nothing for a measurement."""
        j = self.features.index(feature)
        if (category := self.categories.get(self.owners[j])) is None:
            return {value: f"{value:g}" for value in self.flags.get(j, ())}
        names: dict[float, str] = {}
        values = category.coding[:, j - self.spans[self.owners[j]].start].round(12)
        for value, level in zip(values.tolist(), category.levels, strict=True):
            names[value] = "other" if value in names else str(level)
        return names

    def coding(self, column: int) -> Array | None:
        """The features (level, feature) of each level of a flag or category; None for a measurement."""
        if column in self.categories:
            return self.categories[column].coding
        values = self.flags.get(self.spans[column].start)
        return None if values is None else np.array(values)[:, None]

    def levels(self, column: int) -> list[str]:
        """The text of each row of `coding`."""
        if column in self.categories:
            return [str(level) for level in self.categories[column].levels]
        return [f"{value:g}" for value in self.flags[self.spans[column].start]]

    def read(self, X: Any, notes: list[str], reader: str = "the model") -> Cells:
        """Encode any table that has the training columns: by name if both have names, and else in order."""
        table = as_table(X)
        table = self.aligned(table) if has_names(table) else table
        if table.shape[1] != len(self.names):
            raise ValueError(
                f"X has {table.shape[1]} features, but {reader} is expecting {len(self.names)} features as input."
            )
        return self.encode(table, notes)

    def cell_texts(self, X: Any) -> list[list[str]]:
        """The `cell_text` of each predictor in each row of a table."""
        cells = self.read(X, [])
        return [
            [self.cell_text(j, *row) for j in self.predictors]
            for row in zip(cells.stated, cells.all_sides(), strict=True)
        ]

    def cell_text(self, column: int, stated: Array, sides: Array) -> str:
        """One column of an encoded row, as a user would write it."""
        span = self.spans[column]
        if (category := self.categories.get(column)) is not None:
            return str(category.levels[nearest_level(stated[None, span], category.coding)[0]])
        return f"{('', '>', '<')[sides[span.start]]}{float(f'{stated[span.start]:.4g}'):.12g}"

    def having_seen(self, cells: Cells) -> Schema:
        """With `few_values` brought up to date by these training cells."""
        values, earlier, few = cells.values[:, : len(self.features)], self.few_values, {}
        if earlier is None:
            head = np.sort(values[:FIRST_ROWS], axis=0)
            undecided = np.flatnonzero((head[1:] > head[:-1]).sum(axis=0) < _most_grades(len(values))).tolist()
            earlier = {j: () for j in undecided if self.owners[j] not in self.categories}
        for j, known in earlier.items():
            found = np.union1d(known, pd.unique(values[:, j]))
            most = max(len(known), _most_grades(int(np.count_nonzero(~np.isnan(values[:, j])))))
            if len(found := found[~np.isnan(found)]) <= most and (cells.sides is None or not cells.sides[:, j].any()):
                few[j] = found.tolist()
        return replace(self, few_values=few)

    def aligned(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The training columns of a frame, in their order."""
        present = frame.columns.tolist()
        if not self.named or present == self.names:
            return frame
        places = {name: j for j, name in enumerate(present)}
        found = [places[name] if name in places else find_label(name, present) for name in self.names]
        found = [0 if place is None and j in self.unused else place for j, place in enumerate(found)]  # Never read.
        if absent := [name for name, place in zip(self.names, found, strict=True) if place is None]:
            raise ValueError(
                f"The table lacks column {listed(absent)}, which the model was fitted with. "
                "Add it; its cells may be empty."
            )
        if repeated := [name for name in frame.columns[frame.columns.duplicated()] if name in self.names]:
            raise ValueError(f"More than one column is named {listed(repeated)}. Keep one of them.")
        return frame.iloc[:, found]

    def encode(self, table: Any, notes: list[str]) -> Cells:
        """The features of a table from `as_table` that has the training columns in order. Adds to `notes`."""
        if self.is_plain and not _non_numeric(table):
            cells = Cells(table.to_numpy(dtype=float, na_value=np.nan) if isinstance(table, pd.DataFrame) else table)
        else:
            cells = self._encode_columns(pd.DataFrame(table), notes)
        stated = cells.stated
        if sum_of_squares(stated) < LARGEST_VALUE**2:
            return replace(cells, is_complete=cells.sides is None)
        if (too_large := np.abs(stated) > LARGEST_VALUE).any():
            i, feature = np.argwhere(too_large)[0]
            column = next(j for j, span in self.spans.items() if span.start == feature)
            (row,) = plain_labels([row_index(table)[i]])
            raise ValueError(
                f"The value in row {quoted(row)}, column {quoted(self.names[column])} "
                f"is {'infinite' if np.isinf(stated[i, feature]) else 'too large'} ({stated[i, feature]}). "
                "Correct it, or mark it as missing with NaN."
            )
        return cells

    def snapped(self, values: Array) -> Array:
        """Simulated features, with each flag and category moved to its nearest level."""
        values = values.copy()
        for j, (low, high) in self.flags.items():
            values[:, j] = np.where(values[:, j] > (low + high) / 2, high, low)
        for j, category in self.categories.items():
            if j not in self.covariates:
                values[:, self.spans[j]] = category.coding[nearest_level(values[:, self.spans[j]], category.coding)]
        return values

    def decode(self, values: Array) -> Any:
        """A table with the training columns, from its features. Covariates and unused columns are empty."""
        if self.is_plain:
            return pd.DataFrame(values, columns=self.names) if self.named else values
        columns: dict[int, Any] = {j: np.full(len(values), np.nan) for j in range(len(self.names))}
        for j in set(self.spans) - set(self.covariates):
            features, category = values[:, self.spans[j]], self.categories.get(j)
            if category is None:
                columns[j] = features[:, 0]
            else:
                is_ordered = category.kind is ColumnKind.ORDINAL
                columns[j] = pd.Categorical.from_codes(
                    nearest_level(features, category.coding), category.levels, is_ordered
                )
        frame = pd.DataFrame(columns)
        return frame.set_axis(self.names, axis=1) if self.named else frame.to_numpy()

    def _encode_columns(self, frame: pd.DataFrame, notes: list[str]) -> Cells:
        width = max(span.stop for span in self.spans.values())
        stated, sides = np.empty((len(frame), width)), np.zeros((len(frame), width), dtype=np.int8)
        special = {*_non_numeric(frame), *self.categories}
        if plain := [j for j in self.spans if j not in special]:
            stated[:, [self.spans[j].start for j in plain]] = frame.iloc[:, plain].to_numpy(
                dtype=float, na_value=np.nan
            )
        for j in sorted(special - set(self.unused)):
            column, span = frame.iloc[:, j].rename(self.names[j]), self.spans[j]
            if j in self.categories:
                stated[:, span], unknown = self.categories[j].encode(*distinct_cells(column))
            else:
                stated[:, span.start], sides[:, span.start], unknown = measurements(column, j in self.numerals)
            if unknown:
                notes.append(
                    f"In column {quoted(self.names[j])}, {listed(unknown)} counts as missing: training had none."
                )
        return Cells(stated).with_stated(stated, sides)

    def _positions(self, columns: Any) -> list[int]:
        """Of columns given by name or, where they have none, by position."""
        wanted = [columns] if np.ndim(columns) == 0 else list(columns)
        known = self.names if self.named else list(range(len(self.names)))
        places = {name: find_label(name, known) for name in wanted}
        if absent := [name for name, place in places.items() if place is None]:
            raise ValueError(f"The covariates name {listed(absent)}, but the columns of X are {listed(known)}.")
        return sorted({place for place in places.values() if place is not None})


def as_table(X: Any) -> Any:
    """A pandas frame, or an array of floats. An array that holds text becomes a frame marked "unnamed"."""
    if isinstance(X, pd.DataFrame) or (type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size):
        return X
    if hasattr(X, "get_columns"):  # Polars.
        return pd.DataFrame({column.name: column.to_numpy() for column in X.get_columns()})
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    try:
        return check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    except ValueError:
        cells = np.asarray(X, dtype=object)
        if cells.ndim != 2 or not any(isinstance(cell, str) for cell in cells.flat):
            raise
    frame = pd.DataFrame(cells)
    frame.attrs["unnamed"] = True
    return frame


def has_names(table: Any) -> bool:
    """Whether a table from `as_table` names its columns."""
    return isinstance(table, pd.DataFrame) and not table.attrs.get("unnamed")


def _non_numeric(table: Any) -> list[int]:
    if not isinstance(table, pd.DataFrame):
        return []
    return [j for j, dtype in enumerate(table.dtypes.tolist()) if dtype.kind not in "fiub"]


def _most_grades(n_rows: int) -> int:
    return min(max(n_rows // ROWS_PER_GRADE, 2), MOST_GRADES)
