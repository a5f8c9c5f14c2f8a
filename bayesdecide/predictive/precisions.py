"""Many precision matrices, held so that one matrix product evaluates all their quadratic forms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bayesdecide.arrays import Array, diagonal, invert_lower


@lru_cache(maxsize=8)
def _triangle(size: int) -> tuple[Array, Array, Array]:
    """Rows and columns of the lower triangle, and for each cell of a matrix its place in that list."""
    rows, columns = np.tril_indices(size)
    places = np.empty((size, size), dtype=np.intp)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return rows, columns, places


def pack(matrices: Array) -> Array:
    """The lower triangles of symmetric matrices."""
    rows, columns, _ = _triangle(size := matrices.shape[-1])
    return matrices.reshape(*matrices.shape[:-2], -1).take(rows * size + columns, axis=-1)


def unpack(cells: Array) -> Array:
    """The inverse of `pack`."""
    return cells.take(_triangle(int(np.sqrt(2 * cells.shape[-1])))[2], axis=-1)


def unpack_first(cells: Array) -> Array:
    """As `unpack`, with the two axes of each matrix first."""
    return np.moveaxis(cells, -1, 0)[_triangle(int(np.sqrt(2 * cells.shape[-1])))[2]]


def own_holes(values: Array, observed: Array | None = None) -> Array | None:
    """The holes among the `observed` columns, of which every row has equally many; None if that is none."""
    among = True if observed is None else observed
    return np.isnan(values) & among if (np.isnan(values[:1]) & among).any() else None


class Points:
    """Coordinates (row, dimension), with what every setting needs of them worked out once.

    `holes` marks equally many cells in each row, which are to be integrated out.
    """

    def __init__(self, coordinates: Array, holes: Array | None = None) -> None:
        self.with_ones = np.ones((coordinates.shape[1] + 1, len(coordinates)))
        self.with_ones[:-1] = coordinates.T if holes is None else np.where(holes, 0, coordinates).T
        self.columns, self.holes = self.with_ones[:-1], holes
        self.n_holes = 0 if holes is None else int(np.count_nonzero(holes[0]))

    @cached_property
    def products(self) -> Array:
        """Products of pairs of coordinates in the order of `pack`, with those off the diagonal doubled."""
        size, n_rows = self.columns.shape
        products, doubled = np.empty((size * (size + 1) // 2, n_rows)), 2 * self.columns
        for i, column in enumerate(self.columns):
            start = i * (i + 1) // 2
            np.multiply(doubled[:i], column, out=products[start : start + i])
            np.multiply(column, column, out=products[start + i])
        return products


@dataclass(frozen=True, eq=False)
class Precisions:
    """Packed matrices (group, draw, cell) and their log determinants. A group is a class, or all classes.

    A single draw may also hold `whiteners`, its square roots, which keep their digits where the matrices
    are ill-conditioned.
    """

    cells: Array
    log_dets: Array
    whiteners: Array | None = None

    @classmethod
    def from_covariances(cls, covariances: Array) -> Precisions:
        """From (group, draw, dimension, dimension)."""
        roots = np.linalg.cholesky(covariances)
        inverses = invert_lower(roots)
        return cls(pack(inverses.mT @ inverses), -2 * np.log(diagonal(roots)).sum(axis=-1))

    @classmethod
    def from_roots(cls, roots: Array) -> Precisions:
        """A single draw, from an upper-triangular covariance root per group."""
        whiteners = invert_lower(roots.mT)
        log_dets = -2 * np.log(np.abs(diagonal(roots))).sum(axis=-1, keepdims=True)
        return cls(pack(whiteners.mT @ whiteners)[:, None], log_dets, whiteners)

    @cached_property
    def covariances(self) -> Array:
        """The inverse matrices, packed."""
        roots = invert_lower(np.linalg.cholesky(unpack(self.cells)))
        return pack(roots.mT @ roots)

    def of_class(self, k: int) -> Precisions:
        group = slice(k % len(self.cells), k % len(self.cells) + 1)
        return Precisions(
            self.cells[group], self.log_dets[group], None if self.whiteners is None else self.whiteners[group]
        )

    @property
    def n_draws(self) -> int:
        return self.cells.shape[1]

    def quadratic(self, points: Points, n_draws: int) -> Array:
        """Each point's quadratic form under the first draws, as (group, draw, row)."""
        if self.whiteners is not None:
            white = self.whiteners @ points.columns
            return np.einsum("gpn,gpn->gn", white, white)[:, None]
        if self.n_draws == 1:
            return np.einsum("gpn,pn->gn", unpack(self.cells[:, 0]) @ points.columns, points.columns)[:, None]
        return self.cells[:, :n_draws] @ points.products

    def times(self, vectors: Array) -> Array:
        """Each matrix times its vector; `vectors` is (class, draw or 1, dimension)."""
        if self.whiteners is not None:
            return vectors @ self.whiteners.mT @ self.whiteners
        places = _triangle(vectors.shape[-1])[2]
        product = np.empty((len(vectors), self.n_draws, len(places)))
        for i, row in enumerate(places):
            product[..., i] = np.einsum("...j,...j->...", self.cells.take(row, axis=-1), vectors)
        return product

    def without(self, dimensions: Array) -> Precisions:
        """The precisions with these dimensions integrated out, which leaves zeros in their places."""
        rows, columns, places = _triangle(int(np.sqrt(2 * self.cells.shape[-1])))
        cells, log_dets = self.cells, self.log_dets
        for j in dimensions:
            column = cells.take(places[j], axis=-1)
            cells = cells - column.take(rows, axis=-1) * (column / column[..., [j]]).take(columns, axis=-1)
            cells[..., places[j]] = 0
            log_dets = log_dets - np.log(column[..., j])
        return Precisions(cells, log_dets)
