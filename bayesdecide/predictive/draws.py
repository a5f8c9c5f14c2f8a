"""The posterior under one setting: a Student-t (or Gaussian) per class and draw."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from bayesdecide.arrays import Array, bartlett, blocks, invert_lower, softmax
from bayesdecide.predictive.limits import Students
from bayesdecide.predictive.precisions import Points, Precisions, unpack, unpack_first
from bayesdecide.predictive.row_holes import solved
from bayesdecide.predictive.student import combined_dof, deviance, log_constant

MATCHED_DRAWS = 500
_NORMAL_GRID = np.linspace(-6.5, 6.5, 521)


class Measures(NamedTuple):
    """Some rows of `p` cells under some draws. Arrays are (class or group, draw, row or 1)."""

    distances: Array
    log_dets: Array
    log_peaks: Array
    p: int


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

    def log_peaks(self, log_dets: Array, p: int) -> Array:
        """The log density at each location, as (class, draw, row or 1), for rows of `p` cells."""
        log_dets = log_dets - p * np.log1p(self.mean_variance)[:, None, None]
        return log_constant(self.predictive_dof[:, : log_dets.shape[1]], p) + log_dets / 2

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

    def measure(self, points: Points, n_draws: int) -> Measures:
        """Each row's distances and densities under the first draws, with its own holes integrated out."""
        log_dets, p = self.precisions.log_dets[:, :n_draws, None], self.n_features - points.n_holes
        if points.holes is None:
            distances = self.distances(points, n_draws)
        else:
            if points.n_holes <= p:
                sign, distances = -1, self.distances(points, n_draws)
                log_dets = np.repeat(log_dets, len(points.holes), axis=2)
            else:
                sign, distances = 1, np.zeros((len(self.locations), n_draws, len(points.holes)))
                log_dets = np.zeros(distances[: len(log_dets)].shape)
            for block, white, log_det in self._solved(points.columns.T, points.holes, n_draws):
                distances[..., block] += sign * np.einsum("crkd,crkd->rkd", white, white).transpose(1, 2, 0)
                log_dets[..., block] -= log_det.transpose(1, 2, 0)
            np.abs(distances, out=distances)
        return Measures(distances, log_dets, self.log_peaks(log_dets, p), p)

    def deviances(self, distances: Array, p: int) -> Array:
        """Minus twice the log predictive density relative to `log_peaks`."""
        narrowing = 1 / (1 + self.mean_variance[:, None, None]).astype(distances.dtype)
        return deviance(distances, self.predictive_dof[:, : distances.shape[1]], p, narrowing)

    def location_products(self, points: Points) -> Array:
        """The inner products (row or 1, class, class) of the centred locations, under one precision for all."""
        one = self._pooled
        products = -one.linear_terms[None, :, 0, :-1] @ one.locations[:, 0].T / 2
        if points.holes is None:
            return products
        solutions = one._solved(np.zeros(points.holes.shape), points.holes, 1)
        found = np.concatenate([np.einsum("crk,crl->rkl", white[..., 0], white[..., 0]) for _, white, _ in solutions])
        return products - found if 2 * points.n_holes <= self.n_features else found

    @cached_property
    def _pooled(self) -> Draws:
        if self.marginal_of is not None:
            whole, dimensions = self.marginal_of
            return whole._pooled.without(dimensions)
        one = self.matched
        precisions = one.precisions
        if not self.is_shared:
            precisions = Precisions.from_covariances(unpack(precisions.covariances.mean(axis=0, keepdims=True)))
        return replace(one, locations=one.locations - one.locations.mean(axis=0), precisions=precisions)

    def _solved(self, rows: Array, holes: Array, n_draws: int) -> Iterator[tuple[slice, Array, Array]]:
        """By the precision of the holes or the covariance of the other cells, whichever are fewer."""
        are_few = 2 * int(np.count_nonzero(holes[0])) <= self.n_features
        cells = self.precisions.cells if are_few else self.precisions.covariances
        locations = np.moveaxis(self.locations[:, :n_draws], -1, 0)
        return solved(unpack_first(cells[:, :n_draws]), locations, rows, holes if are_few else ~holes, are_few)

    def rows_from_uniforms(self, k: int, uniforms: Array) -> Array:
        """Coordinates from the predictive of class `k`. The last uniform picks the draw."""
        chosen = self._chosen(uniforms)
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

    def origins(self, coordinates: Array, uniforms: Array) -> Array:
        """The probability (class, row) that each class made these rows from these uniforms, at equal shares."""
        points = Points(coordinates)
        if self.n_draws == 1:
            distances, _, log_peaks, p = self.measure(points, 1)
            return softmax(log_peaks - self.deviances(distances, p) / 2, axis=0)[:, 0]
        chosen, p = self._chosen(uniforms), self.n_features
        distances = np.empty((len(self.locations), len(chosen)))
        for block in blocks(len(chosen), self.precisions.cells[:, 0].size):
            distances[:, block] = np.einsum(
                "krc,cr->kr", self.linear_terms[:, chosen[block]], points.with_ones[:, block]
            )
            distances[:, block] += np.einsum(
                "grc,cr->gr", self.precisions.cells[:, chosen[block]], points.products[:, block]
            )
        dof = self.predictive_dof[:, chosen % self.predictive_dof.shape[1], 0]
        deviances = deviance(np.abs(distances), dof, p, 1 / (1 + self.mean_variance[:, None]))
        return softmax(self.log_peaks(self.precisions.log_dets[..., None], p)[:, chosen, 0] - deviances / 2, axis=0)

    def _chosen(self, uniforms: Array) -> Array:
        return np.minimum((uniforms[:, -1] * self.n_draws).astype(int), self.n_draws - 1)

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
