"""Means at a stated prevalence, and their intervals when the predictions are dependent."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtri, stdtr, stdtrit

from bayesdecide.arrays import Array


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


UNDEFINED = Interval(np.nan, np.nan, np.nan)


def case_weights(truth: Array, prevalence: Array, rows: Array | None = None) -> Array:
    """Weights that share each class's prevalence among its rows, and a row's among its predictions."""
    share = np.ones(len(truth)) if rows is None else 1 / np.bincount(rows)[rows]
    return share * prevalence[truth] / np.bincount(truth, share)[truth]


class Uncertainty:
    """Intervals for weighted means over predictions.

    Variances are taken between subjects within each class, so repeats and repeated measurements add no
    false precision, and are then multiplied by `inflation` for the dependence between folds.
    """

    def __init__(self, truth: Array, subjects: Array, weights: Array, inflation: float, level: float) -> None:
        self.truth, self.weights, self.inflation, self.level = truth, weights, inflation, check_level(level)
        self.subjects = np.unique(subjects, return_inverse=True)[1]
        self.tail = (1 - level) / 2
        cells, cell = np.unique(truth * len(truth) + self.subjects, return_inverse=True)
        self.class_subjects = np.bincount(cells // len(truth))
        self.heaviest_subject = np.zeros(len(self.class_subjects))
        np.maximum.at(self.heaviest_subject, cells // len(truth), np.bincount(cell, weights))

    def variance(self, values: Array) -> tuple[float, float]:
        """The variance of the weighted mean, and Satterthwaite's degrees of freedom."""
        totals = np.bincount(self.truth, self.weights)
        class_means = np.bincount(self.truth, self.weights * values) / np.where(totals > 0, totals, 1)
        degrees = np.maximum(self.class_subjects - 1, 1)
        residuals = self.weights * (values - class_means[self.truth]) * np.sqrt(1 + 1 / degrees)[self.truth]
        variance = self.inflation * (np.bincount(self.subjects, residuals) ** 2).sum()
        by_class = np.bincount(self.truth, residuals**2)
        if by_class.sum() == 0:
            return float(variance), float(degrees.sum())
        shares = by_class / by_class.sum()
        return float(variance), min(float(1 / (shares**2 / degrees).sum()), max(int(self.subjects.max()), 1))

    def loss(self, values: Array, least: Array, most: Array) -> Interval:
        """A mean loss that lies between `least` and `most` in each class, by Fay and Feuer's gamma interval.

        Its upper end allows for one more bad case than was seen, and its lower end for half a case of
        doubt, so it is never a point.
        """
        floor = float(self.weights @ least[self.truth])
        excess = max(float(self.weights @ values) - floor, 0)
        low, high = gamma_limits(excess, self.variance(values)[0], self._one_case(most - least), self.tail)
        return Interval(floor + excess, floor + low, min(floor + high, float(self.weights @ most[self.truth])))

    def difference(self, gaps: Array, spans: Array) -> tuple[Interval, float]:
        """The mean of paired differences with its t interval, and the two-sided p-value.

        One unseen disagreement, as large as `spans` allows in a class, is added to the variance:
        two rules that agree on a few dozen rows are not thereby shown to be the same.
        """
        estimate = float(self.weights @ gaps)
        variance, degrees = self.variance(gaps)
        error = np.sqrt(variance + self._one_case(spans) ** 2)
        margin = float(stdtrit(degrees, 1 - self.tail) * error)
        p_value = 2 * float(stdtr(degrees, -abs(estimate) / error)) if error > 0 else 1.0
        return Interval(estimate, estimate - margin, estimate + margin), p_value

    def share(self, hits: Array, among: Array) -> Interval:
        """The weighted share of `among` that are `hits`, by Wilson's interval on the effective subjects."""
        weights = self.weights * among
        if not weights.any():
            return UNDEFINED
        return self.wilson(float(weights @ hits / weights.sum()), self.effective_size(among))

    def effective_size(self, among: Array) -> float:
        """Kish's effective number of subjects, less the dependence between folds."""
        totals = np.bincount(self.subjects, self.weights * among)
        return float(totals.sum() ** 2 / (totals @ totals) / self.inflation)

    def wilson(self, share: float, size: float) -> Interval:
        share = min(max(share, 0.0), 1.0)
        low, high = wilson_limits(share, size, self.tail)
        if self.inflation > 1:  # Folds are worth so few subjects that Wilson's limit keeps too far from 0 and 1.
            jeffreys = betaincinv(share * size + 0.5, (1 - share) * size + 0.5, [self.tail, 1 - self.tail])
            low, high = min(low, float(jeffreys[0])), max(high, float(jeffreys[1]))
        return Interval(share, low, high)

    def _one_case(self, spans: Array) -> float:
        """The most that one subject can add to a mean."""
        return float((self.heaviest_subject * spans[: len(self.heaviest_subject)]).max())


def wilson_limits(share: float, size: float, tail: float) -> tuple[float, float]:
    pull = float(ndtri(tail)) ** 2 / size
    centre = (share + pull / 2) / (1 + pull)
    margin = float(np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)) / (1 + pull)
    return min(max(centre - margin, 0.0), share), max(min(centre + margin, 1.0), share)


def gamma_limits(mean: float, variance: float, step: float, tail: float) -> tuple[float, float]:
    """Of a mean that is at least 0, and to which one more case could add `step`."""
    return _gamma_quantile(mean, variance + step**2 / 4, tail), _gamma_quantile(
        mean + step, variance + step**2, 1 - tail
    )


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level


def holm(p_values: Array) -> Array:
    """P-values adjusted so that the chance of any false claim among them is held."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _gamma_quantile(mean: float, variance: float, share: float) -> float:
    if mean**2 == 0 or variance == 0:
        return mean
    return float(gammaincinv(mean**2 / variance, share) * variance / mean)
