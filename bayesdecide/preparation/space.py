"""The standardised coordinates in which the Bayesian models work."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.moments import Moments
from bayesdecide.preparation.transform import PowerTransform, blended_variance
from bayesdecide.preparation.units import with_noise

# Past this many features, a table with fewer rows than features is handled in the span of its rows.
WIDE_FEATURES = 200


def standard_scale(moments: Moments) -> Array:
    """A scale per feature on which the mean within-class variance is about 1."""
    n = moments.counts.sum()
    squares = moments.squares().sum(axis=0)
    within = squares / max(n - moments.n_classes, 1)
    total = (squares + (moments.between_factor() ** 2).sum(axis=0)) / n
    total = np.where(total > 0, total, 1)
    variance = blended_variance(within, total, n, moments.n_features)
    return np.sqrt(variance * np.mean((within + 1e-3 * total) / variance))


@dataclass(frozen=True, eq=False)
class Space:
    """Rows after the optional transform, centred and scaled.

    `source` holds the training moments after the transform. A wide table is also rotated: its
    coordinates span the training rows, and one more holds the length of what lies outside that span.
    """

    source: Moments
    centre: Array
    scale: Array
    transform: PowerTransform | None = None
    # With replicates: the moments between and within subjects, from which `source` is made for single rows.
    replicates: tuple[Moments, Moments] | None = None

    @classmethod
    def of(cls, source: Moments, transform: PowerTransform | None = None, scale: Array | None = None) -> Space:
        return cls(source, source.grand_mean, standard_scale(source) if scale is None else scale, transform)

    @property
    def n_features(self) -> int:
        return len(self.scale)

    @property
    def is_wide(self) -> bool:
        return self.n_features > max(WIDE_FEATURES, sum(len(factor) + 2 for factor in self.source.factors))

    @cached_property
    def _basis(self) -> Array:
        standard = self.source.rescaled(self.centre, self.scale)
        return np.linalg.qr(np.concatenate([*standard.factors, standard.means]).T).Q

    @cached_property
    def moments(self) -> Moments:
        """The training moments in these coordinates."""
        standard = self.source.rescaled(self.centre, self.scale)
        if not self.is_wide:
            return standard
        means, *factors = (np.pad(part @ self._basis, [(0, 0), (0, 1)]) for part in (standard.means, *standard.factors))
        return Moments(standard.counts, means, tuple(factors))

    def standardise(self, values: Array) -> Array:
        return ((values if self.transform is None else self.transform.apply(values)) - self.centre) / self.scale

    def project(self, values: Array) -> Array:
        """The coordinates of rows."""
        standard = self.standardise(values)
        return self._rotate(standard) if self.is_wide else standard

    def restore(self, coordinates: Array) -> Array:
        """The inverse of `standardise`."""
        values = self.centre + self.scale * coordinates
        return values if self.transform is None else self.transform.invert(values)

    def for_subjects(self, n_rows: int) -> Space:
        """For cases that are each the mean of this many rows."""
        if self.replicates is None:
            return self
        source = with_noise(*self.replicates, n_rows)
        before, after = (each.squares().sum(axis=0) + 1e-3 * self.scale**2 for each in (self.source, source))
        return replace(self, source=source, scale=self.scale * np.sqrt(after / before), replicates=None)

    def select(self, columns: Array) -> Space:
        transform = None if self.transform is None else self.transform.select(columns)
        return Space(self.source.select(columns), self.centre[columns], self.scale[columns], transform)

    def _rotate(self, standard: Array) -> Array:
        inside = standard @ self._basis
        outside = np.einsum("ij,ij->i", standard, standard) - np.einsum("ij,ij->i", inside, inside)
        return np.column_stack([inside, np.sqrt(np.maximum(outside, 0))])
