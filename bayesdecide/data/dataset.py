"""Labelled rows as numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, sum_of_squares
from bayesdecide.data.cells import Cells
from bayesdecide.data.moments import Moments


@dataclass(frozen=True)
class Dataset(Cells):
    """Cells with each row's class position, and optional frequency weights."""

    codes: Array
    n_classes: int
    weights: Array | None = None

    @classmethod
    def of(cls, cells: Cells, codes: Array, n_classes: int, weights: Array | None = None) -> Dataset:
        return cls(
            cells.values,
            codes,
            n_classes,
            weights,
            limits=cells.limits,
            sides=cells.sides,
            is_complete=cells.is_complete,
        )

    @property
    def frequencies(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes, self.weights, self.n_classes).astype(float)

    @property
    def class_weights(self) -> Array:
        """As (class, row): each row's frequency in its own class, and 0 in the others."""
        return np.where(self.codes == np.arange(self.n_classes)[:, None], self.frequencies, 0)

    def take(self, rows: Array | slice) -> Dataset:
        weights = None if self.weights is None else self.weights[rows]
        return replace(super().take(rows), codes=self.codes[rows], weights=weights)

    def complete(self) -> Dataset:
        """The rows without holes or limits."""
        if self.is_complete or not np.isnan(sum_of_squares(self.values)):
            return self
        return self.take(~np.isnan(self.values).any(axis=1))

    def joined(self, other: Dataset) -> Dataset:
        stated, sides = (
            np.concatenate([self.stated, other.stated]),
            np.concatenate([self.all_sides(), other.all_sides()]),
        )
        codes, weights = (
            np.concatenate([self.codes, other.codes]),
            np.concatenate([self.frequencies, other.frequencies]),
        )
        return Dataset(stated, codes, self.n_classes, weights).with_stated(stated, sides)

    def moments(self) -> Moments:
        return Moments.from_rows(self.values, self.codes, self.n_classes, self.weights)


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of an array, or of a pandas or Polars frame, in the same kind of container."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else np.asarray(X)[rows]
