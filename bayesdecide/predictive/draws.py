"""The posterior under one setting: a Student-t (or Gaussian) per class and draw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from bayesdecide.arrays import Array, bartlett, blocks, invert_lower
from bayesdecide.predictive.limits import Students
from bayesdecide.predictive.precisions import Points, Precisions, unpack
from bayesdecide.predictive.student import combined_dof, deviance, log_constant

MATCHED_DRAWS = 500
_NORMAL_GRID = np.linspace(-6.5, 6.5, 521)


@dataclass(frozen=True, eq=False)
class Draws:
    """What is left uncertain given a draw is held in closed form.

    Attributes
    ----------
    locations : (class, draw or 1, dimension)
    precisions : Precisions
        Inverse scale matrices.
    mean_variance : (class,)
        The covariance of a class's mean about its location, as a multiple of the class's covariance.
    dof : (class,)
        Degrees of freedom from what is unknown of the covariance; infinite where a draw fixes it.
    tail_dof : (draw or 1,)
        Degrees of freedom of the rows themselves; infinite for Gaussian rows.
    n_features : int
        The number of observed features, which may differ from the number of coordinates.
    centre_variance : (class,) or 0
        The part of `mean_variance` that comes from a centre common to all classes.
    """

    locations: Array
    precisions: Precisions
    mean_variance: Array
    dof: Array
    tail_dof: Array
    n_features: int
    centre_variance: Array | float = 0.0
    marginal_of: tuple[Draws, Array] | None = None

    @property
    def n_draws(self) -> int:
        return self.precisions.n_draws

    @property
    def is_shared(self) -> bool:
        return len(self.precisions.cells) == 1

    @cached_property
    def predictive_dof(self) -> Array:
        """As (class, draw or 1, 1)."""
        return combined_dof(self.dof[:, None], self.tail_dof)[:, :, None]

    @cached_property
    def log_peaks(self) -> Array:
        """The log density at each location, as (class, draw, 1)."""
        log_dets = self.precisions.log_dets - self.n_features * np.log1p(self.mean_variance)[:, None]
        return log_constant(self.predictive_dof, self.n_features) + log_dets[:, :, None] / 2

    @cached_property
    def linear_terms(self) -> Array:
        """What each location adds to the quadratic form, as (class, draw, dimension and constant)."""
        slopes = self.precisions.times(self.locations)
        return np.concatenate([-2 * slopes, (slopes * self.locations).sum(axis=-1, keepdims=True)], axis=-1)

    @cached_property
    def matched(self) -> Draws:
        """One Student-t per class in place of all the draws; exact where covariances are inverse Wishart.

        It has the predictive's mean and covariance. How far the mean precision exceeds the inverse of
        the mean covariance gives its degrees of freedom.
        """
        if self.n_draws == 1:
            return self
        if self.marginal_of is not None:
            whole, dimensions = self.marginal_of
            return whole.matched.without(dimensions)
        p, precisions = self.n_features, unpack(self.precisions.cells[:, :MATCHED_DRAWS])
        roots = invert_lower(np.linalg.cholesky(precisions))
        covariances = (roots.mT @ roots).mean(axis=1)
        excess = np.maximum((precisions.mean(axis=1) * covariances).sum(axis=(1, 2)) / p - 1, 1e-9)
        dof = 2 + (p + 1) / excess
        centres = self.locations.mean(axis=1, keepdims=True)
        offsets = self.locations - centres
        scales = (covariances + offsets.mT @ offsets / offsets.shape[1]) * (1 - 2 / dof)[:, None, None]
        matched = Precisions.from_covariances(scales[:, None])
        tail_dof = np.median(self.tail_dof, keepdims=True)
        return Draws(centres, matched, self.mean_variance, combined_dof(self.dof, dof), tail_dof, p)

    @cached_property
    def students(self) -> Students:
        """The matched predictive of each class."""
        one = self.matched
        precisions = unpack(one.precisions.cells[:, 0]) / (1 + one.mean_variance)[:, None, None]
        return Students(one.locations[:, 0], precisions, one.predictive_dof[:, 0, 0], one.n_features)

    def without(self, dimensions: Array) -> Draws:
        """With these dimensions integrated out."""
        precisions, n_features = self.precisions.without(dimensions), self.n_features - len(dimensions)
        return replace(self, precisions=precisions, n_features=n_features, marginal_of=(self, dimensions))

    def distances(self, points: Points, n_draws: int) -> Array:
        """Squared distances from the locations under the first draws, as (class, draw, row)."""
        distances = self.linear_terms[:, :n_draws] @ points.with_ones
        distances += self.precisions.quadratic(points, n_draws)
        return np.abs(distances, out=distances)  # Rounding can leave a tiny negative.

    def deviances(self, distances: Array) -> Array:
        """Minus twice the log predictive density relative to `log_peaks`."""
        narrowing = 1 / (1 + self.mean_variance[:, None, None]).astype(distances.dtype)
        return deviance(distances, self.predictive_dof[:, : distances.shape[1]], self.n_features, narrowing)

    def rows_from_uniforms(self, k: int, uniforms: Array) -> Array:
        """Coordinates from the predictive of class `k`. The last uniform picks the draw."""
        chosen = np.minimum((uniforms[:, -1] * self.n_draws).astype(int), self.n_draws - 1)
        dof = self.predictive_dof[k, chosen % self.predictive_dof.shape[1], 0]
        stretch = (1 + self.mean_variance[k]) * scale_factors(dof, uniforms[:, -2])
        rows, roots = (
            ndtri(uniforms[:, :-2]) * np.sqrt(stretch)[:, None],
            self._scale_roots[k % len(self._scale_roots)],
        )
        if self.n_draws == 1:
            return self.locations[k] + rows @ roots[0].T
        for block in blocks(len(rows), roots[0].size):
            rows[block] = np.einsum("rij,rj->ri", roots[chosen[block]], rows[block])
        return self.locations[k, chosen % self.locations.shape[1]] + rows

    @cached_property
    def _scale_roots(self) -> Array:
        return invert_lower(np.linalg.cholesky(unpack(self.precisions.cells))).mT

    def parameters(self, chosen: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Means (draw, class, dimension) and covariance roots (draw, group, dimension, dimension).

        What was integrated out comes from its exact conditional distribution given each chosen draw.
        """
        p, n_classes = self.n_features, len(self.locations)
        roots = np.linalg.cholesky(unpack(self.precisions.cells[:, chosen]).swapaxes(0, 1))
        if np.isfinite(self.dof).all():
            dof = np.broadcast_to(self.dof[: roots.shape[1]], roots.shape[:2])
            roots = roots @ bartlett(dof + p - 1, p, rng) / np.sqrt(dof)[..., None, None]
        roots = invert_lower(roots).mT
        own, common = (
            np.maximum(self.mean_variance - self.centre_variance, 0),
            self.centre_variance + np.zeros(n_classes),
        )
        noise = np.sqrt(own)[:, None] * rng.standard_normal((len(chosen), n_classes, p))
        noise += np.sqrt(common)[:, None] * rng.standard_normal((len(chosen), 1, p))
        locations = self.locations[:, chosen % self.locations.shape[1]].swapaxes(0, 1)
        return locations + (roots @ noise[..., None])[..., 0], roots


def scale_factors(dof: Array, uniforms: Array) -> Array:
    """The random multiple of the scale matrix that turns Gaussian rows into Student-t ones."""
    factors, heavy = np.ones(len(uniforms)), dof < 1e6
    if len(uniforms) > 100 and heavy.all() and not np.ptp(dof):  # A table is ten times faster than `chdtri`.
        return np.exp(np.interp(ndtri(uniforms), _NORMAL_GRID, _log_scale_factors(dof[0])))
    factors[heavy] = dof[heavy] / chdtri(dof[heavy], uniforms[heavy])
    return factors


@lru_cache(maxsize=512)
def _log_scale_factors(dof: float) -> Array:
    return np.log(dof / chdtri(dof, ndtr(_NORMAL_GRID)))
