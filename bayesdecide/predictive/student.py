"""The multivariate Student-t density, in parts. Infinite degrees of freedom give the Gaussian."""

import numpy as np
from scipy.special import betaln, gammaln

from bayesdecide.arrays import Array

# Stands in for infinity, where formulas need a number.
GAUSSIAN_DOF = 1e12


def combined_dof(*dofs: Array | float) -> Array:
    """The degrees of freedom of several random scale factors at once: the variances of their logs add."""
    return 1 / np.maximum(sum(1 / np.asarray(dof, dtype=float) for dof in dofs), 1 / GAUSSIAN_DOF)


def log_constant(dof: Array, p: Array | int) -> Array:
    """The log density at the centre, for a scale matrix of determinant 1."""
    return gammaln(p / 2) - betaln(dof / 2, p / 2) - p / 2 * np.log(np.pi * dof)


def deviance(distances: Array, dof: Array, p: int, scale: Array | float = 1.0) -> Array:
    """Minus twice the log density at the squared distances times `scale`, relative to the centre."""
    if np.min(dof) >= GAUSSIAN_DOF / 2:
        return distances * scale
    result = distances * (scale / dof).astype(distances.dtype)
    result = _log1p_single(result) if result.dtype == np.float32 else np.log1p(result, out=result)
    result *= (dof + p).astype(distances.dtype)
    return result


def _log1p_single(values: Array) -> Array:
    """NumPy vectorises `log` on more processors than `log1p`. What rounding takes from 1 + x is put back."""
    sums = values + 1
    values -= sums - 1
    values /= sums
    values += np.log(sums, out=sums)
    return values
