"""A labelled table, and the costs and prevalence at which it is scored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix, find_label, label_array, parse_prevalence
from bayesdecide.decision.labels import plain_labels
from bayesdecide.messages import counted, listed, quoted, warn


@dataclass(frozen=True, eq=False)
class Labels:
    """The class and subject of each row of a table.

    Attributes
    ----------
    classes : tuple
        The labels, sorted.
    codes : (row,)
        Positions in `classes`; -1 marks a row with no label or no measurement, which is left out.
    subjects : (row,)
        Rows of one subject share a number. Without groups every row is its own subject.
    index : the name of each row
    grouped : whether the user gave groups
    """

    classes: tuple[Any, ...]
    codes: Array
    subjects: Array
    index: pd.Index
    grouped: bool

    @classmethod
    def read(cls, y: Any, groups: Any = None, *, table: Any = None, classes: Any = None) -> Labels:
        """Code `y` and `groups`, which must be as long as `table`."""
        n_rows = len(y if table is None else table)
        values = _column(y, "y", n_rows)
        usable = np.ones(n_rows, dtype=bool)
        for reason, unusable in [("no label", pd.isna(values)), ("no measurement", _is_empty(table))]:
            if count := int(np.count_nonzero(usable & unusable)):
                warn(f"Left out {counted(count, 'row')} with {reason}.")
                usable &= ~unusable
        codes, found = pd.factorize(pd.Series(values, dtype=object).where(usable).to_numpy(), sort=True)
        labels = plain_labels(found if classes is None else classes)
        if classes is not None:
            codes = np.array([*(class_position(label, labels) for label in found), -1])[codes]
        if len(labels) < 2:
            raise ValueError(f"Scores need at least two classes, but y holds {listed(labels) or 'none'}.")
        named = next((part for part in (table, y) if isinstance(part, pd.DataFrame | pd.Series)), None)
        index = pd.RangeIndex(n_rows) if named is None else named.index
        subjects = np.arange(n_rows) if groups is None else pd.factorize(_column(groups, "groups", n_rows))[0]
        if (homeless := (subjects < 0) & (codes >= 0)).any():
            raise ValueError(f"Row {quoted(index[homeless.argmax()])} has no group; give every row one.")
        return cls(labels, codes, subjects, index, groups is not None)

    @property
    def rows(self) -> Array:
        """Positions of the rows in use."""
        return np.flatnonzero(self.codes >= 0)

    @property
    def counts(self) -> Array:
        """Rows in each class."""
        return np.bincount(self.codes[self.rows], minlength=len(self.classes))

    def values(self, rows: Array) -> Array:
        """The labels of some rows, in their own type."""
        return label_array(self.classes)[self.codes[rows]]


@dataclass(frozen=True, eq=False)
class Stakes:
    """The costs and the prevalence at which rules decide and are scored."""

    costs: CostMatrix
    prevalence: Array
    prevalence_source: str

    @classmethod
    def parse(cls, costs: Any, prevalence: Any, classes: Any, counts: Array) -> Stakes:
        """Without a stated prevalence, take the shares of `counts`."""
        matrix = CostMatrix.parse(costs, classes)
        if prevalence is None:
            return cls(matrix, counts / counts.sum(), "the sample's shares")
        return cls(matrix, parse_prevalence(prevalence, classes), "as stated")

    def describe(self) -> str:
        """The prevalence, where it came from, and the costs in words."""
        shares = zip(self.costs.classes, self.prevalence, strict=True)
        words = ", ".join(f"{quoted(label)}: {share:.3g}" for label, share in shares)
        return f"Prevalence, {self.prevalence_source} ({words}).\n{self.costs.describe()}"


def class_position(label: Any, classes: tuple[Any, ...]) -> int:
    """The position of a class that the user names."""
    position = find_label(label, classes)
    if position is None:
        raise ValueError(f"Unknown class {quoted(label)}. The classes are {listed(classes)}.")
    return position


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of an array, or of a pandas or Polars frame, in the same kind of container."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else np.asarray(X)[rows]


def _is_empty(table: Any) -> Any:
    """Whether each row of a table has no value at all."""
    missing = np.asarray(pd.isna(table if isinstance(table, pd.DataFrame) else np.asarray(table)))
    return missing.all(axis=1) if missing.ndim == 2 else False


def _column(values: Any, name: str, n_rows: int) -> Array:
    column = np.asarray(values, dtype=object)
    if column.shape not in {(n_rows,), (n_rows, 1)}:
        raise ValueError(f"{name} has shape {column.shape}; give one value for each of the {n_rows} rows.")
    return column.ravel()
