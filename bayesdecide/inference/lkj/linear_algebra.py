"""Matrix operations for PyTensor that suit small matrices and chains in parallel threads.

OpenBLAS takes one lock for every call, which leaves two chains little faster than one. Plain loops need none.
"""

from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from bayesdecide.arrays import Array

# From this size on, BLAS wins in spite of its lock.
BLAS_FROM = 17
_compiled = numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy")


@_compiled
def _product(left: Array, right: Array) -> Array:
    size, left, right = len(left), np.ascontiguousarray(left), np.ascontiguousarray(right)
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
def _solve(lower: Array, right: Array, transposed: bool) -> Array:
    size, result = len(lower), right.copy()
    for step in range(size):
        i = size - 1 - step if transposed else step
        row = result[i]
        for k in range(i + 1, size) if transposed else range(i):
            factor, known = lower[k, i] if transposed else lower[i, k], result[k]
            for j in range(size):
                row[j] -= factor * known[j]
        for j in range(size):
            row[j] /= lower[i, i]
    return result


@_compiled
def _sweep(matrices: Array) -> tuple[Array, Array]:
    """Gauss-Jordan elimination, which needs no pivoting on positive definite matrices."""
    size, log_dets, inverses = matrices.shape[1], np.zeros(len(matrices)), matrices.copy()
    pivot_row = np.empty(size)
    for m in range(len(matrices)):
        for k in range(size):
            pivot, inverses[m, k, k] = inverses[m, k, k], 1.0
            log_dets[m] += np.log(pivot)
            for j in range(size):
                pivot_row[j] = inverses[m, k, j] / pivot
            for i in range(size):
                factor, inverses[m, i, k] = inverses[m, i, k], 0.0
                for j in range(size):
                    inverses[m, i, j] -= factor * pivot_row[j]
            for j in range(size):
                inverses[m, k, j] = pivot_row[j]
    return log_dets, inverses


class Kernel(Op):
    """An operation whose values come from a Numba function, and whose results have the given ranks."""

    __props__ = ()
    function: Any
    ranks: tuple[int, ...] = (2,)

    def make_node(self, *inputs: Any) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.ranks]
        return Apply(self, [pt.as_tensor(each) for each in inputs], outputs)

    def perform(self, *arguments: Any, **options: Any) -> None:
        raise NotImplementedError('These operations run only with mode="NUMBA".')


class Product(Kernel):
    """The product of two square matrices."""

    function = staticmethod(_product)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [self(cotangents[0], inputs[1].T), self(inputs[0].T, cotangents[0])]


class SolveLower(Kernel):
    """``inv(lower) @ right``. The gradient holds for the lower triangle, which alone may vary."""

    function = staticmethod(_compiled(lambda lower, right: _solve(lower, right, False)))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        back = SolveTransposed()(inputs[0], cotangents[0])
        return [-product(back, outputs[0].T), back]


class SolveTransposed(Kernel):
    """``inv(lower.T) @ right``."""

    function = staticmethod(_compiled(lambda lower, right: _solve(lower, right, True)))


class LogDetAndInverse(Kernel):
    """Of each in a stack of positive definite matrices. Only the log determinants can be differentiated."""

    function, ranks = staticmethod(_sweep), (1, 3)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0][:, None, None] * outputs[1]]


@numba_funcify.register(Kernel)
def _funcify(op: Kernel, **options: Any) -> Any:
    return op.function


def product(left: Any, right: Any) -> Any:
    return Product()(left, right)


def solve_lower(lower: Any, right: Any) -> Any:
    return SolveLower()(lower, right)


def log_determinants(matrices: Any) -> Any:
    return LogDetAndInverse().make_node(matrices).outputs[0]
