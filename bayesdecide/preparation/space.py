"""The standardised coordinates in which the Bayesian models work."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.moments import Moments, compact
from bayesdecide.preparation.transform import PowerTransform
from bayesdecide.preparation.units import with_noise

# Past this many features, a table with fewer rows than features is handled in the span of its rows.
WIDE_FEATURES = 200

# The spread of an even flag, and of an even level of a category, beside a measurement's 1. A category spreads its
# evidence over several columns, and must not count that many times.
FLAG_SPREAD, LEVEL_SPREAD = 0.9, 0.65
# Where classes have their own covariances, an indicator's variance gains this share of its squared step: half
# that of an even flag.
INDICATOR_NOISE = 1 / 8
# The cautious scale is halfway to the within-class one when the rows outnumber the features by this many.
CAUTION_ROWS = 20


class Indicators(NamedTuple):
    """Each feature's step between its two values, 0 if it has more, and the spread that it is given when even."""

    steps: Array
    spreads: Array


def standard_scale(moments: Moments, indicators: Indicators | None = None, cautious: bool = False) -> Array:
    """Each feature's spread within classes, steadied by one row at its total spread.

    That leaks each row's label into its own leave-one-out score, so the cautious scale starts from the total
    spread. A rare indicator gets a scale larger than its spread, so that a prior weighs more on it.
    """
    n, p = moments.counts.sum(), moments.n_features
    squares = moments.squares().sum(axis=0)
    total = (squares + (moments.between_factor() ** 2).sum(axis=0)) / n
    total = np.where(total > 0, total, 1)
    within = (squares + total) / (max(n - moments.n_classes, 0) + 1)
    variance = total * (within / total) ** (n / (n + p + CAUTION_ROWS) if cautious else 1)
    if indicators is not None:
        inverse_evenness = indicators.steps / (2 * np.sqrt(total))
        variance *= np.where(indicators.steps > 0, inverse_evenness / indicators.spreads**2, 1)
    return np.sqrt(variance)


@dataclass(frozen=True, eq=False)
class Space:
    """Rows after the optional transform, centred and scaled.

    `source` holds the training moments after the transform. A wide table is also rotated: its
    coordinates span the training rows and any `directions`, and one more holds the length of what lies outside.
    `noise` is a least spread of each feature in a class's own covariance.
    """

    source: Moments
    centre: Array
    scale: Array
    transform: PowerTransform | None = None
    # With replicates: the moments between and within subjects, from which `source` is made for single rows.
    replicates: tuple[Moments, Moments] | None = None
    noise: Array | None = None
    directions: tuple[Array, ...] = ()

    @classmethod
    def of(
        cls,
        source: Moments,
        transform: PowerTransform | None = None,
        scale: Array | None = None,
        indicators: Indicators | None = None,
        cautious: bool = False,
    ) -> Space:
        scale = standard_scale(source, indicators, cautious) if scale is None else scale
        noise = None if indicators is None else indicators.steps * np.sqrt(INDICATOR_NOISE)
        return cls(source, source.grand_mean, scale, transform, noise=noise)

    @property
    def n_features(self) -> int:
        return len(self.scale)

    @property
    def is_wide(self) -> bool:
        return self.n_features > max(WIDE_FEATURES, sum(len(factor) + 2 for factor in self.source.factors))

    @cached_property
    def standard_moments(self) -> Moments:
        return self.source.rescaled(self.centre, self.scale)

    @cached_property
    def sums_of_squares(self) -> tuple[Array, Array]:
        """Of each standardised feature: within classes, and in all."""
        within = self.standard_moments.squares().sum(axis=0)
        return within, within + (self.standard_moments.between_factor() ** 2).sum(axis=0)

    @cached_property
    def basis(self) -> Array:
        standard = self.standard_moments
        return np.linalg.qr(np.concatenate([*standard.factors, standard.means, *self.directions]).T).Q

    @cached_property
    def moments(self) -> Moments:
        """The training moments in these coordinates."""
        standard = self.standard_moments
        if not self.is_wide:
            return standard
        means, *factors = (np.pad(part @ self.basis, [(0, 0), (0, 1)]) for part in (standard.means, *standard.factors))
        return Moments(standard.counts, means, tuple(factors))

    @cached_property
    def within_factor(self) -> Array:
        """A square root of the pooled scatter in these coordinates."""
        return compact(np.concatenate(self.moments.factors))

    def standardise(self, values: Array) -> Array:
        return ((values if self.transform is None else self.transform.apply(values)) - self.centre) / self.scale

    def standardise_observed(self, values: Array, observed: Array | None) -> Array:
        """Holes are put at 0, or dropped if this space has only the observed features."""
        if observed is None:
            return self.standardise(values)
        if self.n_features < values.shape[1]:
            return self.standardise(values[:, observed])
        return np.where(observed, self.standardise(values), 0)

    def project(self, values: Array) -> Array:
        """The coordinates of rows."""
        return self.rotate(self.standardise(values))

    def restore(self, coordinates: Array) -> Array:
        """The inverse of `standardise`."""
        values = self.centre + self.scale * coordinates
        return values if self.transform is None else self.transform.invert(values)

    @property
    def unit_noise(self) -> float:
        """The variance of a training subject's mean as a share of a single row's. The class means rest on the first."""
        if self.replicates is None:
            return 1.0
        return float(np.mean(self._scatter_share(self.replicates[0])))

    def for_subjects(self, n_rows: int) -> Space:
        """For cases that are each the mean of this many rows."""
        if self.replicates is None:
            return self
        source = with_noise(*self.replicates, n_rows)
        return replace(self, source=source, scale=self.scale * np.sqrt(self._scatter_share(source)), replicates=None)

    def _scatter_share(self, other: Moments) -> Array:
        """Each feature's scatter in `other` over that in `source`. A floor keeps it finite where neither varies."""
        theirs, ours = (each.squares().sum(axis=0) + 1e-3 * self.scale**2 for each in (other, self.source))
        return theirs / ours

    def select(self, columns: Array) -> Space:
        transform = None if self.transform is None else self.transform.select(columns)
        return Space(self.source.select(columns), self.centre[columns], self.scale[columns], transform)

    def rotate(self, standard: Array) -> Array:
        """The coordinates of standardised rows."""
        if not self.is_wide:
            return standard
        inside = standard @ self.basis
        outside = np.einsum("ij,ij->i", standard, standard) - np.einsum("ij,ij->i", inside, inside)
        return np.column_stack([inside, np.sqrt(np.maximum(outside, 0))])
