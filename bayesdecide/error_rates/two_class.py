"""With two classes, every Bayes rule is a set of thresholds on the log density ratio."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix, best_action, parse_prevalence
from bayesdecide.error_rates.quadratic_form import QuadraticForm


class LdaErrorRates(NamedTuple):
    """Error rates of the Bayes rule for two Gaussian classes with one covariance."""

    false_positive: float
    """P(decide 1 | truth 0)."""
    false_negative: float
    """P(decide 0 | truth 1)."""
    error: float
    """The share of all cases that are decided wrongly."""
    expected_cost: float
    """The risk: the mean cost per case."""


def lda_error_rates(
    distance: float, prevalence: Sequence[float] = (0.5, 0.5), costs: Sequence[float] = (1.0, 1.0)
) -> LdaErrorRates:
    """Closed-form error rates of two-class LDA with known parameters.

    With D the distance and t = log(costs[0] prevalence[0] / (costs[1] prevalence[1])),
    P(1 | 0) = 1 - Phi((t + D^2 / 2) / D) and P(0 | 1) = Phi((t - D^2 / 2) / D).

    Parameters
    ----------
    distance : float
        Mahalanobis distance between the class means (not squared).
    prevalence : pair of float
        Probabilities of class 0 and class 1.
    costs : pair of float
        The cost of missing class 0 (deciding 1) and of missing class 1 (deciding 0).

    Examples
    --------
    >>> round(lda_error_rates(1.5, prevalence=(0.7, 0.3)).false_negative, 4)
    0.4266
    """
    shares, cost_values = parse_prevalence(prevalence, (0, 1)), CostMatrix.parse(costs, (0, 1)).values
    if not 0 <= distance < np.inf:
        raise ValueError(f"distance must be a finite number of at least 0, not {distance!r}.")
    scores = [QuadraticForm(np.zeros(1), np.array([distance]), sign * distance**2 / 2) for sign in (-1, 1)]
    rates = two_class_action_rates(scores, shares, cost_values, tolerance=0)
    wrong = np.array([rates[0, 1], rates[1, 0]])
    risk = float(shares @ (rates * cost_values).sum(axis=1))
    return LdaErrorRates(float(wrong[0]), float(wrong[1]), float(shares @ wrong), risk)


def action_intervals(cost_values: Array) -> tuple[Array, Array]:
    """Split the range of P(class 1) by the action of least expected cost.

    Returns the ascending probabilities at which the action changes, and the action on each
    interval (one more of these). `cost_values` is [2 truths, actions].
    """
    gap_if_0, gap_if_1 = (row[:, None] - row for row in cost_values)
    crossing = np.sign(gap_if_0) * np.sign(gap_if_1) < 0
    cuts = np.unique(gap_if_0[crossing] / (gap_if_0 - gap_if_1)[crossing])
    edges = np.concatenate([[0], cuts, [1]])
    middles = (edges[:-1] + edges[1:]) / 2
    actions = best_action(np.column_stack([1 - middles, middles]), cost_values)[0]
    changes = np.diff(actions) != 0
    return cuts[changes], actions[np.concatenate([[True], changes])]


def two_class_action_rates(
    scores: Sequence[QuadraticForm], prevalence: Array, cost_values: Array, tolerance: float
) -> Array:
    """P(action | truth), given the law of log f1(x) - log f0(x) in each class."""
    rates = np.zeros(cost_values.shape)
    if prevalence.min() == 0 or all(score.sd == 0 for score in scores):
        # No measurement can move the probabilities, so one action is always taken.
        rates[:, best_action(prevalence[None], cost_values)[0][0]] = 1
        return rates
    cuts, actions = action_intervals(cost_values)
    thresholds = logit(cuts) - np.log(prevalence[1] / prevalence[0])
    for truth, score in enumerate(scores):
        below = np.maximum.accumulate([0, *(score.cdf(t, tolerance / 2) for t in thresholds), 1])
        np.add.at(rates[truth], actions, np.diff(below))
    return rates
