"""Each case's probability, with its interval, against the threshold."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesdecide.arrays import Array
from bayesdecide.data.labels import class_position
from bayesdecide.decision import CostMatrix, best_action
from bayesdecide.error_rates import action_intervals
from bayesdecide.options import check_count
from bayesdecide.plots.style import (
    INK,
    Legend,
    action_colour,
    axes,
    finish,
    marker,
    name_rows,
    rows_height,
    short,
)
from bayesdecide.scoring.stakes import class_of_interest


def plot_cases(
    model: Any,
    X: Any,
    *,
    positive: Any = None,
    costs: Any = None,
    prevalence: Any = None,
    interval: float = 0.9,
    most: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Each row's probability and credible interval, marked with the action taken.

    Parameters
    ----------
    model : a fitted estimator
    X : the cases; a frame's index names them
    positive : label, optional
        The class whose probability is shown. Default: of two classes, the costlier to miss; of more, each
        row's most probable one. Only two classes have thresholds to draw.
    costs, prevalence, interval
        As in `decide`.
    most : int
        Of more rows than this, the closest calls are shown.
    """
    matrix = model.costs_ if costs is None else CostMatrix.parse(costs, model.classes_)
    classes, everything = matrix.classes, model.decide(X, matrix, prevalence, interval)
    decisions = everything.iloc[closest_calls(everything, matrix)[: check_count("most", most, 1)]]
    positive = class_of_interest(matrix, model.prevalence_) if positive is None else positive
    proba = _by_class(decisions, matrix)
    shown = proba.argmax(axis=1) if positive is None else class_position(positive, classes)
    suffixes = ["", "_low", "_high"] if "agreement" in decisions else [""] * 3
    centre, low, high = (_by_class(decisions, matrix, end)[np.arange(len(proba)), shown] for end in suffixes)
    order = np.argsort(-centre, kind="stable")
    heights, actions = order.argsort(), best_action(proba, matrix.values)[0]

    ax = axes(ax, rows_height(len(order)))
    legend: Legend = []
    for action in np.unique(actions).tolist():
        rows, shade = actions == action, action_colour(action, len(classes))
        ax.hlines(heights[rows], low[rows], high[rows], color=shade, linewidth=2, alpha=0.6)
        dots = ax.scatter(centre[rows], heights[rows], color=shade, marker=marker(action), zorder=3)
        legend.append((dots, f"decide {short(matrix.actions[action])}"))
    if len(classes) == 2:
        for cut in action_intervals(matrix.values[[1 - int(shown), int(shown)]])[0]:
            legend.append((ax.axvline(cut, color=INK, linestyle="--", linewidth=1), f"threshold {cut:.3g}"))
    name_rows(ax, map(short, decisions.index[order]))
    ax.set_xlim(-0.02, 1.02)
    subject = "the most probable class" if positive is None else short(classes[int(shown)])
    xlabel = f"Probability of {subject}" + f", with {interval * 100:g}% interval" * ("agreement" in decisions)
    ylabel = "Case" if len(order) == len(everything) else f"Closest {len(order)} of {len(everything):,} calls"
    return finish(ax, xlabel, ylabel, legend)


def expected_regrets(decisions: pd.DataFrame, costs: CostMatrix) -> Array:
    """Each row's expected cost of each action, beyond what knowing the truth would cost."""
    return _by_class(decisions, costs) @ (costs.values - costs.values.min(axis=1, keepdims=True))


def closest_calls(decisions: pd.DataFrame, costs: CostMatrix) -> Array:
    """Row positions, starting where the second best action is nearest to the best."""
    best, second = np.sort(expected_regrets(decisions, costs), axis=1)[:, :2].T
    return np.argsort(-best / np.maximum(second, 1e-300), kind="stable")


def _by_class(decisions: pd.DataFrame, costs: CostMatrix, suffix: str = "") -> Array:
    return decisions[[f"p_{label}{suffix}" for label in costs.classes]].to_numpy()
