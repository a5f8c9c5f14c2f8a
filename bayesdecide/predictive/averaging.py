"""A stable estimate of the mean density over posterior draws, with its Monte Carlo error.

The plain mean rests on a handful of draws when rows are few or the new row is unusual. So only a power
b <= 1 of the density is averaged directly, the largest that keeps most draws effective. Under those weights a
gamma distribution is fitted to the deviance, and the remaining power 1 - b is integrated in closed form. As
the draws grow, b reaches 1 and the estimate becomes the plain mean.
"""

from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array, log_softmax, softmax

EFFECTIVE_SHARE = 0.4
ENOUGH_EFFECTIVE_DRAWS = 800
BATCH_DRAWS, FEWEST_BATCHES, MOST_BATCHES = 32, 4, 32
# Keeps the gamma's mean positive for a row at the very centre of a class.
DEVIANCE_OFFSET = 1.0
# A row's classes have much the same gamma shape, and small gaps between the estimates are mostly noise.
# Gaps in the log below about SHAPE_NOISE / sqrt(draws) lose this share of their size.
SHAPE_POOLING, SHAPE_NOISE = 0.85, 14.0
# Classes further apart than this, in the log of their shape or power, truly differ.
LOG_GAP = 0.6


@dataclass(frozen=True)
class Estimate:
    """Log class probabilities (class, row) and the Monte Carlo variance of the probabilities."""

    log_proba: Array
    variance: Array | float = 0.0


def average_densities(
    deviances: Array, log_peaks: Array, log_prevalence: Array, weights: Array | None = None
) -> Estimate:
    """Average ``exp(log_peaks - deviances / 2)`` over draws and apply Bayes' rule.

    `deviances` is (class, draw, row), and is overwritten. `weights` (draw, row) reweight the draws.
    """
    n_draws = deviances.shape[1]
    if n_draws == 1:
        return Estimate(log_softmax(log_prevalence[:, None] + log_peaks[:, 0] - deviances[:, 0] / 2, axis=0))
    level = log_peaks.mean(axis=1, keepdims=True)
    deviances -= 2 * (log_peaks - level)
    centre = deviances.mean(axis=1, keepdims=True)
    deviances -= centre
    needed = min(EFFECTIVE_SHARE * n_draws, ENOUGH_EFFECTIVE_DRAWS)
    power = tempering_power(deviances, centre, needed / n_draws)
    rivals = softmax(power.min(axis=0) * (level - centre / 2), axis=0)
    # Any power is valid, and with a common one the errors of the classes cancel.
    power = _drawn_together(power, rivals, 1.0, LOG_GAP)

    # Consecutive draws form batches, so that the jackknife below allows for their autocorrelation.
    n_batches = min(max(n_draws // BATCH_DRAWS, FEWEST_BATCHES), MOST_BATCHES, n_draws)
    batches = np.arange(n_draws) * n_batches // n_draws == np.arange(n_batches)[:, None]
    subsets = np.vstack([np.ones(n_draws), ~batches])
    terms = deviances * (-power / 2)
    np.exp(terms, out=terms)
    if weights is not None:
        terms *= weights
    mass = np.maximum(subsets @ terms, 1e-300)
    terms *= deviances
    mean = subsets @ terms / mass
    terms *= deviances
    variance = np.maximum(subsets @ terms / mass - mean**2, 1e-12)

    mean += centre
    positive_mean = np.maximum(mean, 0) + DEVIANCE_OFFSET
    shape = _drawn_together(
        positive_mean**2 / variance, rivals, SHAPE_POOLING, min(SHAPE_NOISE / np.sqrt(n_draws), LOG_GAP)
    )
    rest = (1 - power) / 2
    remainder = rest * (positive_mean - mean) - shape * np.log1p(rest * positive_mean / shape)
    scores = np.log(mass) + remainder + (level - power * centre / 2 + log_prevalence[:, None, None])
    return Estimate(log_softmax(scores[:, 0], axis=0), (n_batches - 1) * softmax(scores[:, 1:], axis=0).var(axis=1))


def tempering_power(deviations: Array, mean: Array, effective_share: float) -> Array:
    """The largest power of the density, up to 1, that keeps this share of the draws effective.

    The deviance, given as its mean and the deviations from it, is taken to follow a gamma distribution.
    """
    variance = np.einsum("kdn,kdn->kn", deviations, deviations)[:, None] / deviations.shape[1] + 1e-12
    mean = np.maximum(mean, 0) + DEVIANCE_OFFSET
    excess = np.expm1(np.minimum(-np.log(effective_share) * variance / mean**2, 20))
    return np.minimum(2 * mean / variance * (excess + np.sqrt(excess * (1 + excess))), 1)


def _drawn_together(values: Array, weights: Array, share: float, reach: float) -> Array:
    """Move each class's value towards the weighted geometric mean, unless it lies far from it."""
    logs = np.log(values)
    gaps = logs - (weights * logs).sum(axis=0)
    return np.exp(logs - share * gaps / (1 + (gaps / reach) ** 2))
