"""A setting's density one feature after another: what each adds, and what is then expected of the others.

Each class is one Student-t whose scale matrix is a diagonal plus a product of factors. That form suits a table of
any width, since a wide one has only as many factors as it had rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesdecide.arrays import Array, blocks, diagonal, invert_lower
from bayesdecide.predictive.student import log_constant
from bayesdecide.preparation.transform import PowerTransform

# Features of a wide table that are taken in at once: enough for matrix products to pay.
STEP = 48


class Walk(NamedTuple):
    """Along some orders of the features. Running sums start from none, and are (class, order, features + 1, row)."""

    distances: Array
    log_dets: Array
    factor_means: Array
    factor_covariances: Array


@dataclass(frozen=True, eq=False)
class Law:
    """One setting, for features that are transformed, less `centre`, over `scale`.

    Attributes
    ----------
    locations : (class, feature)
    factors : (class or 1, factor, feature)
    floors : (class or 1,)
        The scale matrix is ``inflation * (factors.T @ factors + floor * I)``.
    inflation, dof : (class,)
    """

    weight: float
    transform: PowerTransform | None
    centre: Array
    scale: Array
    locations: Array
    factors: Array
    floors: Array
    inflation: Array
    dof: Array

    def standardise(self, values: Array, columns: Array | slice = slice(None)) -> Array:
        """`columns` says which feature each place along the last axis is."""
        values = values if self.transform is None else self.transform.select(columns).apply(values)
        return (values - self.centre[columns]) / self.scale[columns]

    def restore(self, standard: Array, columns: Array) -> Array:
        values = self.centre[columns] + self.scale[columns] * standard
        return values if self.transform is None else self.transform.select(columns).invert(values)

    def sample(self, codes: Array, columns: Array, rng: np.random.Generator) -> Array:
        """Some features of a row of each of these classes, in their own units."""
        loadings, groups = self.factors[:, :, columns], codes % len(self.factors)
        floors = (self.floors[:, None, None] + 1e-12) * np.eye(len(columns))
        roots = np.linalg.cholesky(loadings.mT @ loadings + floors)
        noise = np.einsum("rij,rj->ri", roots[groups], rng.standard_normal((len(codes), len(columns))))
        stretch = self.inflation[codes] * self.dof[codes] / rng.chisquare(self.dof[codes])
        return self.restore(self.locations[:, columns][codes] + np.sqrt(stretch)[:, None] * noise, columns)

    def walk(self, standard: Array, orders: Array) -> Walk:
        """`standard` is (order or 1, row, feature), and `orders` (order, place) lists features that are known."""
        (n_orders, size), (n_groups, n_factors, _) = orders.shape, self.factors.shape
        offsets = np.take_along_axis(standard.mT, orders[:, :, None], axis=1) - self.locations[:, orders, None]
        squares = np.zeros((*offsets.shape[:2], size + 1, offsets.shape[-1]))
        logs = np.zeros((n_groups, n_orders, size + 1, 1))
        means = np.zeros((*offsets.shape[:2], n_factors, offsets.shape[-1]))
        covariances = np.tile(np.eye(n_factors), (n_groups, n_orders, 1, 1))
        for step in blocks(size, 1, STEP if self.floors.any() else max(size, 1)):
            loadings = self.factors[:, :, orders[:, step]].swapaxes(1, 2)
            links = covariances @ loadings if step.start else loadings
            matrices = loadings.mT @ links
            floors = self.floors[:, None, None] + 1e-14 * diagonal(matrices)  # Rounding must not make one singular.
            roots = np.linalg.cholesky(matrices + floors[..., None] * np.eye(matrices.shape[-1]))
            whiteners = invert_lower(roots)
            white = whiteners @ (offsets[:, :, step] - loadings.mT @ means if step.start else offsets[:, :, step])
            gains = links @ whiteners.mT
            means += gains @ white
            covariances -= gains @ gains.mT
            squares[:, :, 1:][:, :, step] = white**2
            logs[:, :, 1:, 0][:, :, step] = 2 * np.log(diagonal(roots))
        inflation = self.inflation[:, None, None, None]
        log_dets = logs.cumsum(axis=2) + np.arange(size + 1)[:, None] * np.log(inflation)
        return Walk(squares.cumsum(axis=2) / inflation, log_dets, means, covariances)

    def log_densities(self, walk: Walk, sizes: Array, orders: Array) -> Array:
        """Of the first `sizes` features in these `orders` of a walk, as (class, pair, row)."""
        dof, p = self.dof[:, None, None], sizes[:, None]
        constants = np.where(p > 0, log_constant(dof, np.maximum(p, 1)), 0)
        deviances = (dof + p) * np.log1p(walk.distances[:, orders, sizes] / dof)
        return constants - (walk.log_dets[:, orders, sizes] + deviances) / 2

    def expected(self, walk: Walk, columns: Array) -> tuple[Array, Array, Array]:
        """After a walk with one row in each order: the Student-t of each of that row's `columns` (order, place).

        Returns the centres and scales (class, order, place), and the degrees of freedom (class, 1, 1).
        """
        loadings = self.factors[:, :, columns].swapaxes(1, 2)
        centres = self.locations[:, columns] + (loadings.mT @ walk.factor_means)[..., 0]
        variances = np.abs((loadings * (walk.factor_covariances @ loadings)).sum(axis=2)) + self.floors[:, None, None]
        dof = self.dof[:, None, None] + walk.distances.shape[2] - 1
        widening = self.inflation[:, None, None] * (self.dof[:, None, None] + walk.distances[:, :, -1]) / dof
        return centres, np.sqrt(widening * variances + 1e-300), dof
