"""Calibration by logistic regression of the truth on the log odds that were stated (Cox, 1958)."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from bayesdecide.arrays import Array
from bayesdecide.scoring.intervals import UNDEFINED, Interval, Uncertainty
from bayesdecide.scoring.scores import PROBABILITY_FLOOR

MOST_STEPS, SETTLED = 200, 1e-10


def calibration_measures(uncertainty: Uncertainty, proba: Array, is_positive: Array) -> pd.DataFrame:
    """The slope, and the intercept with the slope held at 1. The slope is NaN where the classes do not overlap."""
    log_odds = logit(np.clip(proba, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR))
    ones, counts = np.ones((len(proba), 1)), uncertainty.weights > 0
    positives, negatives = log_odds[is_positive & counts], log_odds[~is_positive & counts]
    slope = intercept = UNDEFINED
    if len(positives) and len(negatives):
        intercept = _last_coefficient(uncertainty, ones, log_odds, is_positive)
        if positives.min() < negatives.max() and negatives.min() < positives.max():
            slope = _last_coefficient(uncertainty, np.column_stack([ones, log_odds]), 0 * log_odds, is_positive)
    return pd.DataFrame(
        [slope, intercept], index=pd.Index(["calibration_slope", "calibration_intercept"], name="measure")
    )


def _last_coefficient(uncertainty: Uncertainty, design: Array, offset: Array, outcome: Array) -> Interval:
    """By Newton's method. Its variance is the sandwich's or, where that is smaller, the model's own."""
    weights, coefficients = uncertainty.weights, np.zeros(design.shape[1])

    def loss(trial: Array) -> float:
        return float(weights @ np.logaddexp(0, np.where(outcome, -1, 1) * (offset + design @ trial)))

    for _ in range(MOST_STEPS):
        fitted = expit(offset + design @ coefficients)
        inverse = np.linalg.pinv(design.T * (weights * fitted * (1 - fitted)) @ design)
        step = inverse @ (design.T @ (weights * (outcome - fitted)))
        while loss(coefficients + step) > loss(coefficients) and np.abs(step).max() > SETTLED:
            step /= 2
        coefficients += step
        if np.abs(step).max() <= SETTLED:
            break
    pulls = design @ inverse[-1]
    sandwich, degrees = uncertainty.variance(pulls * (outcome - fitted))
    modelled = weights @ (pulls**2 * fitted * (1 - fitted)) / uncertainty.effective_size(np.ones(len(design)))
    margin = stdtrit(degrees, 1 - uncertainty.tail) * np.sqrt(max(sandwich, modelled))
    return Interval(coefficients[-1], coefficients[-1] - margin, coefficients[-1] + margin)
