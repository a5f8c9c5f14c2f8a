"""Measures of a rule as a test for one class."""

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.scoring.intervals import UNDEFINED, Interval, Uncertainty


def diagnostic_measures(
    uncertainty: Uncertainty, proba: Array, actions: Array, positive: int, can_refer: bool
) -> pd.DataFrame:
    """Sensitivity, specificity, predictive values, AUC and referral rates, with their intervals.

    A referred case counts as neither detected nor cleared, so it lowers sensitivity or specificity.
    """
    is_positive = uncertainty.truth == positive
    referred = actions >= proba.shape[1]
    called, cleared = actions == positive, (actions != positive) & ~referred
    measures = {
        "sensitivity": uncertainty.share(called, is_positive),
        "specificity": uncertainty.share(cleared, ~is_positive),
        "positive_predictive_value": _predictive_value(uncertainty, called, is_positive),
        "negative_predictive_value": _predictive_value(uncertainty, cleared, ~is_positive),
        "auc": _auc(uncertainty, proba[:, positive], is_positive),
    }
    if can_refer:
        measures["referred"] = uncertainty.share(referred, np.ones_like(referred))
        measures["referred_of_positives"] = uncertainty.share(referred, is_positive)
        measures["referred_of_negatives"] = uncertainty.share(referred, ~is_positive)
    return pd.DataFrame(list(measures.values()), index=pd.Index(list(measures), name="measure"))


def _predictive_value(uncertainty: Uncertainty, chosen: Array, right: Array) -> Interval:
    """Bayes' rule on two rates, whose intervals are joined by recovering their variances (MOVER).

    Unlike an interval on the share of `chosen` that are right, this holds at any stated prevalence.
    """
    true, false = (
        np.nan_to_num(uncertainty.share(chosen, side)) * (uncertainty.weights @ side) for side in (right, ~right)
    )
    if true[0] + false[0] == 0:
        return UNDEFINED
    return Interval(true[0] / (true[0] + false[0]), _lowest_share(true, false), 1 - _lowest_share(false, true))


def _lowest_share(part: Array, rest: Array) -> float:
    """The lower limit of part / (part + rest), from the (estimate, low, high) of each."""
    if part[1] <= 0:
        return 0.0
    # The odds r at which part - r * rest is one recovered margin above 0; a quadratic in r.
    constant = part[1] * (2 * part[0] - part[1])
    square = rest[2] * (2 * rest[0] - rest[2])
    half_slope = part[0] * rest[0]
    return float(constant / (constant + half_slope + np.sqrt(max(half_slope**2 - square * constant, 0))))


def _auc(uncertainty: Uncertainty, score: Array, is_positive: Array) -> Interval:
    """The area under the ROC curve, with DeLong's variance inside a Wilson interval."""
    weights = uncertainty.weights
    totals = np.where(is_positive, weights @ is_positive, weights @ ~is_positive)
    if not totals.all():
        return UNDEFINED
    negatives_below, positives_below = (share_below(score, weights * side) for side in (~is_positive, is_positive))
    placements = np.where(is_positive, negatives_below, 1 - positives_below)
    area = float((weights * placements / totals)[is_positive].sum())
    variance = uncertainty.variance(placements / totals)[0]
    # The variance is at most that of a share in the smaller side, which also serves perfect separation.
    size = min(uncertainty.effective_size(side) for side in (is_positive, ~is_positive))
    if variance > 1e-20:
        size = max(size, area * (1 - area) / variance)
    return uncertainty.wilson(area, size)


def share_below(score: Array, weights: Array) -> Array:
    """For each row, the share of the weight at lower scores, with half of any tie."""
    ranks = np.unique(score, return_inverse=True)[1]
    mass = np.bincount(ranks, weights) / weights.sum()
    return (np.cumsum(mass) - mass / 2)[ranks]
