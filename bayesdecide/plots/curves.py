"""Calibration and the decision curves, from held-out probabilities.

Each plot takes one `Evaluation`, or a `Comparison` and optionally the `methods` of it to draw. The `positive`
class defaults to the one named in the result, or else to the costlier to miss of two classes.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesdecide import evaluation
from bayesdecide.evaluation import Comparison, Evaluation
from bayesdecide.plots.style import GREY, INK, Legend, axes, colour, finish, key, line, marker, short
from bayesdecide.scoring.stakes import class_of_interest

type Result = Evaluation | Comparison

_REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": ":", "zorder": 1}


def plot_calibration(
    result: Result, positive: Any = None, *, methods: Any = None, bins: int = 5, ax: Axes | None = None
) -> Axes:
    """Stated probability against the share that came true, with intervals.

    With more than two classes and none named, it is the probability of each row's most probable class.
    """
    positive, chosen = positive_class(result, positive), _chosen(result, methods)
    ax, legend = axes(ax), []
    for k, each in chosen:
        curve = evaluation.calibration_curve(each, positive, bins)
        ax.vlines(curve["predicted"], curve["low"], curve["high"], color=colour(k), alpha=0.35)
        legend += _draw(ax, curve["predicted"], curve["observed"], k, each, marker=marker(k))
    legend.append((ax.plot([0, 1], [0, 1], **_REFERENCE)[0], "perfect"))
    subject = "the most probable class" if positive is None else short(positive)
    return finish(ax, f"Stated probability of {subject}", "Share that came true", legend)


def plot_roc(result: Result, positive: Any = None, *, methods: Any = None, ax: Axes | None = None) -> Axes:
    """The ROC curve, with a mark where the rule of least expected cost operates: two marks if it can refer."""
    positive, chosen = _required_positive(result, positive), _chosen(result, methods)
    ax, legend, costs = axes(ax), [], result.design.stakes.costs
    can_refer = len(costs.actions) > len(costs.classes)
    for k, each in chosen:
        curve, point = evaluation.roc_curve(each, positive), evaluation.operating_point(each, positive)
        legend += _draw(ax, curve["false_positive_rate"], curve["sensitivity"], k, each)
        ax.scatter(point["false_positive_rate"], point["sensitivity"], color=colour(k), s=50, zorder=3)
        if can_refer:
            point = evaluation.operating_point(each, positive, with_referred=True)
            ax.scatter(
                point["false_positive_rate"],
                point["sensitivity"],
                edgecolors=colour(k),
                facecolors="white",
                s=50,
                zorder=3,
            )
    legend.append((key(color=INK, marker="o", linestyle=""), "ruled in" if can_refer else "at the stated costs"))
    if can_refer:
        legend.append((key(color=INK, marker="o", markerfacecolor="white", linestyle=""), "ruled in or referred"))
    legend.append((ax.plot([0, 1], [0, 1], **_REFERENCE)[0], "chance"))
    return finish(ax, "False positive rate", f"Sensitivity for {short(positive)}", legend)


def plot_cost_by_threshold(
    result: Result, positive: Any = None, *, methods: Any = None, ax: Axes | None = None
) -> Axes:
    """The cost per case at each threshold, and the threshold that the costs imply."""
    positive, chosen = _required_positive(result, positive), _chosen(result, methods)
    ax, legend = axes(ax), []
    for k, each in chosen:
        curve = evaluation.cost_by_threshold(each, positive)
        legend += _draw(ax, curve["threshold"], curve["cost"], k, each)
    implied = evaluation.best_threshold(chosen[0][1], positive).loc["theoretical", "threshold"]
    if np.isfinite(implied):
        legend.append((ax.axvline(implied, **_REFERENCE), f"from the costs: {implied:.3g}"))
    return finish(ax, _threshold_label(positive), "Cost per case", legend)


def plot_cost_by_ratio(result: Result, positive: Any = None, *, methods: Any = None, ax: Axes | None = None) -> Axes:
    """For each ratio of the two error costs, the rule's cost as a share of the cost of using no feature."""
    positive, chosen = _required_positive(result, positive), _chosen(result, methods)
    ax, legend = axes(ax), []
    for k, each in chosen:
        curve = evaluation.cost_by_ratio(each, positive)
        legend += _draw(ax, curve["cost_ratio"], curve["relative_cost"], k, each)
    legend.append((ax.axhline(1, **_REFERENCE), "no feature"))
    ax.set(xscale="log", ylim=(0, min(ax.get_ylim()[1], 2)))
    ax.xaxis.set_major_formatter("{x:g}")
    return finish(ax, f"Cost of a false alarm / cost of missing {short(positive)}", "Relative cost", legend)


def plot_net_benefit(result: Result, positive: Any = None, *, methods: Any = None, ax: Axes | None = None) -> Axes:
    """The decision curve: net benefit against the threshold, beside treating all and treating none."""
    positive, chosen = _required_positive(result, positive), _chosen(result, methods)
    ax, legend = axes(ax), []
    for k, each in chosen:
        curve = evaluation.net_benefit(each, positive)
        legend += _draw(ax, curve["threshold"], curve["net_benefit"], k, each)
    legend.append((ax.plot(curve["threshold"], curve["treat_all"], **_REFERENCE)[0], "treat all"))
    legend.append((ax.axhline(0, color=GREY, linewidth=1), "treat none"))
    ceiling = each.prevalence[each.positive_position(positive)]
    ax.set_ylim(-0.25 * ceiling, 1.08 * ceiling)
    return finish(ax, _threshold_label(positive), "Net benefit per case", legend)


def plot_reject_curve(result: Result, *, methods: Any = None, ax: Axes | None = None) -> Axes:
    """The error rate among the cases decided, as more of the doubtful ones are referred."""
    chosen = _chosen(result, methods)
    ax, legend = axes(ax), []
    for k, each in chosen:
        curve = evaluation.error_by_reject_rate(each)
        legend += _draw(ax, curve["reject_rate"], curve["error"], k, each)
    return finish(ax, "Share of cases referred", "Error rate among the rest", legend)


def positive_class(result: Result, positive: Any = None) -> Any:
    """The class that the curves are about; None among more than two where none was named."""
    stakes = result.design.stakes
    positive = result.design.positive if positive is None else positive
    return class_of_interest(stakes.costs, stakes.prevalence) if positive is None else positive


def _required_positive(result: Result, positive: Any) -> Any:
    first = _chosen(result, None)[0][1]
    return first.classes[first.positive_position(positive_class(result, positive))]


def _chosen(result: Result, methods: Any) -> list[tuple[int, Evaluation]]:
    """The evaluations to draw, each with the position of its style."""
    results = result.results if isinstance(result, Comparison) else {result.name: result}
    names = list(results)
    wanted = names if methods is None else [methods] if isinstance(methods, str) else list(methods)
    if not wanted or not set(wanted) <= set(names):
        raise ValueError(f"methods must be among those that were fitted, {names}, not {wanted}.")
    return list(enumerate(results[name] for name in wanted))


def _draw(ax: Axes, x: Any, y: Any, position: int, result: Evaluation, **style: Any) -> Legend:
    return [(ax.plot(x, y, **line(position), **style)[0], short(result.name))]


def _threshold_label(positive: Any) -> str:
    return f"Threshold on the probability of {short(positive)}"
