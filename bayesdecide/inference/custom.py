"""Draws of means and covariances from a user's own model."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesdecide.arrays import Array, diagonal
from bayesdecide.inference import Populations
from bayesdecide.inference.averaged import draw_populations
from bayesdecide.inference.importance import UNRELIABLE_SHAPE, left_out_weights
from bayesdecide.inference.left_out import removed_weights
from bayesdecide.moments import Moments
from bayesdecide.predictive.averaging import average_densities
from bayesdecide.predictive.draws import Draws
from bayesdecide.predictive.mixture import Mixture, Part
from bayesdecide.predictive.precisions import Precisions
from bayesdecide.preparation.rows import Rows
from bayesdecide.preparation.space import Space


@dataclass(frozen=True, eq=False)
class CustomFit:
    """Means (draw, class, feature), covariances (draw, class or 1, feature, feature), tail_dof (draw or 1,)."""

    means: Array
    covariances: Array
    tail_dof: Array

    def moments(self, counts: Array) -> Moments:
        """The moments of a sample that matches the posterior means."""
        roots = np.linalg.cholesky(self.covariances.mean(axis=0)).mT
        factors = tuple(roots[k % len(roots)] * np.sqrt(max(count - 1, 1)) for k, count in enumerate(counts))
        return Moments(counts, self.means.mean(axis=0), factors)

    @cached_property
    def mixture(self) -> Mixture:
        _, n_classes, p = self.means.shape
        centre, scale = (
            self.means.mean(axis=(0, 1)),
            np.sqrt(np.median(diagonal(self.covariances), axis=(0, 1))),
        )
        precisions = Precisions.from_covariances((self.covariances / np.outer(scale, scale)).swapaxes(0, 1))
        locations = ((self.means - centre) / scale).swapaxes(0, 1)
        draws = Draws(locations, precisions, np.zeros(n_classes), np.full(n_classes, np.inf), self.tail_dof, p)
        return Mixture([Part(1.0, Space(self.moments(np.ones(n_classes)), centre, scale), draws)], seed=0)

    def predictive(self, observed: Array | None = None) -> Mixture:
        return self.mixture if observed is None else self.mixture.marginal(observed)

    def populations(self, n_draws: int) -> list[Populations]:
        return [draw_populations(self.mixture.parts[0], n_draws, np.random.default_rng(0))]

    def left_out(self, rows: Rows, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        mixture = self.predictive(observed)
        (points,) = mixture.project(rows.values).values()
        draws = mixture.parts[0].draws
        deviances = draws.deviances(draws.distances(points, draws.n_draws))
        own = (draws.log_peaks - deviances / 2)[rows.codes, :, np.arange(len(rows))].T
        weights, shapes = left_out_weights(own * removed_weights(rows))
        estimate = average_densities(deviances, draws.log_peaks, log_prevalence, weights)
        return estimate.log_proba, shapes > UNRELIABLE_SHAPE
