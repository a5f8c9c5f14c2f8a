"""Matrix operations for PyTensor that suit small matrices and chains in parallel threads.

OpenBLAS takes one lock for every call, which leaves two chains little faster than one. Plain loops need none.
PyTensor compiles each slice, transpose and broadcast by itself, while one of these is compiled once for all uses.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from bayesdecide.arrays import Array

# From this size on, BLAS wins in spite of its lock.
BLAS_FROM = 17
# Only compiled code calls these functions, so they need no wrappers.
NO_WRAPPERS: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_compiled = numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy", **NO_WRAPPERS)


class Kernel(Op):
    """An operation whose values come from a Numba function, and whose results have the given ranks.

    `derivative` takes the inputs, the outputs and their cotangents, and gives the cotangents of the first inputs.
    """

    __props__ = ("function",)
    derivative: Callable[..., list[Any]]

    def __init__(self, function: Callable[..., Any], ranks: tuple[int, ...], shown: int | None) -> None:
        self.function, self.ranks, self.default_output = function, ranks, shown

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.ranks]
        return Apply(self, [pt.as_tensor(each) for each in inputs], outputs)

    def perform(self, *arguments: Any, **options: Any) -> None:
        raise NotImplementedError('These operations run only with mode="NUMBA".')

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        found = self.derivative(*inputs, *outputs, *cotangents)
        return found + [grad_not_implemented(self, i, inputs[i]) for i in range(len(found), len(inputs))]


@numba_funcify.register(Kernel)
def _funcify(op: Kernel, **options: Any) -> Any:
    return op.function


def _kernel(*ranks: int, shown: int | None = None) -> Callable[[Callable[..., Any]], Any]:
    """With `shown`, a call gives only that result, and the others are kept for the derivative."""
    return lambda function: Kernel(_compiled(function), ranks, shown)


@_kernel(1, 1, 2)
def parts(values: Array) -> tuple[Array, Array, Array]:
    """A vector cut into two of length p, and the cells below the diagonal of a p x p matrix."""
    p = int(np.sqrt(2 * len(values))) - 1
    first, second, below = np.empty(p), np.empty(p), np.zeros((p, p))
    for i in range(p):
        first[i], second[i] = values[i], values[p + i]
        for j in range(i):
            below[i, j] = values[2 * p + i * (i - 1) // 2 + j]
    return first, second, below


@_kernel(1)
def _joined(first: Array, second: Array, below: Array) -> Array:
    p = len(first)
    values = np.empty(p * (p + 3) // 2)
    for i in range(p):
        values[i], values[p + i] = first[i], second[i]
        for j in range(i):
            values[2 * p + i * (i - 1) // 2 + j] = below[i, j]
    return values


@_kernel(2)
def with_diagonal(matrix: Array, values: Array) -> Array:
    """With `values` added to its diagonal."""
    result = matrix.copy()
    for i in range(len(values)):
        result[i, i] += values[i]
    return result


@_kernel(1)
def _diagonal(matrix: Array) -> Array:
    values = np.empty(len(matrix))
    for i in range(len(matrix)):
        values[i] = matrix[i, i]
    return values


@_compiled
def _transposed(matrix: Array) -> Array:
    size = len(matrix)
    result = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            result[i, j] = matrix[j, i]
    return result


@_kernel(2)
def scale_columns(matrix: Array, factors: Array) -> Array:
    size = len(matrix)
    result = np.empty((size, size))
    for i in range(size):
        for j in range(size):
            result[i, j] = matrix[i, j] * factors[j]
    return result


@_compiled
def _column_dots(left: Array, right: Array) -> Array:
    dots = np.zeros(len(left))
    for i in range(len(left)):
        for j in range(len(left)):
            dots[j] += left[i, j] * right[i, j]
    return dots


@_compiled
def _product(left: Array, right: Array) -> Array:
    size = len(left)
    if size >= BLAS_FROM:
        return left @ right
    result = np.zeros((size, size))
    for i in range(size):
        for k in range(size):
            factor = left[i, k]
            for j in range(size):
                result[i, j] += factor * right[k, j]
    return result


@_compiled
def _solve(lower: Array, right: Array, is_transposed: bool) -> Array:
    size, result = len(lower), right.copy()
    for step in range(size):
        i = size - 1 - step if is_transposed else step
        row = result[i]
        for k in range(i + 1, size) if is_transposed else range(i):
            factor, known = lower[k, i] if is_transposed else lower[i, k], result[k]
            for j in range(size):
                row[j] -= factor * known[j]
        for j in range(size):
            row[j] *= 1 / lower[i, i]
    return result


@_kernel(2)
def solve_lower(lower: Array, right: Array) -> Array:
    """``inv(lower) @ right``. The derivative holds for the lower triangle, which alone may vary."""
    return _solve(lower, right, np.bool_(False))


@_kernel(2)
def _solve_transposed(lower: Array, right: Array) -> Array:
    return _solve(lower, right, np.bool_(True))


@_kernel(1, 2, shown=0)
def trace_of_form(rows: Array, symmetric: Array) -> tuple[Array, Array]:
    """The trace of ``rows @ symmetric @ rows.T``, in parts by column. Only their sum can be differentiated."""
    half = _product(rows, symmetric)
    return _column_dots(half, rows), half


@_kernel(1, 3, shown=0)
def log_determinants(root: Array, others: Array) -> tuple[Array, Array]:
    """Of ``root.T @ root`` plus each of the others, by Gauss-Jordan elimination: no pivoting is needed."""
    size, log_dets, inverses = len(root), np.zeros(len(others)), others.copy()
    common, pivot_row = _product(_transposed(root), root) if len(others) else root, np.empty(size)
    for m in range(len(others)):
        for i in range(size):
            for j in range(size):
                inverses[m, i, j] += common[i, j]
        for k in range(size):
            pivot, inverses[m, k, k] = inverses[m, k, k], 1.0
            log_dets[m] += np.log(pivot)
            for j in range(size):
                pivot_row[j] = inverses[m, k, j] * (1 / pivot)
            for i in range(size):
                factor, inverses[m, i, k] = inverses[m, i, k], 0.0
                for j in range(size):
                    inverses[m, i, j] -= factor * pivot_row[j]
            for j in range(size):
                inverses[m, k, j] = pivot_row[j]
    return log_dets, inverses


@_kernel(2)
def _times_weighted_sum(left: Array, matrices: Array, weights: Array) -> Array:
    size = len(left)
    total = np.zeros((size, size))
    for m in range(len(matrices)):
        for i in range(size):
            for j in range(size):
                total[i, j] += weights[m] * matrices[m, i, j]
    return _product(left, total) if len(matrices) else total


transposed: Any = Kernel(_transposed, (2,), None)
product: Any = Kernel(_product, (2,), None)
column_dots: Any = Kernel(_column_dots, (1,), None)


def column_squares(matrix: Any) -> Any:
    return column_dots(matrix, matrix)


parts.derivative = lambda values, first, second, below, *slopes: [_joined(*slopes)]
with_diagonal.derivative = lambda matrix, values, result, slope: [slope, _diagonal(slope)]
transposed.derivative = lambda matrix, result, slope: [transposed(slope)]
scale_columns.derivative = lambda matrix, factors, result, slope: [
    scale_columns(slope, factors),
    column_dots(slope, matrix),
]
column_dots.derivative = lambda left, right, dots, slope: [scale_columns(right, slope), scale_columns(left, slope)]
product.derivative = lambda left, right, result, slope: [product(slope, transposed(right))]
solve_lower.derivative = lambda lower, right, result, slope: [
    -product(_solve_transposed(lower, slope), transposed(result))
]
trace_of_form.derivative = lambda rows, symmetric, trace, half, slope, _: [scale_columns(half, 2 * slope)]
log_determinants.derivative = lambda root, others, log_dets, inverses, slope, _: [
    _times_weighted_sum(root, inverses, 2 * slope)
]
