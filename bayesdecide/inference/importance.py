"""Pareto-smoothed importance weights that leave one row out of a sampled posterior."""

import numpy as np

from bayesdecide.arrays import Array

# Past this Pareto shape the weights cannot be trusted (Vehtari and others, 2024).
UNRELIABLE_SHAPE = 0.7
FEWEST_DRAWS = 25


def left_out_weights(log_likelihood: Array) -> tuple[Array, Array]:
    """Weights (draw, row) from each row's log likelihood under each draw, and each row's Pareto shape."""
    from arviz_stats.base import array_stats

    weights, shapes = np.ones(log_likelihood.shape), np.zeros(log_likelihood.shape[1])
    # Weights within a factor of 20 of each other have no tail to smooth.
    uneven = np.ptp(log_likelihood, axis=0) > 3
    log_weights = -log_likelihood
    if len(log_likelihood) < FEWEST_DRAWS:
        shapes[uneven] = np.inf
    elif uneven.any():
        with np.errstate(all="ignore"):  # The shapes say the same.
            smoothed, shapes[uneven] = array_stats.psislw(log_likelihood[:, uneven].T)  # It negates its input.
        log_weights[:, uneven] = smoothed.T
    np.exp(log_weights - log_weights.max(axis=0), out=weights)
    return weights, np.nan_to_num(shapes, nan=np.inf)
