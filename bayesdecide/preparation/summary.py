"""The summary of labelled rows that a fit keeps, and the sample of them from which it learns."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayesdecide.arrays import Array, blocks
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments


@dataclass(frozen=True)
class Summary:
    """The moments of the complete rows, and the rows with holes or limits as they are.

    `n_distinct` counts distinct complete rows, up to the number past which it no longer matters.
    """

    complete: Moments
    holed: Dataset
    n_distinct: int

    @classmethod
    def of(cls, rows: Dataset) -> Summary:
        holed = Dataset(rows.values[:0].copy(), rows.codes[:0].copy(), rows.n_classes)  # Views would pin all rows.
        if not rows.is_complete and (has_hole := np.isnan(rows.values).any(axis=1)).any():
            rows, holed = rows.take(~has_hole), rows.take(has_hole & (rows.frequencies > 0))
        return cls(rows.moments(), holed, _count_distinct(rows.values, rows.values.shape[1] + rows.n_classes))

    @classmethod
    def without_rows(cls, moments: Moments, n_distinct: int | None = None) -> Summary:
        """Where only the moments are known. By default the rows are taken to be distinct."""
        no_rows = Dataset(np.empty((0, moments.n_features)), np.empty(0, dtype=int), moments.n_classes)
        return cls(moments, no_rows, int(moments.counts.sum()) if n_distinct is None else n_distinct)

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


def capped_sample(rows: Dataset) -> Dataset:
    """As many complete rows of each class as it takes to learn the priors; past that, priors hardly matter.

    Rows are taken evenly along their distance from the mean, so the choice depends neither on
    the order of rows and columns nor on units.
    """
    counts, per_class = rows.counts, max(1500 // rows.n_classes, min(100, 3000 // rows.n_classes), 10)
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
