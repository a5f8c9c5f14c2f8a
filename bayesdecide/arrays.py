"""Array types and small numerical helpers that every layer uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

# Working arrays of about this many numbers stay in the processor's cache.
BLOCK_CELLS = 2**17


def blocks(n_rows: int, cells_per_row: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Cut the rows into slices whose working arrays have a bounded size."""
    step = max(1, cells // max(1, cells_per_row))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def equal_groups(keys: Array) -> list[Array]:
    """The positions of equal keys, in rising order, for each different key along the first axis."""
    _, groups, sizes = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_inverse=True, return_counts=True)
    return np.split(np.argsort(groups.ravel(), kind="stable"), sizes.cumsum()[:-1])


def log_sum_exp(values: Array, axis: int) -> Array:
    """As SciPy's, at a fraction of its overhead. Keeps the axis; all -inf gives -inf."""
    largest = np.maximum(values.max(axis=axis, keepdims=True), -np.finfo(values.dtype).max)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(values - largest).sum(axis=axis, keepdims=True))


def softmax(values: Array, axis: int) -> Array:
    """Turn log weights into weights that sum to 1 along the axis."""
    weights = values - values.max(axis=axis, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=axis, keepdims=True)
    return weights


def log_softmax(values: Array, axis: int) -> Array:
    """The log of `softmax`, accurate far into the tails."""
    shifted = values - values.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def log_or_minus_inf(values: Array) -> Array:
    """The log of numbers that may be 0."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def outer(vectors: Array) -> Array:
    """The outer product of each vector along the last axis with itself."""
    return vectors[..., :, None] * vectors[..., None, :]


def diagonal(matrices: Array) -> Array:
    """The diagonal of each matrix in a stack."""
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def bartlett(dof: Array, size: int, rng: np.random.Generator) -> Array:
    """For each entry of `dof`, the lower-triangular root of a draw from a standard Wishart distribution."""
    steps = np.arange(size)
    roots = rng.standard_normal((*dof.shape, size, size)) * (steps[:, None] > steps)
    roots[..., steps, steps] = np.sqrt(rng.chisquare(dof[..., None] - steps))
    return roots


def invert_lower(matrices: Array) -> Array:
    """Invert a stack of lower-triangular matrices by halves, several times faster than one by one."""
    size = matrices.shape[-1]
    if size == 1:
        return 1 / matrices
    if matrices.size < 2000 and size <= 16:  # The upper form is inverted without pivoting.
        return np.linalg.inv(matrices.mT).mT
    half, inverse = size // 2, np.zeros(matrices.shape)
    first = inverse[..., :half, :half] = invert_lower(matrices[..., :half, :half])
    second = inverse[..., half:, half:] = invert_lower(matrices[..., half:, half:])
    inverse[..., half:, :half] = -second @ (matrices[..., half:, :half] @ first)
    return inverse


def sum_of_squares(values: Array) -> float:
    """In one pass and without BLAS, whose threads would spin for a while afterwards."""
    cells = values.ravel(order="K")
    with np.errstate(over="ignore", invalid="ignore"):
        return np.einsum("i,i", cells, cells)
