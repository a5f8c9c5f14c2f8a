"""A stable estimate of the mean density over posterior draws, with its Monte Carlo error.

The plain mean rests on a handful of draws when rows are few or the new row is unusual. So only a power
b <= 1 of the density is averaged directly, the largest that keeps most draws effective. Under those weights a
gamma distribution is fitted to the deviance, and the remaining power 1 - b is integrated in closed form. As
the draws grow, b reaches 1 and the estimate becomes the plain mean.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array, log_softmax, softmax

# What the gamma adds to a class's log density beyond its mean is off by about the first share in all classes, and
# by the second times its root in each. Found against path sampling on four tables of few rows, and by quadrature.
COMMON_BIAS, OWN_BIAS = 0.25, 0.1


@dataclass(frozen=True)
class Averaging:
    """The constants of the estimate. A model keeps those that it was fitted with, also in its file."""

    # The power is the largest that keeps this share of the draws effective, or this many if that is fewer.
    effective_share: float = 0.4
    enough_effective_draws: float = 800
    # Keeps the gamma's mean positive for a row at the very centre of a class.
    deviance_offset: float = 1.0
    # A row's classes have much the same gamma shape, and small gaps between the estimates are mostly noise.
    # Gaps in the log below about shape_noise / sqrt(draws) lose this share of their size.
    shape_pooling: float = 0.85
    shape_noise: float = 14.0
    # Classes further apart than this, in the log of their shape or power, truly differ.
    log_gap: float = 0.6
    # The jackknife's batches are long enough to allow for autocorrelation, and few enough to be cheap.
    batch_draws: int = 32
    fewest_batches: int = 4
    most_batches: int = 32
    # Every row first meets an eighth of the draws. While its error is too large it meets a third, and then all.
    pass_divisors: Sequence[int] = (8, 3, 1)
    fewest_first_draws: int = 32
    # The error that is accepted from a fit of 4000 draws. More draws tighten it in step.
    accepted_error: float = 0.003

    def draws_in_pass(self, n_draws: int, divisor: int) -> int:
        return min(n_draws, max(n_draws // divisor, self.fewest_first_draws))


@dataclass(frozen=True)
class Estimate:
    """Log class probabilities (class, row), and the Monte Carlo variance and likely bias of the probabilities."""

    log_proba: Array
    variance: Array | float = 0.0
    bias: Array | float = 0.0


def average_densities(
    deviances: Array, log_peaks: Array, log_prevalence: Array, rule: Averaging, weights: Array | None = None
) -> Estimate:
    """Average ``exp(log_peaks - deviances / 2)`` over draws and apply Bayes' rule.

    `deviances` is (class, draw, row), and is overwritten. `log_prevalence` is (class, row or 1), and
    `weights` (draw, row) reweight the draws.
    """
    n_draws = deviances.shape[1]
    if n_draws == 1:
        return Estimate(log_softmax(log_prevalence + log_peaks[:, 0] - deviances[:, 0] / 2, axis=0))
    level = log_peaks.mean(axis=1, keepdims=True)
    deviances -= 2 * (log_peaks - level)
    centre = deviances.mean(axis=1, keepdims=True)
    deviances -= centre
    needed = min(rule.effective_share * n_draws, rule.enough_effective_draws)
    power = tempering_power(deviances, centre, needed / n_draws, rule.deviance_offset)
    rivals = softmax(power.min(axis=0) * (level - centre / 2), axis=0)
    # Any power is valid, and with a common one the errors of the classes cancel.
    power = _drawn_together(power, rivals, 1.0, rule.log_gap)

    # Consecutive draws form batches, so that the jackknife below allows for their autocorrelation.
    n_batches = min(max(n_draws // rule.batch_draws, rule.fewest_batches), rule.most_batches, n_draws)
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
    positive_mean = np.maximum(mean, 0) + rule.deviance_offset
    shape = _drawn_together(
        positive_mean**2 / variance, rivals, rule.shape_pooling, min(rule.shape_noise / np.sqrt(n_draws), rule.log_gap)
    )
    rest = (1 - power) / 2
    beyond_mean = rest * positive_mean - shape * np.log1p(rest * positive_mean / shape)
    scores = np.log(mass) + (beyond_mean - rest * mean) + (level - power * centre / 2 + log_prevalence[:, None])
    log_proba, noise = log_softmax(scores[:, 0], axis=0), (n_batches - 1) * softmax(scores[:, 1:], axis=0).var(axis=1)
    return Estimate(log_proba, noise, _likely_bias(log_proba, np.abs(beyond_mean[:, 0])))


def _likely_bias(log_proba: Array, added: Array) -> Array:
    """Of each probability (class, row), from what the gamma added to the log densities."""
    proba = np.exp(log_proba)
    common = np.maximum(*(np.abs(softmax(log_proba + sign * COMMON_BIAS * added, axis=0) - proba) for sign in (-1, 1)))
    own = (OWN_BIAS * proba) ** 2 * added
    return np.sqrt(common**2 + (1 - proba) ** 2 * own + proba**2 * np.abs(own.sum(axis=0) - own))


def tempering_power(deviations: Array, mean: Array, effective_share: float, offset: float = 1.0) -> Array:
    """The largest power of the density, up to 1, that keeps this share of the draws effective.

    The deviance, given as its mean and the deviations from it, is taken to follow a gamma distribution.
    """
    variance = np.einsum("kdn,kdn->kn", deviations, deviations)[:, None] / deviations.shape[1] + 1e-12
    mean = np.maximum(mean, 0) + offset
    excess = np.expm1(np.minimum(-np.log(effective_share) * variance / mean**2, 20))
    return np.minimum(2 * mean / variance * (excess + np.sqrt(excess * (1 + excess))), 1)


def _drawn_together(values: Array, weights: Array, share: float, reach: float) -> Array:
    """Move each class's value towards the weighted geometric mean, unless it lies far from it."""
    logs = np.log(values)
    gaps = logs - (weights * logs).sum(axis=0)
    return np.exp(logs - share * gaps / (1 + (gaps / reach) ** 2))
