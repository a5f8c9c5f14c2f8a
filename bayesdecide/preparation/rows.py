"""Labelled rows, and the summary of them that a fit keeps."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesdecide.arrays import Array, blocks, equal_groups, sum_of_squares
from bayesdecide.moments import Moments


@dataclass(frozen=True)
class Rows:
    """Values (row, feature), each row's class position, and optional frequency weights."""

    values: Array
    codes: Array
    n_classes: int
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def frequencies(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes, self.weights, self.n_classes).astype(float)

    def take(self, rows: Array | slice) -> Rows:
        weights = None if self.weights is None else self.weights[rows]
        return Rows(self.values[rows], self.codes[rows], self.n_classes, weights)

    def complete(self) -> Rows:
        """The rows without holes."""
        return self.take(~np.isnan(self.values).any(axis=1)) if np.isnan(sum_of_squares(self.values)) else self

    def with_values(self, values: Array) -> Rows:
        return replace(self, values=values)

    def joined(self, other: Rows) -> Rows:
        values, codes = np.concatenate([self.values, other.values]), np.concatenate([self.codes, other.codes])
        return Rows(values, codes, self.n_classes, np.concatenate([self.frequencies, other.frequencies]))

    def moments(self) -> Moments:
        return Moments.from_rows(self.values, self.codes, self.n_classes, self.weights)


@dataclass(frozen=True)
class Summary:
    """The moments of the complete rows, and the rows with holes as they are.

    `n_distinct` counts distinct complete rows, up to the number past which it no longer matters.
    """

    complete: Moments
    holed: Rows
    n_distinct: int

    @classmethod
    def of(cls, rows: Rows, has_holes: bool = True) -> Summary:
        holed = rows.take(slice(0, 0))
        holed = Rows(holed.values.copy(), holed.codes.copy(), rows.n_classes)  # Views would pin all rows.
        if has_holes and (has_hole := np.isnan(rows.values).any(axis=1)).any():
            rows, holed = rows.take(~has_hole), rows.take(has_hole)
        return cls(rows.moments(), holed, _count_distinct(rows.values, rows.values.shape[1] + rows.n_classes))

    @property
    def counts(self) -> Array:
        return self.complete.counts + self.holed.counts if len(self.holed) else self.complete.counts

    def merged(self, other: Summary) -> Summary:
        complete = self.complete.merged(other.complete)
        return Summary(complete, self.holed.joined(other.holed), self.n_distinct + other.n_distinct)

    def observed_moments(self) -> tuple[Array, Array, Array]:
        """Count, mean and sum of squares of the observed cells, each as (class, feature)."""
        counts = np.repeat(self.complete.counts[:, None], self.complete.n_features, axis=1)
        means, squares = self.complete.means.copy(), self.complete.squares()
        for k in set(self.holed.codes.tolist()):
            rows = self.holed.take(self.holed.codes == k)
            values = np.vstack([means[k], rows.values])
            weights = np.vstack([counts[k], rows.frequencies[:, None] * ~np.isnan(rows.values)])
            # Offsets from an observed value are exactly 0 in a constant column.
            origin = np.nan_to_num(values[(weights > 0).argmax(axis=0), np.arange(values.shape[1])])
            offsets = np.nan_to_num(values - origin)
            counts[k] = weights.sum(axis=0)
            shift = (weights * offsets).sum(axis=0) / np.maximum(counts[k], 1e-300)
            means[k] = origin + shift
            squares[k] += (weights * (offsets - shift) ** 2).sum(axis=0)
        return counts, means, squares

    def observed_spread(self) -> tuple[Array, Array]:
        """Mean and standard deviation of each column's observed cells; 0 where there are none."""
        counts, means, squares = self.observed_moments()
        total = np.maximum(counts.sum(axis=0), 1e-300)
        origin = means[counts.argmax(axis=0), np.arange(means.shape[1])]
        mean = origin + (counts * (means - origin)).sum(axis=0) / total
        return mean, np.sqrt((squares + counts * (means - mean) ** 2).sum(axis=0) / total)


def patterns(values: Array) -> Iterator[tuple[Array, Array]]:
    """Group rows by which cells they have: yields (row positions, mask of observed columns)."""
    observed = ~np.isnan(values)
    if observed.all():
        yield np.arange(len(values)), np.ones(values.shape[1], dtype=bool)
        return
    packed = np.ascontiguousarray(np.packbits(observed, axis=1))
    for rows in equal_groups(packed.view(f"V{packed.shape[1]}").ravel()):
        yield rows, observed[rows[0]]


def capped_sample(rows: Rows, per_class: int) -> Rows:
    """About `per_class` complete rows of each class, or all of a smaller class.

    Rows are taken evenly along their distance from the mean, so the choice depends neither on
    the order of rows and columns nor on units.
    """
    counts = rows.counts
    if counts.max() <= per_class:
        return rows
    chosen, weights, spreads = [], [], _spread_from_mean(rows.values, rows.frequencies)
    for k, count in enumerate(counts):
        members = np.flatnonzero(rows.codes == k)
        frequencies = np.ones(len(members)) if rows.weights is None else rows.weights[members]
        if count > per_class:
            order = np.argsort(spreads[members])
            marks = (np.arange(per_class) + np.pi / 6) * count / per_class  # Never on a row's edge.
            hits, frequencies = np.unique(frequencies[order].cumsum().searchsorted(marks), return_counts=True)
            members = members[order[hits]]
        chosen.append(members)
        weights.append(frequencies)
    return replace(rows.take(np.concatenate(chosen)), weights=np.concatenate(weights).astype(float))


def _spread_from_mean(values: Array, frequencies: Array) -> Array:
    # Offsets from one row are exactly 0 in a constant column.
    parts, total, origin = list(blocks(len(values), values.shape[1], 2**15)), frequencies.sum(), values[0]
    first = second = np.zeros(values.shape[1])
    for part in parts:
        offsets = values[part] - origin
        first, second = first + frequencies[part] @ offsets, second + frequencies[part] @ offsets**2
    mean, variance = origin + first / total, second / total - (first / total) ** 2
    precision = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)
    return np.concatenate([(values[part] - mean) ** 2 @ precision for part in parts])


def _count_distinct(values: Array, enough: int) -> int:
    seen = set()
    for row in values:
        seen.add(hash(row.tobytes()))
        if len(seen) > enough:
            break
    return len(seen)
