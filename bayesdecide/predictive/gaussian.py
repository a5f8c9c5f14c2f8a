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
from bayesdecide.predictive.draws import Draws
from bayesdecide.predictive.limits import Students, corrections, likely_values
from bayesdecide.predictive.precisions import Points, Precisions, own_holes
from bayesdecide.predictive.stepwise import Law
from bayesdecide.predictive.student import GAUSSIAN_DOF

# Of sixteen digits, this leaves ten.
LARGEST_SAFE_DISTANCE = 1e6
# Blocks of rows for QDA: large enough for BLAS to pay, and small enough to share among threads.
PRODUCT_CELLS, FEWEST_ROWS, MOST_ROWS = 6 * BLOCK_CELLS, 512, 8192


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Means (class, feature), and upper-triangular covariance roots: one in all, or one per class."""

    means: Array
    roots: Array
    observed: Array | slice = slice(None)

    is_sampled = False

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
        if self.is_shared:
            return BLOCK_CELLS // len(self.means)
        return min(max(PRODUCT_CELLS // self.means.size, FEWEST_ROWS), MOST_ROWS)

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
        """The whiteners of all classes, led by a column for the mean."""
        return _banded(np.concatenate([-self.whiteners @ self.means[:, :, None], self.whiteners], axis=2))

    @cached_property
    def _ratio_panels(self) -> tuple[list[Array], Array]:
        """Each later class's squared distance less the first's, as x @ (slopes + triangle @ x) + constant.

        That takes one triangular product fewer than the distances themselves. Rows are measured from the first mean.
        """
        precisions, pulls = self.whiteners.mT @ self.whiteners, self.whiteners.mT @ self._white_means
        gaps = precisions[1:] - precisions[0]
        triangles = np.tril(gaps) + np.tril(gaps, -1)
        return _banded(np.concatenate([-2 * pulls[1:], triangles], axis=2)), (self._white_means[1:] ** 2).sum(axis=1)

    @cached_property
    def takes_holes(self) -> bool:
        """A row's own holes are taken out of its whole distance, which loses digits where that is huge."""
        inflation = (self.whiteners**2).sum(axis=1) * (self.roots**2).sum(axis=1)
        return bool(max(inflation.max(), (self._white_means**2).max()) < LARGEST_SAFE_DISTANCE)

    @cached_property
    def _draws(self) -> Draws:
        n_classes, p = self.means.shape
        locations, endless = (self.means - self.means[0])[:, None], np.full(n_classes, np.inf)
        return Draws(locations, Precisions.from_roots(self.roots), np.zeros(n_classes), endless, endless[:1], p)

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

    def _distance_gaps(self, values: Array) -> Array:
        """The squared distances less those from the first class, as (class, row)."""
        (panels, constants), with_ones = self._ratio_panels, np.empty((len(values), self.means.shape[1] + 1))
        with_ones[:, 0] = 1
        np.subtract(values[:, self.observed], self.means[0], out=with_ones[:, 1:])
        gaps = np.zeros((len(self.means), len(values)))
        gaps[1:] = constants
        for panel in panels:
            stop, width = panel.shape[1], len(panel) // len(constants)
            halves = (with_ones[:, :stop] @ panel.T).reshape(len(values), len(constants), width)
            gaps[1:] += np.einsum("nkp,np->kn", halves, with_ones[:, stop - width : stop])
        return gaps

    def likely_values(self, cells: Cells) -> Array:
        if cells.sides is None:
            return cells.values
        values, at = cells.values.copy(), self.observed
        values[:, at] = likely_values(self._students, cells.stated[:, at], cells.sides[:, at])
        return values

    def scores(self, cells: Cells, log_prevalence: Array) -> Array:
        values = self.likely_values(cells)
        has_holes = own_holes(values[:1, self.observed]) is not None
        if not (self.is_shared or has_holes) and self.takes_holes:
            return self._scores(cells, values, self._distance_gaps(values), self.log_dets[:, None], log_prevalence)
        if not self.is_shared or has_holes:
            return self._scores(cells, values, *self._measure(values)[:2], log_prevalence)
        slopes, constants = self._linear_terms
        scores = slopes @ values[:, self.observed].T
        scores += (constants + log_prevalence)[:, None]
        return self._corrected(scores, cells, values)

    def assess(self, cells: Cells, log_prevalence: Array, counts: Array | None) -> Assessment:
        values = self.likely_values(cells)
        distances, log_dets, p = self._measure(values)
        if self.is_shared and p == self.means.shape[1]:  # The linear form keeps its digits far from the classes.
            scores = self.scores(cells, log_prevalence)
        else:
            scores = self._scores(cells, values, distances, log_dets, log_prevalence)
        return Assessment(softmax(scores, axis=0), chdtrc(p, distances.min(axis=0)))

    def _measure(self, values: Array) -> tuple[Array, Array, int]:
        """Squared distances and log determinants as (class or 1, row or 1), and the number of cells in each row."""
        if (holes := own_holes(values[:, self.observed])) is None:
            return self.distances(values), self.log_dets[:, None], self.means.shape[1]
        found = self._draws.measure(Points(values - self.means[0], holes), 1)
        return found.distances[:, 0], -found.log_dets[:, 0], found.p

    def _scores(self, cells: Cells, values: Array, distances: Array, log_dets: Array, log_prevalence: Array) -> Array:
        return self._corrected((log_prevalence[:, None] - log_dets / 2) - distances / 2, cells, values)

    def _corrected(self, scores: Array, cells: Cells, values: Array) -> Array:
        if cells.sides is not None:
            at = self.observed
            scores += corrections(self._students, cells.stated[:, at], cells.sides[:, at], values[:, at])
        return scores

    @cached_property
    def _students(self) -> Students:
        n_classes, p = self.means.shape
        precisions = np.broadcast_to(self.whiteners.mT @ self.whiteners, (n_classes, p, p))
        return Students(self.means, precisions, np.full(n_classes, GAUSSIAN_DOF), p)

    def laws(self) -> list[Law]:
        scale, ones = np.linalg.norm(self.roots[0], axis=0), np.ones(len(self.means))
        locations, floors = (self.means - self.means[0]) / scale, np.zeros(len(self.roots))
        return [Law(1.0, None, self.means[0], scale, locations, self.roots / scale, floors, ones, GAUSSIAN_DOF * ones)]

    def residuals_of(self, other: Gaussians, k: int) -> tuple[Array, Array]:
        """A row of `other`'s class k, whitened by each class j here, is shifts[j] + maps[j] @ z, with z ~ N(0, I)."""
        shifts = (self.whiteners @ (other.means[k] - self.means)[:, :, None])[:, :, 0]
        maps = self.whiteners @ other.roots[k % len(other.roots)].T
        return shifts, np.broadcast_to(maps, (len(shifts), *maps.shape[1:]))

    def rows_from_uniforms(self, k: int, uniforms: Array) -> Array:
        return self.means[k] + ndtri(uniforms[:, :-2]) @ self.roots[k % len(self.roots)]


def _banded(matrices: Array) -> list[Array]:
    """Lower triangles with one more column in front, in bands of rows without their zeros. Classes are stacked."""
    p = matrices.shape[1]
    edges = np.linspace(0, p, min(max(p // 16, 1), 4) + 1).astype(int)
    return [matrices[:, start:stop, : stop + 1].reshape(-1, stop + 1) for start, stop in pairwise(edges)]
