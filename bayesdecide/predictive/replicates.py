"""Posterior draws of a row's class probabilities, for intervals and agreement.

Given the new row, the posterior is a mixture: with each class's predictive probability, the posterior that
counts the row in that class. A replicate picks a class and a draw, then simulates just the distances and
determinants that the row's densities need. That is exact for Gaussian rows, needs no importance weights,
and costs the same for any number of features. Settings of one `family` are replicated together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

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
MOST_REPLICATES, SOBOL_BITS = 2**12, 30
LONG_ROW = 128


def _single(values: Array) -> Array:
    return values.astype(np.float32)


@cache
def _sobol_points(n_dimensions: int) -> Array:
    from scipy.stats.qmc import Sobol

    return (Sobol(n_dimensions, scramble=False).random(MOST_REPLICATES) * 2**SOBOL_BITS).astype(np.int64).T


def _even_uniforms(n_kinds: int, n_classes: int, size: int, rng: np.random.Generator) -> Array:
    """Shifted Sobol points as (kind, class, 1, replicate). Their order, which picks the class, is a dimension too."""
    points = _sobol_points(n_kinds * n_classes + 1)[:, :size]
    points = points ^ rng.integers(2**SOBOL_BITS, size=(len(points), 1))
    return ((points[1:, points[0].argsort()] + 0.5) / 2**SOBOL_BITS).reshape(n_kinds, n_classes, 1, size)


def _chi_squares(dof: Array | int, uniforms: Array) -> Array:
    """Quantiles: exact for few degrees of freedom, and else by Wilson and Hilferty's cube, which is far quicker."""
    dof = np.broadcast_to(np.maximum(dof, 1e-9), uniforms.shape)
    spread, is_few = 2 / (9 * dof), dof < EXACT_BELOW_DOF
    quantiles = dof * np.maximum(1 - spread + np.sqrt(spread) * ndtri(uniforms), 0.01) ** 3
    quantiles[is_few] = chdtri(dof[is_few], 1 - uniforms[is_few])
    return quantiles


def _log_det_draws(dof: Array, settings: Array, p: int, rng: np.random.Generator) -> Array:
    """Sums of the logs of chi-squares on dof + 1 to dof + p - 2, each over dof. `dof` is (class, 1, setting)."""
    dofs = dof[..., None] + np.arange(1, max(p - 1, 1))
    exact, rest = dofs[:, :, settings, :EXACT_TERMS], dofs[..., EXACT_TERMS:] / 2
    logs = np.log(rng.chisquare(exact) / dof[:, :, settings, None]).sum(axis=-1)
    mean, variance = (digamma(rest) - np.log(dof[..., None] / 2)).sum(axis=-1), zeta(2, rest).sum(axis=-1)
    return logs + mean[..., settings] + np.sqrt(variance[..., settings]) * rng.standard_normal(logs.shape)


def family(draws: Draws) -> str:
    """What is left uncertain of the covariances, given a draw."""
    if not np.isfinite(draws.dof).all():
        return "nothing"
    return "a common one" if draws.is_shared else "each class's own"


@dataclass(frozen=True)
class Seen:
    """What one setting makes of some rows. `corrections` (class, row) add to their log densities."""

    draws: Draws
    points: Points
    measures: Measures
    log_proba: Array
    corrections: Array | None

    @cached_property
    def products(self) -> Array:
        return self.draws.location_products(self.points)


class Replicator:
    """Fixed random numbers for settings of one family, which get `sizes` replicates, one setting after another.

    Working arrays are (class, row, replicate), in single precision, which is ample for quantiles. Where a
    number depends on whether the class has the row, it is held as a pair: without, and the change with it.
    """

    def __init__(self, draws: Sequence[Draws], sizes: Array, p: int, rng: np.random.Generator) -> None:
        self.family, self.sizes, self.offsets = family(draws[0]), sizes, rng.random(len(sizes))
        self.settings, self.starts = np.repeat(np.arange(len(sizes)), sizes), sizes.cumsum() - sizes
        places = np.arange(len(self.settings)) + (self.offsets - self.starts).repeat(sizes)
        self.places = _single(places / sizes.repeat(sizes))  # Evenly spread from 0 to 1 within each setting.
        shape = (len(draws[0].locations), 1, len(self.settings))
        along, self.for_shares, turn, centre, stretch, across = _even_uniforms(6, shape[0], shape[2], rng)
        self.along, self.turn, self.centre = _single(ndtri([along, turn, centre]))
        self.across = _single(
            _chi_squares(p - 1, across) if p > EXACT_BELOW_DOF else 2 * rng.standard_gamma((p - 1) / 2, shape)
        )
        self.seed, self.share_draws = rng.integers(2**63), dict[bytes, tuple[Array, Array]]()
        by_setting = [(each.dof, each.mean_variance, each.centre_variance + np.zeros(shape[0])) for each in draws]
        dofs, mean_variance, centre_variance = np.transpose(by_setting, (1, 2, 0))[:, :, None]
        self.variance = _single(np.maximum(mean_variance - centre_variance, 0)).repeat(sizes, axis=2)
        self.centre_spread = 2 * np.sqrt(np.mean(centre_variance / (1 + mean_variance), axis=0))[0]
        if self.family == "nothing":
            return
        # Bartlett's chi-squares over the degrees of freedom. The row adds one to each, which in effect
        # swaps the first for one after the last.
        dof = dofs.repeat(sizes, axis=2)
        self.dof, self.widths = _single(dof), _single(dofs * (1 + mean_variance)).repeat(sizes, axis=2)
        last, after = (_chi_squares(dof + extra, stretch) / dof for extra in (p - 1, p))
        self.stretch = _single(last), _single(after - last)
        if self.family == "each class's own":
            first = rng.chisquare(dof) / dof if p > 1 else last
            log_det = np.log(first * last if p > 1 else last) + _log_det_draws(dofs, self.settings, p, rng)
            # With the row, `last` is one of the others, so it must not move with `after`.
            change = after * rng.chisquare(dof + p - 1) / dof / (first * last) if p > 1 else after / last
            self.log_det = _single(log_det), _single(np.log(change))

    def __call__(self, seen: Sequence[Seen], rows: Array | slice, log_prevalence: Array, counts: Array | None) -> Array:
        """Class probabilities of some of the rows that were seen, as (class, row, replicate)."""
        picked, distances, log_dets, tail_dof = self._resampled(seen, rows)
        has_row = _single(picked == np.arange(len(distances), dtype=picked.dtype)[:, None, None])
        if self.family == "a common one" or self.centre_spread.any():
            products = np.array([_of_rows(each.products.T, rows).T for each in seen])
        if self.family == "a common one":
            distances = self._with_common_covariance(distances, has_row, picked, products)
        elif self.family == "each class's own":
            widening = 1 + has_row * (distances / (self.dof * (1 + self.variance)))
            log_dets = log_dets + _given(has_row, *self.log_det) - np.log(widening)
            distances = distances * _given(has_row, *self.stretch) / widening
        if self.variance.any():
            # The row draws its own class's mean towards itself, and narrows it.
            kept = 1 - has_row * (self.variance / (1 + self.variance))
            distances = kept * (
                (np.sqrt(kept * distances) + np.sqrt(self.variance) * self.along) ** 2 + self.variance * self.across
            )
        if self.centre_spread.any():
            distances = np.abs(distances + self._centre_effect(products))
        scores = deviance(distances, tail_dof, seen[0].measures.p)
        scores -= log_dets
        scores *= -0.5
        if corrections := [each.corrections[:, rows] for each in seen if each.corrections is not None]:
            scores += _single(np.stack(corrections, axis=2)).repeat(self.sizes, axis=2)
        scores += self._log_prevalences(has_row, log_prevalence, counts)
        return softmax(scores, axis=0)

    def _resampled(self, seen: Sequence[Seen], rows: Array | slice) -> tuple[Array, Array, Array, Array]:
        """Each replicate's class (row, replicate), and the distances, log determinants and tails of its draw."""
        distances = _single(np.minimum(np.hstack([each.measures.distances[..., rows] for each in seen]), 1e30))
        log_dets = np.hstack([_relative_log_dets(each.measures, rows) for each in seen])
        proba = np.exp(np.stack([each.log_proba[:, rows] for each in seen], axis=2))
        tail_dof = combined_dof(np.concatenate([each.draws.tail_dof for each in seen]))
        if distances.shape[1] == len(seen):  # In closed form, a setting has no draws to choose from.
            picked = np.zeros((proba.shape[1], len(self.settings)), np.int16)
            for end in _single(proba[:-1].cumsum(axis=0)):
                picked += self.places >= end.repeat(self.sizes, axis=1)
            distances, log_dets = (each.mT.repeat(self.sizes, axis=2) for each in (distances, log_dets))
            return picked, distances, log_dets, tail_dof.repeat(self.sizes)
        found = [_resample(each, rows, proba[..., i], self.sizes[i], self.offsets[i]) for i, each in enumerate(seen)]
        picked, chosen = np.ascontiguousarray(np.concatenate(found, axis=1).mT)
        # Only a model of one setting draws its tails.
        tail_dof = tail_dof.repeat(self.sizes) if len(tail_dof) == len(seen) else tail_dof[chosen]
        n_draws = np.array([each.measures.distances.shape[1] for each in seen])
        chosen += (n_draws.cumsum() - n_draws).repeat(self.sizes)
        return picked, _of_draws(distances, chosen), _of_draws(log_dets, chosen), tail_dof

    def _centre_effect(self, products: Array) -> Array:
        """What an error in the centre that all classes share adds to their distances.

        It moves every class alike, so only its part along the gaps between them changes the odds.
        """
        floor = 1e-9 * (1 + products.trace(axis1=2, axis2=3))[..., None, None] * np.eye(products.shape[2])
        roots = _single(self.centre_spread[:, None, None, None] * np.linalg.cholesky(products + floor))
        effect = np.empty((*roots.shape[1:3], len(self.settings)), np.float32)
        for root, start, size in zip(roots, self.starts, self.sizes, strict=True):
            effect[..., start : start + size] = root @ self.centre[:, 0, start : start + size]
        return effect.swapaxes(0, 1)

    def _with_common_covariance(self, distances: Array, has_row: Array, picked: Array, products: Array) -> Array:
        """Distances under one uncertain covariance: each offset is split along the picked class's and across it."""
        lengths, n_classes = diagonal(products), len(distances)
        gaps = np.abs(lengths[..., None] + lengths[..., None, :] - 2 * products)  # Squared, between the locations.
        gaps = _single(gaps).transpose(3, 0, 2, 1).reshape(n_classes, len(gaps) * n_classes, -1)
        own = np.maximum((has_row * distances).sum(axis=0), 1e-12)
        slope = (own + distances - _of_draws(gaps, self.settings * n_classes + picked)) / (2 * own)
        across = np.maximum(distances - slope**2 * own, 0)
        widening = 1 + own / (has_row * self.widths).sum(axis=0)
        along = np.sqrt(own * (self.stretch[0][0] + self.stretch[1][0]) / widening)
        return (slope * along + np.sqrt(across / self.dof[0]) * self.turn) ** 2 + across * self.stretch[0]

    def _log_prevalences(self, has_row: Array, log_prevalence: Array, counts: Array | None) -> Array:
        if counts is None:
            return _single(log_prevalence[:, None, None])
        if (key := counts.tobytes()) not in self.share_draws:
            shares = _chi_squares(2 * counts[:, None, None], self.for_shares) / 2 + 1e-30  # Dirichlet, unnormalised.
            added = np.random.default_rng(self.seed).standard_exponential(shares.shape)
            self.share_draws[key] = _single(np.log(shares)), _single(np.log1p(added / shares))
        return _given(has_row, *self.share_draws[key])


def _resample(seen: Seen, rows: Array | slice, proba: Array, size: int, offset: float) -> tuple[Array, Array]:
    """The class and draw of each of one setting's replicates, as (replicate, row), by systematic resampling."""
    distances, log_peaks = seen.measures.distances[..., rows], _of_rows(seen.measures.log_peaks, rows)
    _, n_draws, n_rows = distances.shape
    # Sums are in double precision, or a row's draws would depend on the rounding that its batch brings.
    deviances = seen.draws.deviances(distances, seen.measures.p)
    deviances -= 2 * (log_peaks - log_peaks.mean(axis=1, keepdims=True))
    centre = deviances.mean(axis=1, keepdims=True)
    deviances -= centre
    weights = np.exp(_single(deviances * (-tempering_power(deviances, centre, EFFECTIVE_SHARE) / 2)))
    shares = weights * _single(_single(proba[:, None] * size) / weights.sum(axis=1, keepdims=True, dtype=float))
    # A replicate's cell is the number of cells whose share of the replicates ends before it.
    ends = _running_sum(shares.reshape(-1, n_rows)[:-1]) + np.float32(offset)
    places = np.fmin(ends, size).astype(np.intp) * n_rows + np.arange(n_rows)
    ending = np.bincount(places.ravel(), minlength=(size + 1) * n_rows).reshape(-1, n_rows)
    cells = _running_sum(ending[:-1].astype(np.int32))
    picked = cells // n_draws
    return picked, cells - picked * n_draws


def _relative_log_dets(measures: Measures, rows: Array | slice) -> Array:
    """As (class, draw, row or 1), about their mean, which single precision can hold."""
    log_dets = _of_rows(measures.log_dets, rows)
    relative = np.empty((len(measures.distances), *log_dets.shape[1:]), np.float32)
    relative[:] = log_dets - log_dets.sum(axis=(0, 1)) / log_dets[..., 0].size
    return relative


def _of_rows(values: Array, rows: Array | slice) -> Array:
    """The last axis has an entry for each row, or one for all."""
    return values if values.shape[-1] == 1 else values[..., rows]


def _of_draws(values: Array, chosen: Array) -> Array:
    """From (class, draw, row or 1) to (class, row, replicate), by each replicate's draw."""
    n_rows = values.shape[2]
    places = chosen if n_rows == 1 else chosen.astype(np.intp) * n_rows + np.arange(n_rows)[:, None]
    return values.reshape(len(values), -1).take(places, axis=1)


def _given(has_row: Array, without: Array, change: Array) -> Array:
    return without + has_row * change


def _running_sum(rows: Array) -> Array:
    """Down the first axis. Where rows are long, adding them in place is several times faster than `cumsum`."""
    if rows.shape[1] < LONG_ROW:
        return rows.cumsum(axis=0, dtype=rows.dtype)
    for i in range(1, len(rows)):
        rows[i] += rows[i - 1]
    return rows
