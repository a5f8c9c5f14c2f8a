"""Replicates. A row is its class's mean, plus its subject's effect, plus noise.

A model learns from the mean of each subject's rows, so that they count as no more than they tell. The scatter of
the rows about those means is kept apart, and added back as far as a new case has fewer rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments, rowless
from bayesdecide.preparation.transform import PowerTransform, transformed_rows


@dataclass(frozen=True)
class Units:
    """What counts as independent: rows, or the means of a subject's rows in one class.

    Attributes
    ----------
    members, unit_of : None where each unit is one row
        The rows, each weighted by its share of its unit, and that unit's position.
    """

    means: Dataset
    members: Dataset | None = None
    unit_of: Array | None = None

    @classmethod
    def of(cls, rows: Dataset, subjects: Array) -> Units:
        """A row whose subject is -1 stands alone, with its own weight."""
        alone = subjects < 0
        keys = np.where(alone, -1 - np.arange(len(rows)), subjects * rows.n_classes + rows.codes)
        _, firsts, unit_of = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(unit_of, rows.frequencies)
        weights = np.where(alone[firsts], totals, np.minimum(totals, 1))
        means = Dataset.of(rows.means_of(unit_of, rows.frequencies)[0], rows.codes[firsts], rows.n_classes, weights)
        return cls(means, replace(rows, weights=rows.frequencies / totals[unit_of]), unit_of)

    def with_rows(self, change: Callable[[Dataset], Dataset]) -> Units:
        return Units(change(self.means), self.members and change(self.members), self.unit_of)

    def within(self, transform: PowerTransform | None) -> Moments | None:
        """The moments of the rows' offsets from their units, if there are any.

        The counts say how much of a row's noise the units' means lack: 2/3 for each mean of three rows.
        """
        if self.members is None or self.unit_of is None:
            return None
        members, means = (transformed_rows(rows, transform).values for rows in (self.members, self.means))
        offsets, shares = np.nan_to_num(members - means[self.unit_of]), self.members.frequencies
        if not offsets.any():
            return None
        weights, codes, size = shares * self.means.frequencies[self.unit_of], self.members.codes, self.means.n_classes
        moments = Moments.from_rows(offsets, codes, size, weights)
        return replace(moments, counts=np.bincount(codes, weights * (1 - shares), size))


def usual_rows(between: Moments, within: Moments) -> int:
    """The rows of a training subject: their harmonic mean, rounded up."""
    return int(np.ceil(1 / (1 - within.counts.sum() / between.counts.sum()) - 1e-9))


def with_noise(between: Moments, within: Moments, n_rows: float) -> Moments:
    """The moments that subjects would have with `n_rows` each. More rows than in training count as that many."""
    lacking = within.counts.sum() / between.counts.sum()
    share = max(1 - (1 - 1 / n_rows) / lacking, 0)
    pairs = zip(between.factors, within.factors, strict=True)
    factors = tuple(rowless(np.vstack([own, np.sqrt(share) * noise])) for own, noise in pairs)
    # Under a transform, the mean of rows is not the transform of their mean.
    return Moments(between.counts, between.means + share * within.means, factors)
