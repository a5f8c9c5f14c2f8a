"""Labelled rows as numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, equal_groups, sum_of_squares
from bayesdecide.data.labels import Labels
from bayesdecide.data.moments import Moments


@dataclass(frozen=True)
class Dataset:
    """Values (row, feature), each row's class position, and optional frequency weights."""

    values: Array
    codes: Array
    n_classes: int
    weights: Array | None = None

    @classmethod
    def of(cls, values: Array, labels: Labels) -> Dataset:
        """The rows of a table that are in use."""
        whole = cls(values, labels.codes, len(labels.typed_classes), labels.weights)
        return whole if labels.codes.min(initial=0) >= 0 else whole.take(labels.rows)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def frequencies(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes, self.weights, self.n_classes).astype(float)

    def take(self, rows: Array | slice) -> Dataset:
        weights = None if self.weights is None else self.weights[rows]
        return Dataset(self.values[rows], self.codes[rows], self.n_classes, weights)

    def complete(self) -> Dataset:
        """The rows without holes."""
        return self.take(~np.isnan(self.values).any(axis=1)) if np.isnan(sum_of_squares(self.values)) else self

    def with_values(self, values: Array) -> Dataset:
        return replace(self, values=values)

    def joined(self, other: Dataset) -> Dataset:
        values, codes = np.concatenate([self.values, other.values]), np.concatenate([self.codes, other.codes])
        return Dataset(values, codes, self.n_classes, np.concatenate([self.frequencies, other.frequencies]))

    def moments(self) -> Moments:
        return Moments.from_rows(self.values, self.codes, self.n_classes, self.weights)


def patterns(values: Array) -> Iterator[tuple[Array, Array]]:
    """Group rows by which cells they have: yields (row positions, mask of observed columns)."""
    observed = ~np.isnan(values)
    if observed.all():
        yield np.arange(len(values)), np.ones(values.shape[1], dtype=bool)
        return
    packed = np.ascontiguousarray(np.packbits(observed, axis=1))
    for rows in equal_groups(packed.view(f"V{packed.shape[1]}").ravel()):
        yield rows, observed[rows[0]]


def take_rows(X: Any, rows: Array) -> Any:
    """Some rows of an array, or of a pandas or Polars frame, in the same kind of container."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else np.asarray(X)[rows]
