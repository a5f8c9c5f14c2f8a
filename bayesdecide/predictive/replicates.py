"""Posterior draws of a row's class probabilities, for intervals and agreement.

Given the new row, the posterior is a mixture: with each class's predictive probability, the posterior that
counts the row in that class. A replicate picks a class and a draw, then simulates just the distances and
determinants that the row's densities need. That is exact for Gaussian rows, needs no importance weights,
and costs the same for any number of features.
"""

import numpy as np

from bayesdecide.arrays import Array, softmax
from bayesdecide.predictive.averaging import tempering_power
from bayesdecide.predictive.draws import Draws
from bayesdecide.predictive.student import combined_dof, deviance

# Resampling is tempered past this variance of the log weights, which widens the intervals of odd rows.
LOG_WEIGHT_VARIANCE = 2.0


class Replicator:
    """Fixed random numbers for one setting. Working arrays are (class, row, replicate)."""

    def __init__(self, draws: Draws, size: int, rng: np.random.Generator) -> None:
        self.draws, self.size, self.offset = draws, size, rng.random()
        p, n_classes = draws.n_features, len(draws.locations)
        shape = (n_classes, 1, size)
        self.along, self.turn = rng.standard_normal((2, *shape))
        self.across = rng.standard_gamma((p - 1) / 2, shape) * 2
        self.seed = rng.integers(2**63)
        if np.isfinite(draws.dof).all():
            # Bartlett's chi-squares, over the degrees of freedom, without the row and with it.
            dof = draws.dof[:, None, None, None]
            squares = rng.chisquare(dof + np.arange(p + 1), (*shape, p + 1)) / dof
            logs = np.log(squares)
            self.stretch, self.stretch_with_row = squares[..., -2], squares[..., -1]
            self.log_det, self.log_det_with_row = logs[..., :-1].sum(axis=-1), logs[..., 1:].sum(axis=-1)

    def __call__(self, distances: Array, proba: Array, log_prevalence: Array, counts: Array | None) -> Array:
        draws = self.draws
        picked, chosen = self._resample(distances, proba)
        n_classes, n_draws, n_rows = distances.shape
        has_row = picked == np.arange(n_classes)[:, None, None]
        if n_draws == 1:
            distances = distances[:, 0, :, None]
        else:
            distances = distances.reshape(n_classes, -1).take(chosen * n_rows + np.arange(n_rows)[:, None], axis=1)

        log_dets: Array | float = 0.0
        if not draws.is_shared or len(draws.tail_dof) > 1:
            log_dets = draws.precisions.log_dets.take(chosen, axis=1)
        if np.isfinite(draws.dof).all() and draws.is_shared:
            distances = self._with_common_covariance(distances, picked)
        elif np.isfinite(draws.dof).all():
            spread = (draws.dof * (1 + draws.mean_variance))[:, None, None]
            widening = 1 + has_row * distances / spread
            log_dets = log_dets + np.where(has_row, self.log_det_with_row, self.log_det) - np.log(widening)
            distances = distances * np.where(has_row, self.stretch_with_row, self.stretch) / widening

        variance = draws.mean_variance[:, None, None]
        if variance.any():
            kept = np.where(has_row, 1 / (1 + variance), 1)  # The row draws its own class's mean to it.
            variance = variance * kept
            distances = (kept * np.sqrt(distances) + np.sqrt(variance) * self.along) ** 2 + variance * self.across
        tail_dof = combined_dof(draws.tail_dof[chosen] if len(draws.tail_dof) > 1 else draws.tail_dof)
        scores = (log_dets - deviance(distances, tail_dof, draws.n_features)) / 2
        return softmax(scores + self._log_prevalences(has_row, log_prevalence, counts), axis=0)

    def _resample(self, distances: Array, proba: Array) -> tuple[Array, Array]:
        """Each replicate's class and draw, as (row, replicate), by systematic resampling."""
        n_classes, n_draws, n_rows = distances.shape
        shares = proba[:, None]
        if n_draws > 1:
            deviances = self.draws.deviances(distances) - 2 * self.draws.log_peaks[:, :n_draws]
            deviances -= deviances.min(axis=1, keepdims=True)
            weights = np.exp(deviances * (-tempering_power(deviances, LOG_WEIGHT_VARIANCE) / 2))
            shares = weights * (shares / weights.sum(axis=1, keepdims=True))
        reached = (np.nan_to_num(shares).reshape(-1, n_rows).cumsum(axis=0) * self.size + self.offset).astype(int)
        reached[-1] = self.size
        repeats = np.diff(np.minimum(reached, self.size), axis=0, prepend=0).T.ravel()
        cells = np.tile(np.arange(n_classes * n_draws), n_rows).repeat(repeats).reshape(n_rows, self.size)
        picked = cells // n_draws
        return picked, cells - picked * n_draws

    def _with_common_covariance(self, distances: Array, picked: Array) -> Array:
        """Distances under one uncertain covariance: each offset is split along the picked class's and across it."""
        draws = self.draws
        ends = np.column_stack([draws.locations[:, 0], np.ones(len(draws.locations))])
        linear = draws.linear_terms[:, 0]
        gaps = np.abs(linear @ ends.T + linear[:, -1])  # Squared distances between the locations.
        own = np.maximum(distances[picked, np.arange(len(picked))[:, None], 0], 1e-12)
        slope = (own + distances - gaps[:, picked]) / (2 * own)
        across = np.maximum(distances - slope**2 * own, 0)
        along = own * self.stretch_with_row[0] / (1 + own / (draws.dof * (1 + draws.mean_variance))[picked])
        return (slope * np.sqrt(along) + np.sqrt(across / draws.dof[0]) * self.turn) ** 2 + across * self.stretch

    def _log_prevalences(self, has_row: Array, log_prevalence: Array, counts: Array | None) -> Array:
        if counts is None:
            return log_prevalence[:, None, None]
        rng, shape = np.random.default_rng(self.seed), (len(counts), 1, self.size)
        shares = rng.standard_gamma(counts[:, None, None], shape) + 1e-300  # A Dirichlet draw, unnormalised.
        return np.where(has_row, np.log(shares + rng.standard_exponential(shape)), np.log(shares))
