"""The scores of several methods: side by side, and against the size of the sample."""

import numpy as np
from matplotlib.axes import Axes

from bayesdecide.evaluation import Comparison, Study
from bayesdecide.messages import listed
from bayesdecide.plots.style import (
    GREY,
    Legend,
    axes,
    colour,
    finish,
    line,
    marker,
    name_rows,
    rows_height,
    short,
)
from bayesdecide.validation.contrasts import chance_rule

SCORE_NAMES = {
    "cost": "Cost per case",
    "error": "Error rate",
    "referred": "Share referred",
    "log_loss": "Log loss",
    "brier": "Brier score",
}


def plot_scores(comparison: Comparison, score: str = "cost", *, ax: Axes | None = None) -> Axes:
    """Each method's cross-validated score with its interval, beside that of using no feature.

    The methods share their folds, so two may differ though their intervals overlap: see `differences`.
    """
    blind = chance_rule(comparison.design)
    if score not in blind.losses:
        raise ValueError(f"Unknown score {score!r}. The scores are {listed(blind.losses)}.")
    ax = axes(ax, rows_height(len(comparison.results)))
    for k, result in enumerate(comparison.results.values()):
        estimate, low, high = result.scores.loc[score]
        ax.hlines(k, low, high, color=colour(0), linewidth=2, alpha=0.6)
        ax.scatter(estimate, k, color=colour(0), zorder=3)
    reference = ax.axvline(blind.mean(score), color=GREY, linestyle=":")
    name_rows(ax, map(short, comparison.results))
    xlabel = f"{SCORE_NAMES[score]}, with {comparison.design.level * 100:g}% interval"
    return finish(ax, xlabel, "", [(reference, "no feature")])


def plot_learning_curves(study: Study, score: str = "cost", *, spread: bool = False, ax: Axes | None = None) -> Axes:
    """Each method's mean score against the size of its training sample.

    The bands are the interval of the mean or, with `spread`, hold 80% of single samples. A hollow
    marker stands for a size at which some fits failed, so that the mean is of the luckier samples.
    """
    table = study.curve(score)
    ax = axes(ax)
    legend: Legend = []
    for k, (method, curve) in enumerate(table.groupby("method", sort=False)):
        band = (curve["p10"], curve["p90"]) if spread else (curve["low"], curve["high"])
        ax.fill_between(curve["size"], *band, color=colour(k), alpha=0.15, linewidth=0)
        (drawn,) = ax.plot(curve["size"], curve["mean"], marker=marker(k), **line(k))
        partial = curve[curve["failed"] > 0]
        ax.plot(partial["size"], partial["mean"], marker(k), color=colour(k), markerfacecolor="white")
        legend.append((drawn, short(method) + " (no fit)" * (not curve["fits"].any())))
    if score == "cost" and np.isfinite(study.best_cost):
        label = "best possible" + " (estimate)" * (study.population_cost is None)
        legend.append((ax.axhline(study.best_cost, color=GREY, linestyle=":"), label))
    sizes = table["size"].unique()
    ax.set_xscale("log")
    ax.set_xticks(sizes, [str(size) for size in sizes])
    ax.set_xticks([], minor=True)
    return finish(ax, f"Training {study.unit}s per class", SCORE_NAMES[score], legend)
