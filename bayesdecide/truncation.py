"""Gaussians that are cut off at limits: the mass that is left, its moments, and draws from it."""

from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from bayesdecide.arrays import Array, outer

# Expectation propagation has settled to about four digits after this many passes over the limits.
SWEEPS = 4
# Standard scores past which a limit cuts off nothing, and past which squares would lose all their digits.
NO_CUT, FAR_CUT = 40.0, -1e5


class Truncated(NamedTuple):
    """The log probability (row,) of lying past all limits, and the mean and covariance there."""

    log_mass: Array
    mean: Array
    covariance: Array


def truncated(mean: Array, covariance: Array, limits: Array, sides: Array) -> Truncated:
    """Exact for one limit in a row, and by expectation propagation for several.

    `mean`, `limits` and `sides` are (row, cell). A side is 1 above the limit, -1 below it and 0 without one.
    """
    gaps, covariance = np.where(sides == 0, 0, limits - mean), covariance.copy()
    # Each limit is stood in for by a factor exp(level + slope * x - precision * x ** 2 / 2).
    shift, levels, slopes, precisions = np.zeros((4, *mean.shape))
    log_det = np.zeros(len(mean))
    for _ in range(1 if np.count_nonzero(sides, axis=1).max() == 1 else SWEEPS):
        for j in np.flatnonzero(sides.any(axis=0)):
            column, side = covariance[:, :, j].copy(), sides[:, j]
            variance = 1 / np.maximum(1 / column[:, j] - precisions[:, j], 1e-12 / column[:, j])
            centre, sd = variance * (shift[:, j] / column[:, j] - slopes[:, j]), np.sqrt(variance)
            score = np.where(side == 0, NO_CUT, np.maximum(side * (centre - gaps[:, j]) / sd, FAR_CUT))
            pull, kept = tail_moments(score)
            precision = (1 / kept - 1) / variance
            slope = ((centre + side * sd * pull) / kept - centre) / variance
            spread = 2 * centre * slope + slope**2 * variance - precision * centre**2
            levels[:, j] = log_ndtr(score) - (np.log(kept) + spread * kept) / 2

            more_precision, more_slope = precision - precisions[:, j], slope - slopes[:, j]
            growth = np.maximum(1 + more_precision * column[:, j], 1e-12)  # Rounding, where a class is flat.
            shift += column * ((more_slope - more_precision * shift[:, j]) / growth)[:, None]
            covariance -= (more_precision / growth)[:, None, None] * outer(column)
            log_det += np.log(growth)
            precisions[:, j], slopes[:, j] = precision, slope
    return Truncated(levels.sum(axis=1) + ((slopes * shift).sum(axis=1) - log_det) / 2, mean + shift, covariance)


def tail_moments(score: Array) -> tuple[Array, Array]:
    """The mean and variance of a standard normal that lies above minus `score`."""
    pull = np.sqrt(2 / np.pi) / erfcx(-score / np.sqrt(2))
    return pull, np.clip(1 - pull * (pull + score), 1e-6, 1)


def truncated_draws(mean: Array, sd: Array, limits: Array, sides: Array, rng: np.random.Generator) -> Array:
    """Independent normal draws, each past its limit if it has one."""
    score = np.where(sides == 0, NO_CUT, sides * (mean - limits) / sd)
    inwards = ndtri_exp(log_ndtr(score) - rng.standard_exponential(mean.shape))
    return mean - np.where(sides == 0, 1, sides) * sd * inwards
