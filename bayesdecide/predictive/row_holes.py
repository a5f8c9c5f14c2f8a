"""Integrate out each row's own holes, for many rows and draws at once.

With precision P and holes h, a row's squared distance falls by g' inv(P[h, h]) g, where g is the part of
P (x - mean) in the holes. Where most cells are holes, the covariance of the others is the smaller matrix to solve.
Working arrays end in (row, class or group, draw), so that every step is one pass over long runs of memory.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayesdecide.arrays import Array, blocks

# The triangular factors of a block of rows hold at most about this many numbers.
FACTOR_CELLS = 2**19


def solved(
    matrices: Array, locations: Array, rows: Array, chosen: Array, are_precisions: bool
) -> Iterator[tuple[slice, Array, Array]]:
    """For blocks of rows: the whitened vectors (cell, row, class, draw) and log determinants (row, group, draw).

    `matrices` are (dimension, dimension, group, draw), `locations` (dimension, class, draw or 1), and `chosen`
    marks equally many cells in each of `rows`. The vector is a row's offset, or with precisions its pull.
    """
    p, size = len(matrices), int(np.count_nonzero(chosen[0]))
    places = chosen.nonzero()[1].reshape(len(rows), size).T
    if are_precisions:
        locations = np.einsum("ij...,j...->i...", matrices, locations)
    width = max(matrices[0, 0].size, locations[0].size)
    for block in blocks(len(rows), max(size**2, p) * width, FACTOR_CELLS):
        cells, some = places[:, block], rows[block]
        if are_precisions:
            some = (some @ matrices.reshape(p, -1)).reshape(len(some), *matrices.shape[1:])
        own = some[np.arange(len(some)), cells]
        offsets = (own if are_precisions else own[..., None, None]) - locations[cells]
        yield block, *_whitened(matrices, cells, offsets)


def _whitened(matrices: Array, cells: Array, vectors: Array) -> tuple[Array, Array]:
    """Cholesky's factorisation of each row's own submatrix, a column at a time, with forward substitution."""
    size, n_rows = cells.shape
    factor = np.empty((size, size, n_rows, *matrices.shape[2:]))
    white = np.empty((size, *np.broadcast_shapes(vectors.shape[1:], factor.shape[2:])))
    log_det, flat = np.zeros(factor.shape[2:]), matrices.reshape(-1, *matrices.shape[2:])
    for j in range(size):
        column, vector = flat.take(cells[j:] * len(matrices) + cells[j], axis=0), vectors[j]
        if j:
            column -= np.einsum("ik...,k...->i...", factor[j:, :j], factor[j, :j])
            vector = vector - np.einsum("k...,k...->...", factor[j, :j], white[:j])
        log_det += np.log(column[0])
        root = np.sqrt(column[0])
        np.divide(column, root, out=factor[j:, j])
        np.divide(vector, root, out=white[j])
    return white, log_det
