"""What each prediction loses, and scores that are not means of such losses."""

from typing import NamedTuple

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.decision import best_action

# Log loss treats a smaller probability of the true class as this one, so that it stays finite.
PROBABILITY_FLOOR = 1e-15
CALIBRATION_BINS = 5


class Loss(NamedTuple):
    """A loss per prediction, and its range in each class."""

    values: Array
    least: Array
    most: Array


def losses(proba: Array, truth: Array, cost_values: Array) -> dict[str, Loss]:
    """Cost, error, referral (if the costs offer one), log loss and Brier score of each prediction.

    An error is a decision for a wrong class; a referral is no error, but has its cost.
    The Brier score is halved for two classes, as in scikit-learn.
    """
    n_classes, n_actions = cost_values.shape
    actions = best_action(proba, cost_values)[0]
    referred = actions >= n_classes
    zeros, ones = np.zeros(n_classes), np.ones(n_classes)
    of_truth = proba[np.arange(len(truth)), truth]
    log_loss = -np.log(np.clip(of_truth, PROBABILITY_FLOOR, 1))
    # Log loss has no bound worth the name. In its place stands the worst seen, a miss at the rule's usual
    # confidence, or one at 1 in 100.
    usual_miss = -np.log(max(float(np.median(1 - proba.max(axis=1))), PROBABILITY_FLOOR))
    brier_scale = 0.5 if n_classes == 2 else 1.0
    brier = brier_scale * ((proba - np.eye(n_classes)[truth]) ** 2).sum(axis=1)
    found = {
        "cost": Loss(cost_values[truth, actions], cost_values.min(axis=1), cost_values.max(axis=1)),
        "error": Loss(((actions != truth) & ~referred).astype(float), zeros, ones),
        "referred": Loss(referred.astype(float), zeros, ones),
        "log_loss": Loss(log_loss, zeros, ones * max(log_loss.max(), usual_miss, np.log(100))),
        "brier": Loss(brier, zeros, ones * 2 * brier_scale),
    }
    if n_actions == n_classes:
        del found["referred"]
    return found


def count_floored(proba: Array, truth: Array, rows: Array) -> int:
    """The number of rows whose true class got a probability below the floor."""
    return len(np.unique(rows[proba[np.arange(len(truth)), truth] < PROBABILITY_FLOOR]))


def probability_bins(proba: Array, n_bins: int) -> Array:
    """The bin of each probability, among bins of equal width."""
    return np.minimum((proba * n_bins).astype(int), n_bins - 1)


def calibration_error(proba: Array, truth: Array, weights: Array) -> float:
    """The mean gap between stated probability and observed share within bins, averaged over the classes."""
    gaps = [
        np.abs(np.bincount(probability_bins(column, CALIBRATION_BINS), weights * (column - (truth == k)))).sum()
        for k, column in enumerate(proba.T)
    ]
    return float(np.mean(gaps))


def overconfidence(proba: Array, truth: Array, weights: Array) -> float:
    """The mean probability of the most probable class, less the share of cases in which it is right."""
    return float(weights @ (proba.max(axis=1) - (proba.argmax(axis=1) == truth)))
