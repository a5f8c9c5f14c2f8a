"""The posterior of the class means given the covariance: with a gap on every feature, or on a few."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from bayesdecide.arrays import Array
from bayesdecide.data.moments import Moments
from bayesdecide.inference.left_out import Departures
from bayesdecide.inference.priors import Prior, Setting
from bayesdecide.preparation.space import Space


@dataclass(frozen=True)
class MeanPosterior:
    """Locations (class, dimension), and their covariance (class, class) in multiples of the rows' covariance.

    The prior is worth `weight` rows at a centre. A centre that is not given has a flat prior, so the
    means shrink towards each other, and leaving out a row moves the centre too.
    """

    locations: Array
    covariance: Array
    centre_variance: Array

    @classmethod
    def of(cls, moments: Moments, weight: float, centres: Array | None) -> MeanPosterior:
        totals = moments.counts[:, None] * moments.means
        precision = np.diag(moments.counts + weight)
        if centres is None:
            precision -= weight / moments.n_classes
        else:
            totals = totals + weight * centres
        covariance = np.linalg.inv(precision)
        return cls(
            covariance @ totals,
            covariance,
            np.maximum(covariance.diagonal() - 1 / (moments.counts + weight), 0),
        )

    @property
    def variance(self) -> Array:
        return self.covariance.diagonal()

    def left_out(self, departures: Departures, k: int) -> tuple[Array, Array]:
        """Each row's offset from the location of class `k` without it, and that mean's variance."""
        codes, values, removed = departures.rows.codes, departures.rows.values, departures.removed
        link = self.covariance[k, codes]
        pull = removed * link / np.maximum(1 - removed * self.variance[codes], 1e-12)
        offsets = values - self.locations[codes]
        offsets *= pull[:, None]
        offsets += values
        offsets -= self.locations[k]
        return offsets, self.variance[k] + pull * link


class SparseMeans:
    """Each feature has a gap with the prior probability `share`, and is judged by itself (spike and slab).

    Where it has one, the prior is worth `weight` rows at the centre of the classes.
    """

    def __init__(self, space: Space, weight: float, share: float) -> None:
        self.space, self.weight, self.share = space, weight, share
        moments = self._moments = space.standard_moments
        self._n, self._centre = moments.counts.sum(), moments.means.mean(axis=0)
        self._within, self._total = space.sums_of_squares
        self._left_out: tuple[Departures, Array, Array] | None = None
        self.usefulness = self._usefulness(self._within, self._total, self._n)
        kept = self._kept(self._n) * self.usefulness
        self.standard_locations = self._centre + kept * (moments.means - self._centre)

    @property
    def locations(self) -> Array:
        """In a wide space, they must be among its `directions`."""
        locations = self.space.rotate(self.standard_locations)
        if self.space.is_wide:
            locations[:, -1] = 0  # What lies outside is the root of a rounding error.
        return locations

    @property
    def variance(self) -> Array:
        """That of the average feature, since a Student-t has one for all."""
        return np.full(self._moments.n_classes, self._variance(self._n))

    @property
    def centre_variance(self) -> Array:
        return np.full(self._moments.n_classes, 1 / self._n)

    def draws(self, noise: Array, rng: np.random.Generator) -> Array:
        """Means (draw, class, feature), from `noise` of that shape with the covariance of the rows."""
        moments, kept = self._moments, self._kept(self._n)
        errors = noise / np.sqrt(moments.counts + self.weight)[:, None]
        gaps = kept * (moments.means - self._centre) + errors - errors.mean(axis=1, keepdims=True)
        is_useful = rng.random((len(noise), 1, moments.n_features)) < self.usefulness
        centres = self._centre + noise.sum(axis=1, keepdims=True) / np.sqrt(self._n * moments.n_classes)
        return centres + np.where(is_useful, gaps, 0)

    def left_out(self, departures: Departures, k: int) -> tuple[Array, Array]:
        """As `MeanPosterior.left_out`. The features are judged again without each row."""
        moments, rows = self._moments, departures.standard
        n, removed = self._n - departures.removed[:, None], departures.removed[:, None]
        if self._left_out is None or self._left_out[0] is not departures:
            residuals = rows.values - moments.means[rows.codes]
            shifts = departures.mean_shifts[:, None] * residuals
            within = self._within - removed * residuals * (residuals + shifts)
            total = self._total - removed * self._n / n * (rows.values - moments.grand_mean) ** 2
            within, total = np.maximum(within, 0), np.maximum(total, 0)  # A row may differ from its imputed form.
            self._left_out = departures, shifts, self._kept(n) * self._usefulness(within, total, n)
        _, shifts, kept = self._left_out
        centres = self._centre - shifts / moments.n_classes
        gaps = moments.means[k] - centres
        gaps[rows.codes == k] -= shifts[rows.codes == k]
        return self.space.rotate(rows.values - centres - kept * gaps), self._variance(n[:, 0])

    def _kept(self, n: Array) -> Array:
        """The share of a useful feature's observed gap that the prior leaves."""
        return n / (n + self.weight * self._moments.n_classes)

    def _variance(self, n: Array) -> Array:
        return (1 + self.share * self._kept(n) * (self._moments.n_classes - 1)) / n

    def _usefulness(self, within: Array, total: Array, n: Array) -> Array:
        """Each feature's probability of a gap."""
        return expit(logit(self.share) + _log_bayes_factors(within, total, n, self._moments.n_classes, self._kept(n)))


def gap_evidence(space: Space, weight: float, share: float) -> float:
    """The log Bayes factor of a prior on the gaps against no gap, as if the features were independent."""
    n, n_classes = space.source.counts.sum(), space.source.n_classes
    factors = _log_bayes_factors(*space.sums_of_squares, n, n_classes, n / (n + weight * n_classes))
    return float(np.sum(factors if share == 1 else np.logaddexp(np.log1p(-share), np.log(share) + factors)))


def _log_bayes_factors(within: Array, total: Array, n: Array, n_classes: int, kept: Array) -> Array:
    """Zellner's, for each standardised feature by itself. One row without a gap steadies it."""
    explained = np.maximum(total - within, 0) / (total + np.maximum(total / n, 1))
    return ((n_classes - 1) * np.log1p(-kept) - n * np.log1p(-kept * explained)) / 2


type Means = MeanPosterior | SparseMeans


def means_under(setting: Setting, prior: Prior, space: Space) -> Means:
    if setting.useful_share < 1:
        return SparseMeans(space, setting.mean_weight, setting.useful_share)
    return MeanPosterior.of(space.moments, setting.mean_weight, prior.centres(space))
