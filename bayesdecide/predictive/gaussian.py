"""One Gaussian per class: the predictive of classical LDA and QDA."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc, ndtri

from bayesdecide.arrays import BLOCK_CELLS, Array, diagonal, invert_lower, softmax
from bayesdecide.data.cells import Cells
from bayesdecide.predictive import Assessment
from bayesdecide.predictive.limits import Students, corrections, likely_values
from bayesdecide.predictive.student import GAUSSIAN_DOF


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Means (class, feature), and upper-triangular covariance roots: one in all, or one per class."""

    means: Array
    roots: Array
    observed: Array | slice = slice(None)

    @classmethod
    def from_covariances(cls, means: Array, covariances: Array) -> Gaussians:
        """From a covariance per class."""
        roots = np.linalg.cholesky(covariances).mT
        return cls(np.asarray(means, dtype=float), roots[:1] if (roots == roots[0]).all() else roots)

    @property
    def is_shared(self) -> bool:
        return len(self.roots) == 1

    @property
    def covariances(self) -> Array:
        return np.repeat(self.roots.mT @ self.roots, len(self.means) // len(self.roots), axis=0)

    @property
    def block_rows(self) -> int:
        return BLOCK_CELLS // len(self.means) if self.is_shared else max(512, BLOCK_CELLS // 4 // self.means.size)

    @property
    def work_per_row(self) -> int:
        return 0 if self.is_shared else self.means.size * (self.means.shape[1] + 16)

    @cached_property
    def log_dets(self) -> Array:
        return 2 * np.log(np.abs(diagonal(self.roots))).sum(axis=1)

    @cached_property
    def whiteners(self) -> Array:
        """Matrices that turn a class's offsets, as columns, into independent standard normals."""
        return invert_lower(self.roots.mT)

    @cached_property
    def _white_means(self) -> Array:
        return self.whiteners @ (self.means - self.means[0])[:, :, None]

    @cached_property
    def _linear_terms(self) -> tuple[Array, Array]:
        """With a shared covariance, the log density ratio of each class to the first."""
        slopes = self._white_means[:, :, 0] @ self.whiteners[0]
        return slopes, -(slopes * (self.means + self.means[0])).sum(axis=1) / 2

    @cached_property
    def _panels(self) -> list[Array]:
        """The whiteners of all classes in bands of rows, each without its zeros, led by a column for the mean."""
        p = self.means.shape[1]
        full = np.concatenate([-self.whiteners @ self.means[:, :, None], self.whiteners], axis=2)
        edges = np.linspace(0, p, min(max(p // 16, 1), 4) + 1).astype(int)
        return [full[:, start:stop, : stop + 1].reshape(-1, stop + 1) for start, stop in pairwise(edges)]

    def marginal(self, observed: Array) -> Gaussians:
        return Gaussians(self.means[:, observed], np.linalg.qr(self.roots[:, :, observed], mode="r"), observed)

    def distances(self, values: Array) -> Array:
        """Squared Mahalanobis distances, as (class, row)."""
        if self.is_shared:
            white = self.whiteners[0] @ (values[:, self.observed] - self.means[0]).T
            return np.array([((white - mean) ** 2).sum(axis=0) for mean in self._white_means])
        with_ones = np.empty((self.means.shape[1] + 1, len(values)))
        with_ones[0], with_ones[1:] = 1, values[:, self.observed].T
        distances = np.zeros((len(self.means), len(values)))
        for panel in self._panels:
            white = (panel @ with_ones[: panel.shape[1]]).reshape(len(self.means), -1, len(values))
            distances += np.einsum("kpn,kpn->kn", white, white)
        return distances

    def likely_values(self, cells: Cells) -> Array:
        if cells.sides is None:
            return cells.values
        values, at = cells.values.copy(), self.observed
        values[:, at] = likely_values(self._students, cells.stated[:, at], cells.sides[:, at])
        return values

    def scores(self, cells: Cells, log_prevalence: Array) -> Array:
        values, at = self.likely_values(cells), self.observed
        if self.is_shared:
            slopes, constants = self._linear_terms
            scores = slopes @ values[:, at].T
            scores += (constants + log_prevalence)[:, None]
        else:
            scores = (log_prevalence - self.log_dets / 2)[:, None] - self.distances(values) / 2
        if cells.sides is not None:
            scores += corrections(self._students, cells.stated[:, at], cells.sides[:, at], values[:, at])
        return scores

    def assess(self, cells: Cells, log_prevalence: Array, counts: Array | None) -> Assessment:
        typicality = chdtrc(self.means.shape[1], self.distances(self.likely_values(cells)).min(axis=0))
        return Assessment(softmax(self.scores(cells, log_prevalence), axis=0), typicality)

    @cached_property
    def _students(self) -> Students:
        n_classes, p = self.means.shape
        precisions = np.broadcast_to(self.whiteners.mT @ self.whiteners, (n_classes, p, p))
        return Students(self.means, precisions, np.full(n_classes, GAUSSIAN_DOF), p)

    def residuals_of(self, other: Gaussians, k: int) -> tuple[Array, Array]:
        """A row of `other`'s class k, whitened by each class j here, is shifts[j] + maps[j] @ z, with z ~ N(0, I)."""
        shifts = (self.whiteners @ (other.means[k] - self.means)[:, :, None])[:, :, 0]
        maps = self.whiteners @ other.roots[k % len(other.roots)].T
        return shifts, np.broadcast_to(maps, (len(shifts), *maps.shape[1:]))

    def rows_from_uniforms(self, k: int, uniforms: Array) -> Array:
        return self.means[k] + ndtri(uniforms[:, :-2]) @ self.roots[k % len(self.roots)]
