"""Decision analysis from held-out probabilities: each curve is a DataFrame, and none refits a model.

Every function takes an `Evaluation`, from `evaluate` or ``comparison[name]``, and weights its rows to
the stated prevalence. `positive` defaults to the class named when that result was made.
"""

from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.decision import best_action, threshold
from bayesdecide.error_rates import action_intervals
from bayesdecide.options import check_count
from bayesdecide.scoring.result import Evaluation
from bayesdecide.scoring.scores import CALIBRATION_BINS, probability_bins

_THRESHOLD_FOLDS = 10


def roc_curve(result: Evaluation, positive: Any = None) -> pd.DataFrame:
    """`sensitivity` and `false_positive_rate` of calling positive above each `threshold`."""
    score, is_positive = _one_against_rest(result, positive)
    thresholds = np.append(np.unique(score)[::-1], -np.inf)
    sides = {
        "false_positive_rate": result.weights * ~is_positive,
        "sensitivity": result.weights * is_positive,
    }
    rates = {name: _sum_above(score, side, thresholds) / side.sum() for name, side in sides.items()}
    return pd.DataFrame({"threshold": thresholds} | rates)


def operating_point(result: Evaluation, positive: Any = None, *, with_referred: bool = False) -> pd.Series:
    """Where the rule of least expected cost lies on the axes of `roc_curve`.

    A rule that refers has two cut-offs. `with_referred` gives the lower one, at which cases are ruled out.
    """
    is_positive = _one_against_rest(result, positive)[1]
    called = result.actions == result.positive_position(positive)
    if with_referred:
        called |= result.actions >= len(result.classes)
    sides = {"false_positive_rate": ~is_positive, "sensitivity": is_positive}
    return pd.Series({name: np.average(called, weights=result.weights * side) for name, side in sides.items()})


def cost_by_threshold(result: Evaluation, positive: Any = None, thresholds: Any = None) -> pd.DataFrame:
    """The `cost` of calling positive above each `threshold`, and taking the best other action below it."""
    grid = _probabilities(thresholds, np.linspace(0, 1, 201))
    score, cost_below, change = _threshold_costs(result, positive)
    return pd.DataFrame({"threshold": grid, "cost": cost_below.sum() + _sum_above(score, change, grid)})


def best_threshold(result: Evaluation, positive: Any = None) -> pd.DataFrame:
    """The `threshold` and `cost` of the theoretical rule, and of the threshold of least empirical risk.

    The empirical threshold is chosen on all rows. Its cost is not that minimum, which flatters: each
    tenth of the subjects is scored at the threshold chosen on the other nine. The theoretical threshold
    is NaN where the rule is not one: with more than two classes, or if positive is never the best action.
    """
    score, cost_below, change = _threshold_costs(result, positive)
    theoretical = theoretical_threshold(result, result.positive_position(positive))
    preferred = 0.5 if np.isnan(theoretical) else theoretical
    subjects = result.design.uncertainty.subjects
    fold = np.random.default_rng(0).permutation(subjects.max() + 1)[subjects] % _THRESHOLD_FOLDS
    held_out_cost = cost_below.sum()
    for k in np.unique(fold):
        chosen = _cheapest_threshold(score[fold != k], change[fold != k], preferred)
        held_out_cost += change[(fold == k) & (score > chosen)].sum()
    return pd.DataFrame(
        {
            "threshold": [theoretical, _cheapest_threshold(score, change, preferred)],
            "cost": [result.mean("cost"), held_out_cost],
        },
        index=pd.Index(["theoretical", "empirical"], name="rule"),
    )


def cost_by_ratio(result: Evaluation, positive: Any = None, ratios: Any = None) -> pd.DataFrame:
    """The `cost` of the rule if a miss cost 1 and a false alarm `cost_ratio`, with its `threshold`.

    `cost_without_features` is that of calling all or none positive, whichever is cheaper, and
    `relative_cost` is the quotient: the rule is of use where that is below 1.
    """
    grid = np.geomspace(0.01, 100, 81) if ratios is None else np.atleast_1d(np.asarray(ratios, dtype=float))
    thresholds = np.array([threshold(ratio) for ratio in grid])
    share, detected, false_alarms = _calls(result, positive, thresholds)
    cost = np.maximum(share - detected, 0) + grid * false_alarms
    table = pd.DataFrame({"cost_ratio": grid, "threshold": thresholds, "cost": cost})
    table["cost_without_features"] = np.minimum(share, grid * (1 - share))
    return table.assign(relative_cost=table["cost"] / table["cost_without_features"])


def net_benefit(result: Evaluation, positive: Any = None, thresholds: Any = None) -> pd.DataFrame:
    """The decision curve: true positives less false ones, weighted by the odds of each `threshold`.

    The columns `net_benefit` (from `low` to `high`), `treat_all` and `treat_none` are per case.
    """
    grid = _probabilities(thresholds, np.linspace(0.01, 0.99, 99))
    if grid.max() == 1:
        raise ValueError("Net benefit is not defined at a threshold of 1; give thresholds below it.")
    share, detected, false_alarms = _calls(result, positive, grid)
    odds = grid / (1 - grid)
    benefits = {"net_benefit": detected - odds * false_alarms, "treat_all": share - odds * (1 - share)}
    score, is_positive = _one_against_rest(result, positive)
    uncertainty, is_own = (
        result.design.uncertainty,
        np.arange(len(result.classes)) == result.positive_position(positive),
    )
    # What a rule loses against a perfect one is a cost: 1 for a miss, and the odds for a false alarm.
    shortfalls = [
        uncertainty.loss(
            np.where(is_positive, score <= cut, ratio * (score > cut)),
            np.zeros(len(is_own)),
            np.where(is_own, 1, ratio),
        )
        for cut, ratio in zip(grid, odds, strict=True)
    ]
    _, least, most = np.transpose(shortfalls)
    return pd.DataFrame(
        {"threshold": grid} | benefits | {"treat_none": 0.0, "low": share - most, "high": share - least}
    )


def error_by_reject_rate(result: Evaluation) -> pd.DataFrame:
    """`error` and `cost` among the cases decided, as those of highest expected cost are rejected.

    `reject_above` is the expected cost that gives each `reject_rate`: set the cost of a referral to it.
    """
    class_costs = result.costs.values[:, : len(result.classes)]
    counted = result.weights > 0
    actions, doubt = best_action(result.proba[counted], class_costs)
    truth, weights = result.truth[counted], result.weights[counted]
    limits, rank = np.unique(doubt, return_inverse=True)
    decided, errors, cost = (
        np.cumsum(np.bincount(rank, weights * values)) for values in (1, actions != truth, class_costs[truth, actions])
    )
    table = {"reject_above": limits, "reject_rate": 1 - decided / decided[-1]}
    return pd.DataFrame(table | {"error": errors / decided, "cost": cost / decided})[::-1].reset_index(drop=True)


def calibration_curve(result: Evaluation, positive: Any = None, bins: int = CALIBRATION_BINS) -> pd.DataFrame:
    """The mean `predicted` probability and the `observed` share (`low`, `high`) in bins of equal width.

    With no positive class named, it is the probability of each row's most probable class.
    """
    if positive is None and result.design.positive is None:
        score, happened = result.proba.max(axis=1), result.proba.argmax(axis=1) == result.truth
    else:
        score, happened = _one_against_rest(result, positive)
    position = probability_bins(score, check_count("bins", bins, 1))
    rows = [
        (
            np.average(score, weights=result.weights * inside),
            *result.design.uncertainty.share(happened, inside),
            len(np.unique(result.design.rows[inside])),
        )
        for inside in (position == k for k in np.unique(position[result.weights > 0]))
    ]
    return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high", "rows"])


def _one_against_rest(result: Evaluation, positive: Any) -> tuple[Array, Array]:
    position = result.positive_position(positive)
    if not 0 < result.prevalence[position] < 1:
        raise ValueError("A curve needs a positive class whose prevalence is above 0 and below 1.")
    return result.proba[:, position], result.truth == position


def _calls(result: Evaluation, positive: Any, thresholds: Array) -> tuple[float, Array, Array]:
    """The prevalence of the positive class, and true and false positives per case at each threshold."""
    score, is_positive = _one_against_rest(result, positive)
    detected, false_alarms = (
        _sum_above(score, result.weights * side, thresholds) for side in (is_positive, ~is_positive)
    )
    return float(result.weights @ is_positive), detected, false_alarms


def _sum_above(score: Array, values: Array, thresholds: Array) -> Array:
    """For each threshold, the sum of the values whose score is above it."""
    order = np.argsort(score)
    tails = np.append(np.cumsum(values[order][::-1])[::-1], 0)
    return tails[np.searchsorted(score[order], thresholds, side="right")]


def _threshold_costs(result: Evaluation, positive: Any) -> tuple[Array, Array, Array]:
    """Each prediction's score, its weighted cost if not called positive, and the change if it is."""
    position = result.positive_position(positive)
    others = np.delete(result.costs.values, position, axis=1)
    below = result.weights * others[result.truth, best_action(result.proba, others)[0]]
    return (
        result.proba[:, position],
        below,
        result.weights * result.costs.values[result.truth, position] - below,
    )


def theoretical_threshold(result: Evaluation, position: int) -> float:
    if len(result.classes) > 2:
        return np.nan
    cuts, actions = action_intervals(result.costs.values[[1 - position, position]])
    return float(np.append(0, cuts)[-1]) if actions[-1] == position else np.nan


def _cheapest_threshold(score: Array, change: Array, preferred: float) -> float:
    """Of the thresholds between scores that cost least, the nearest to `preferred`."""
    values = np.unique(score)
    candidates = np.concatenate([[0, preferred, 1], (values[:-1] + values[1:]) / 2])
    costs = _sum_above(score, change, candidates)
    cheapest = candidates[costs <= costs.min() + 1e-12 * np.abs(change).sum()]
    return float(cheapest[np.abs(cheapest - preferred).argmin()])


def _probabilities(given: Any, default: Array) -> Array:
    grid = default if given is None else np.atleast_1d(np.asarray(given, dtype=float))
    if not (grid.size and ((grid >= 0) & (grid <= 1)).all()):
        raise ValueError(f"Thresholds are probabilities, from 0 to 1, not {given!r}.")
    return grid
