"""Posterior draws of a row's class probabilities, for intervals and agreement.

Given the new row, the posterior is a mixture: with each class's predictive probability, the posterior that
counts the row in that class. A replicate picks a class and a draw, then simulates just the distances and
determinants that the row's densities need. That is exact for Gaussian rows, needs no importance weights,
and costs the same for any number of features.
"""

import numpy as np
from scipy.special import chdtri, ndtri

from bayesdecide.arrays import Array, softmax
from bayesdecide.predictive.averaging import tempering_power
from bayesdecide.predictive.draws import Draws
from bayesdecide.predictive.student import combined_dof, deviance

# Resampling is tempered to keep this share of the draws effective, which widens the intervals of odd rows.
EFFECTIVE_SHARE = 0.15


def _single(values: Array) -> Array:
    return values.astype(np.float32)


def _stratified(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Uniform numbers, one from each equal slice of (0, 1) along the replicate axis."""
    return (rng.random(shape).argsort(axis=-2) + rng.uniform(1e-6, 1, shape)) / shape[-2]


def _centre_effect(draws: Draws, size: int, rng: np.random.Generator) -> Array:
    """What an error in the centre that all classes share adds to their distances, as (class, replicate, 1).

    It moves every class alike, so only its part along the gaps between them changes the odds.
    """
    students = draws.students
    gaps = students.locations - students.locations.mean(axis=0)
    values, vectors = np.linalg.eigh(gaps @ students.precisions.mean(axis=0) @ gaps.T)
    root = vectors * np.sqrt(np.maximum(values, 0) * np.mean(draws.centre_variance)) @ vectors.T
    return 2 * np.tensordot(root, ndtri(_stratified((len(gaps), size, 1), rng)), axes=1)


class Replicator:
    """Fixed random numbers for one setting.

    Working arrays are (class, replicate, row), in single precision, which is ample for quantiles. Where a
    number depends on whether the class has the row, it is held as a pair: without, and the change with it.
    """

    def __init__(self, draws: Draws, size: int, rng: np.random.Generator) -> None:
        self.draws, self.size, self.offset = draws, size, rng.random()
        p, shape = draws.n_features, (len(draws.locations), size, 1)
        self.along, self.turn = _single(ndtri(_stratified((2, *shape), rng)))
        self.across = _single(rng.standard_gamma((p - 1) / 2, shape) * 2)
        self.seed = rng.integers(2**63)
        self.centre_effect = _single(_centre_effect(draws, size, rng)) if np.any(draws.centre_variance) else None
        self.log_dets = _single(draws.precisions.log_dets - draws.precisions.log_dets.mean())
        if np.isfinite(draws.dof).all():
            # Bartlett's chi-squares over the degrees of freedom. The row adds one to each.
            dof = draws.dof[:, None, None, None]
            squares = rng.chisquare(dof + np.arange(p + 1), (*shape, p + 1)) / dof
            squares[..., -2:] = chdtri(dof + np.array([p - 1, p]), _stratified((*shape[:2], 1), rng)[..., None]) / dof
            logs = np.log(squares)
            log_det = logs[..., :-1].sum(axis=-1)
            self.stretch = _single(squares[..., -2]), _single(squares[..., -1] - squares[..., -2])
            self.log_det = _single(log_det - log_det.mean()), _single(logs[..., -1] - logs[..., 0])

    def __call__(
        self, distances: Array, proba: Array, log_prevalence: Array, counts: Array | None, corrections: Array | None
    ) -> Array:
        """Class probabilities as (class, row, replicate). `corrections` (class, row) add to the log densities."""
        draws, (n_classes, n_draws, n_rows) = self.draws, distances.shape
        distances = _single(np.minimum(distances, 1e30))
        picked, chosen = self._resample(distances, proba)
        has_row = _single(picked == np.arange(n_classes, dtype=picked.dtype)[:, None, None])
        log_dets = self.log_dets[:, :, None]
        if n_draws > 1:
            distances = distances.reshape(n_classes, -1).take(chosen * n_rows + np.arange(n_rows), axis=1)
            log_dets = self.log_dets.take(chosen, axis=1)

        variance = _single(np.maximum(draws.mean_variance - draws.centre_variance, 0)[:, None, None])
        if np.isfinite(draws.dof).all() and draws.is_shared:
            distances = self._with_common_covariance(distances, picked)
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
        if self.centre_effect is not None:
            distances = np.abs(distances + self.centre_effect)
        tail_dof = combined_dof(draws.tail_dof[chosen] if len(draws.tail_dof) > 1 else draws.tail_dof)
        scores = (log_dets - deviance(distances, tail_dof, draws.n_features)) / 2
        if corrections is not None:
            scores = scores + _single(corrections[:, None])
        return softmax(scores + self._log_prevalences(has_row, log_prevalence, counts), axis=0).mT

    def _resample(self, distances: Array, proba: Array) -> tuple[Array, Array]:
        """Each replicate's class and draw, as (replicate, row), by systematic resampling."""
        _, n_draws, n_rows = distances.shape
        shares = _single(proba[:, None] * self.size)
        if n_draws > 1:
            peaks = self.draws.log_peaks[:, :n_draws]
            deviances = self.draws.deviances(distances) - _single(2 * (peaks - peaks.mean(axis=1, keepdims=True)))
            centre = deviances.mean(axis=1, keepdims=True)
            deviances -= centre
            weights = np.exp(deviances * _single(-tempering_power(deviances, centre, EFFECTIVE_SHARE) / 2))
            shares = weights * (shares / weights.sum(axis=1, keepdims=True))
        # A replicate's cell is the number of cells whose share of the replicates ends before it.
        ends = _running_sum(shares.reshape(-1, n_rows)[:-1]) + np.float32(self.offset)
        places = np.fmin(ends, self.size).astype(np.intp) * n_rows + np.arange(n_rows)
        ending = np.bincount(places.ravel(), minlength=(self.size + 1) * n_rows).reshape(-1, n_rows)
        cells = _running_sum(ending[:-1].astype(np.int32))
        picked = cells // n_draws
        return picked, cells - picked * n_draws

    def _with_common_covariance(self, distances: Array, picked: Array) -> Array:
        """Distances under one uncertain covariance: each offset is split along the picked class's and across it."""
        draws = self.draws
        ends = np.column_stack([draws.locations[:, 0], np.ones(len(draws.locations))])
        linear = draws.linear_terms[:, 0]
        gaps = np.abs(linear @ ends.T + linear[:, -1])  # Squared distances between the locations.
        own = np.maximum(distances[picked, 0, np.arange(picked.shape[1])], 1e-12)
        slope = (own + distances - _single(gaps).take(picked, axis=1)) / (2 * own)
        across = np.maximum(distances - slope**2 * own, 0)
        widening = 1 + own / _single(draws.dof * (1 + draws.mean_variance)).take(picked)
        along = np.sqrt(own * (self.stretch[0][0] + self.stretch[1][0]) / widening)
        return (slope * along + np.sqrt(across / float(draws.dof[0])) * self.turn) ** 2 + across * self.stretch[0]

    def _log_prevalences(self, has_row: Array, log_prevalence: Array, counts: Array | None) -> Array:
        if counts is None:
            return _single(log_prevalence[:, None, None])
        rng, shape = np.random.default_rng(self.seed), (len(counts), self.size, 1)
        shares = rng.standard_gamma(counts[:, None, None], shape) + 1e-30  # A Dirichlet draw, unnormalised.
        return _given(has_row, _single(np.log(shares)), _single(np.log1p(rng.standard_exponential(shape) / shares)))


def _given(has_row: Array, without: Array, change: Array) -> Array:
    return without + has_row * change


def _running_sum(rows: Array) -> Array:
    """Down the first axis, in place: several times faster than `cumsum` there."""
    for i in range(1, len(rows)):
        rows[i] += rows[i - 1]
    return rows
