"""Posterior draws of a row's class probabilities, for intervals and agreement.

Given the new row, the posterior is a mixture: with each class's predictive probability, the posterior that
counts the row in that class. A replicate picks a class and a draw, then simulates just the distances and
determinants that the row's densities need. That is exact for Gaussian rows, needs no importance weights,
and costs the same for any number of features.
"""

from functools import cache

import numpy as np
from scipy.special import chdtri, digamma, ndtri, zeta

from bayesdecide.arrays import Array, diagonal, softmax
from bayesdecide.predictive.averaging import tempering_power
from bayesdecide.predictive.draws import Draws, Measures
from bayesdecide.predictive.precisions import Points
from bayesdecide.predictive.student import combined_dof, deviance

# Resampling is tempered to keep this share of the draws effective, which widens the intervals of odd rows.
EFFECTIVE_SHARE = 0.15
# Past this many, the terms of a log determinant are alike enough for their sum to be normal.
EXACT_TERMS = 3
# From here on, the cube of a normal is a chi-square to within a few percent, out to its hundredths.
EXACT_BELOW_DOF = 6
MOST_REPLICATES, SOBOL_BITS = 2**13, 30


def _single(values: Array) -> Array:
    return values.astype(np.float32)


@cache
def _sobol_points(n_dimensions: int) -> Array:
    from scipy.stats.qmc import Sobol

    return (Sobol(n_dimensions, scramble=False).random(MOST_REPLICATES) * 2**SOBOL_BITS).astype(np.int64).T


def _even_uniforms(n_kinds: int, n_classes: int, size: int, rng: np.random.Generator) -> Array:
    """Shifted Sobol points as (kind, class, replicate, 1). Their order, which picks the class, is a dimension too."""
    points = _sobol_points(n_kinds * n_classes + 1)[:, :size]
    points = points ^ rng.integers(2**SOBOL_BITS, size=(len(points), 1))
    return ((points[1:, points[0].argsort()] + 0.5) / 2**SOBOL_BITS).reshape(n_kinds, n_classes, size, 1)


def _chi_squares(dof: Array | int, uniforms: Array) -> Array:
    """Quantiles: exact for few degrees of freedom, and else by Wilson and Hilferty's cube, which is far quicker."""
    if np.min(dof) < EXACT_BELOW_DOF:
        return chdtri(np.maximum(dof, 1e-9), 1 - uniforms)
    spread = 2 / (9 * np.asarray(dof))
    return dof * np.maximum(1 - spread + np.sqrt(spread) * ndtri(uniforms), 0.01) ** 3


def _log_det_draws(dof: Array, p: int, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Sums of the logs of chi-squares on dof + 1 to dof + p - 2, each over dof."""
    dofs = dof[..., None] + np.arange(1, max(p - 1, 1))
    exact, rest = dofs[..., :EXACT_TERMS], dofs[..., EXACT_TERMS:] / 2
    logs = np.log(rng.chisquare(exact, (*shape, exact.shape[-1])) / dof[..., None]).sum(axis=-1)
    mean, variance = (digamma(rest) - np.log(dof[..., None] / 2)).sum(axis=-1), zeta(2, rest).sum(axis=-1)
    return logs + mean + np.sqrt(variance) * rng.standard_normal(shape)


class Replicator:
    """Fixed random numbers for one setting.

    Working arrays are (class, replicate, row), in single precision, which is ample for quantiles. Where a
    number depends on whether the class has the row, it is held as a pair: without, and the change with it.
    """

    def __init__(self, draws: Draws, size: int, p: int, rng: np.random.Generator) -> None:
        self.draws, self.size, self.offset = draws, size, rng.random()
        shape = (len(draws.locations), size, 1)
        along, self.for_shares, turn, centre, stretch, across = _even_uniforms(6, *shape[:2], rng)
        self.along, self.turn, self.centre = _single(ndtri([along, turn, centre]))
        self.across = _single(
            _chi_squares(p - 1, across) if p > EXACT_BELOW_DOF else 2 * rng.standard_gamma((p - 1) / 2, shape)
        )
        self.seed, self.share_draws = rng.integers(2**63), dict[bytes, tuple[Array, Array]]()
        if np.isfinite(draws.dof).all():
            # Bartlett's chi-squares over the degrees of freedom. The row adds one to each, which in effect
            # swaps the first for one after the last.
            dof = draws.dof[:, None, None]
            last, after = (_chi_squares(dof + extra, stretch) / dof for extra in (p - 1, p))
            self.stretch = _single(last), _single(after - last)
            if not draws.is_shared:
                first = rng.chisquare(dof, shape) / dof if p > 1 else last
                log_det = np.log(first * last if p > 1 else last) + _log_det_draws(dof, p, shape, rng)
                # With the row, `last` is one of the others, so it must not move with `after`.
                change = after * rng.chisquare(dof + p - 1, shape) / dof / (first * last) if p > 1 else after / last
                self.log_det = _single(log_det - log_det.mean()), _single(np.log(change))

    def __call__(
        self,
        points: Points,
        measures: Measures,
        proba: Array,
        log_prevalence: Array,
        counts: Array | None,
        corrections: Array | None,
    ) -> Array:
        """Class probabilities as (class, row, replicate). `corrections` (class, row) add to the log densities."""
        draws, (n_classes, n_draws, _) = self.draws, measures.distances.shape
        distances = _single(np.minimum(measures.distances, 1e30))
        log_dets = _single(measures.log_dets - measures.log_dets.mean(axis=(0, 1)))
        picked, chosen = self._resample(measures, proba)
        has_row = _single(picked == np.arange(n_classes, dtype=picked.dtype)[:, None, None])
        if n_draws > 1:
            distances, log_dets = (_of_draws(each, chosen) for each in (distances, log_dets))
        variance = _single(np.maximum(draws.mean_variance - draws.centre_variance, 0)[:, None, None])
        has_common = np.isfinite(draws.dof).all() and draws.is_shared
        products = draws.location_products(points) if has_common or np.any(draws.centre_variance) else np.empty(0)
        if has_common:
            distances = self._with_common_covariance(distances, picked, products)
        elif np.isfinite(draws.dof).all():
            widening = 1 + has_row * (distances / (_single(draws.dof)[:, None, None] * (1 + variance)))
            log_dets = log_dets + _given(has_row, *self.log_det) - np.log(widening)
            distances = distances * _given(has_row, *self.stretch) / widening
        if variance.any():
            # The row draws its own class's mean towards itself, and narrows it.
            kept = 1 - has_row * (variance / (1 + variance))
            distances = kept * (
                (np.sqrt(kept * distances) + np.sqrt(variance) * self.along) ** 2 + variance * self.across
            )
        if np.any(draws.centre_variance):
            distances = np.abs(distances + self._centre_effect(products))
        tail_dof = combined_dof(draws.tail_dof[chosen] if len(draws.tail_dof) > 1 else draws.tail_dof)
        scores = (log_dets - deviance(distances, tail_dof, measures.p)) / 2
        if corrections is not None:
            scores = scores + _single(corrections[:, None])
        return softmax(scores + self._log_prevalences(has_row, log_prevalence, counts), axis=0).mT

    def _resample(self, measures: Measures, proba: Array) -> tuple[Array, Array]:
        """Each replicate's class and draw, as (replicate, row), by systematic resampling."""
        _, n_draws, n_rows = measures.distances.shape
        shares = _single(proba[:, None] * self.size)
        if n_draws == 1:
            places, picked = np.arange(self.size, dtype=np.float32)[:, None], np.zeros((self.size, n_rows), np.int16)
            for end in np.floor(shares[:-1].cumsum(axis=0) + np.float32(self.offset)):
                picked += places >= end
            return picked, np.zeros((1, 1), dtype=int)
        # Sums are in double precision, or a row's draws would depend on the rounding that its batch brings.
        peaks = measures.log_peaks - measures.log_peaks.mean(axis=1, keepdims=True)
        deviances = self.draws.deviances(measures.distances, measures.p) - 2 * peaks
        centre = deviances.mean(axis=1, keepdims=True)
        deviances -= centre
        weights = np.exp(_single(deviances * (-tempering_power(deviances, centre, EFFECTIVE_SHARE) / 2)))
        shares = weights * _single(shares / weights.sum(axis=1, keepdims=True, dtype=float))
        # A replicate's cell is the number of cells whose share of the replicates ends before it.
        ends = _running_sum(shares.reshape(-1, n_rows)[:-1]) + np.float32(self.offset)
        places = np.fmin(ends, self.size).astype(np.intp) * n_rows + np.arange(n_rows)
        ending = np.bincount(places.ravel(), minlength=(self.size + 1) * n_rows).reshape(-1, n_rows)
        cells = _running_sum(ending[:-1].astype(np.int32))
        picked = cells // n_draws
        return picked, cells - picked * n_draws

    def _centre_effect(self, products: Array) -> Array:
        """What an error in the centre that all classes share adds to their distances.

        It moves every class alike, so only its part along the gaps between them changes the odds.
        """
        floor = 1e-9 * (1 + products.trace(axis1=1, axis2=2))[:, None, None] * np.eye(products.shape[1])
        size = 2 * np.sqrt(np.mean(self.draws.centre_variance / (1 + self.draws.mean_variance)))
        return self.centre[..., 0].T @ _single(size * np.linalg.cholesky(products + floor)).transpose(1, 2, 0)

    def _with_common_covariance(self, distances: Array, picked: Array, products: Array) -> Array:
        """Distances under one uncertain covariance: each offset is split along the picked class's and across it."""
        draws, lengths = self.draws, diagonal(products)
        gaps = np.abs(lengths[:, :, None] + lengths[:, None] - 2 * products).T  # Squared, between the locations.
        own = np.maximum(_of_draws(distances.swapaxes(0, 1), picked)[0], 1e-12)
        slope = (own + distances - _of_draws(_single(gaps), picked)) / (2 * own)
        across = np.maximum(distances - slope**2 * own, 0)
        widening = 1 + own / _single(draws.dof * (1 + draws.mean_variance)).take(picked)
        along = np.sqrt(own * (self.stretch[0][0] + self.stretch[1][0]) / widening)
        return (slope * along + np.sqrt(across / float(draws.dof[0])) * self.turn) ** 2 + across * self.stretch[0]

    def _log_prevalences(self, has_row: Array, log_prevalence: Array, counts: Array | None) -> Array:
        if counts is None:
            return _single(log_prevalence[:, None, None])
        if (key := counts.tobytes()) not in self.share_draws:
            rng, shape = np.random.default_rng(self.seed), (len(counts), self.size, 1)
            shares = (
                _chi_squares(2 * counts[:, None, None], self.for_shares) / 2 + 1e-30
            )  # A Dirichlet draw, unnormalised.
            self.share_draws[key] = _single(np.log(shares)), _single(np.log1p(rng.standard_exponential(shape) / shares))
        return _given(has_row, *self.share_draws[key])


def _of_draws(values: Array, chosen: Array) -> Array:
    """From (class, draw, row or 1) to (class, replicate, row), by each replicate's draw."""
    n_rows = values.shape[2]
    places = chosen if n_rows == 1 else chosen.astype(np.intp) * n_rows + np.arange(n_rows)
    return values.reshape(len(values), -1).take(places, axis=1)


def _given(has_row: Array, without: Array, change: Array) -> Array:
    return without + has_row * change


def _running_sum(rows: Array) -> Array:
    """Down the first axis, in place: several times faster than `cumsum` there."""
    for i in range(1, len(rows)):
        rows[i] += rows[i - 1]
    return rows
