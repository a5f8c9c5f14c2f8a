"""From class moments to the distribution of a new row: plug-in, conjugate, LKJ, or a user's own draws."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from bayesdecide.arrays import Array
from bayesdecide.predictive import Predictive
from bayesdecide.predictive.draws import scale_factors
from bayesdecide.preparation.rows import Rows
from bayesdecide.preparation.transform import PowerTransform


@dataclass(frozen=True)
class Populations:
    """Draws of the parameters, each describing one population that the rows might come from.

    Attributes
    ----------
    means : (draw, class, feature)
    roots : (draw, class or 1, feature, feature)
        ``root @ root.T`` is the covariance. Both are in the features' units, after `transform`.
    tail_dof : (draw,)
    """

    means: Array
    roots: Array
    tail_dof: Array
    transform: PowerTransform | None = None

    def rows_from_uniforms(self, draw: int, k: int, uniforms: Array) -> Array:
        """Rows of class `k` in one population, from one more uniform number than there are features."""
        factors = scale_factors(np.full(len(uniforms), self.tail_dof[draw]), uniforms[:, -1])
        normals = ndtri(uniforms[:, :-1]) * np.sqrt(factors)[:, None]
        rows = self.means[draw, k] + normals @ self.roots[draw, k % self.roots.shape[1]].T
        return rows if self.transform is None else self.transform.invert(rows)

    def in_own_units(self) -> tuple[Array, Array]:
        """Means and covariances. Under a transform: class medians, and covariances by its slope there."""
        means, roots = self.means, self.roots
        if self.transform is not None:
            means = self.transform.invert(means)
            if roots.shape[1] > 1:  # A shared covariance stays at the overall centre, where the slope is 1.
                roots = roots * np.exp(-self.transform.log_slope(means))[..., None]
        return means, roots @ roots.mT


class Fit(Protocol):
    """The result of inference. It knows only the columns in use."""

    def predictive(self, observed: Array | None = None) -> Predictive:
        """The distribution of a new row, or of its observed cells."""

    def left_out(self, rows: Rows, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """Scores (class, row) of training rows each left out in turn, and a mask of those that need a refit."""

    def populations(self, n_draws: int) -> list[Populations]:
        """About `n_draws` equally weighted draws of the parameters in all."""
