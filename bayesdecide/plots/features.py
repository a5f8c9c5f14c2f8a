"""What the features do: in one case, in the rule as a whole, and in panels of a few."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesdecide.data.dataset import take_rows
from bayesdecide.evaluation import Panels
from bayesdecide.options import check_count
from bayesdecide.plots.style import GREY, Legend, axes, colour, finish, name_rows, rows_height, short
from bayesdecide.validation.contrasts import chance_rule

_FACTORS = np.array([1.2, 1.5, 2, 3, 5, 10, 30, 100, 1e3, 1e6, 1e12])
_TICKS_EACH_WAY = 3


def plot_explanation(
    model: Any,
    X: Any,
    label: Any = None,
    *,
    row: int = 0,
    most: int = 12,
    prevalence: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """One case's shares from `explain`, as factors on the odds of `label`.

    `row` is the case's position in `X`. Past the `most` largest shares, the others are added up.
    """
    case = take_rows(X, np.array([check_count("row", row, 0, len(X) - 1)]))
    if label is None:
        label = model.classes_[model.predict_proba(model.used_cells(case), prevalence).argmax()]
    shares, texts = model.explain(case, label, prevalence=prevalence).iloc[0], model.schema_.cell_texts(case)[0]
    order = np.argsort(-shares.abs().to_numpy(), kind="stable")[: np.count_nonzero(shares)]
    shown, rest = np.split(order, [check_count("most", most, 1)])
    names, values = [f"{short(shares.index[j])} {short(texts[j])}" for j in shown], shares.iloc[shown].tolist()
    if len(rest):
        names, values = [*names, f"{len(rest):,} others"], [*values, shares.iloc[rest].sum()]
    ax = axes(ax, rows_height(len(names)))
    ax.barh(range(len(names)), values, 0.65, color=[colour(1) if value > 0 else colour(0) for value in values])
    name_rows(ax, names)
    _mark_factors(ax)
    return finish(ax, f"Factor on the odds of {short(label)}", "", [])


def plot_effects(effects: pd.DataFrame, names: list[str], label: Any, *, ax: Axes | None = None) -> Axes:
    """Odds ratios of `label` with any intervals, from the columns `odds_ratio`, `low` and `high`."""
    ax, rows, logs = (
        axes(ax, rows_height(len(names))),
        range(len(names)),
        np.log(effects[["odds_ratio", "low", "high"]]),
    )
    ax.hlines(rows, logs["low"], logs["high"], color=colour(0), linewidth=2, alpha=0.6)
    ax.scatter(logs["odds_ratio"], rows, color=colour(0), zorder=3)
    name_rows(ax, names)
    _mark_factors(ax)
    return finish(ax, f"Factor on the odds of {short(label)}", "", [])


def plot_panels(panels: Panels, *, ax: Axes | None = None) -> Axes:
    """Cross-validated cost against the number of features or, if they have prices, against their price."""
    curve, ax = panels.curve, axes(ax)
    x = curve["price"] if panels.has_prices else curve.index.to_series()
    band = ax.fill_between(x, curve["low"], curve["high"], color=colour(0), alpha=0.15, linewidth=0)
    legend: Legend = [
        (ax.plot(x, curve["cost"], marker="o", color=colour(0))[0], "best panel of each size"),
        (band, f"{panels.design.level * 100:g}% interval"),
        (ax.axhline(chance_rule(panels.design).mean("cost"), color=GREY, linestyle=":"), "no feature"),
    ]
    if curve["better_than_chance"].any():
        star = ax.scatter(x[panels.size], curve["cost"][panels.size], 220, colour(1), marker="*", zorder=3)
        legend.append((star, "about as good as all"))
    if x.min() > 0 and x.max() > 30 * x.min():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    return finish(ax, "Price of the panel" if panels.has_prices else "Features in the panel", "Cost per case", legend)


def _mark_factors(ax: Axes) -> None:
    """Label an axis of log odds with round factors."""
    ax.axvline(0, color=GREY, linewidth=0.8)
    reach = max(*np.abs(ax.get_xlim()), np.log(_FACTORS[0]) * 1.1)
    wanted = reach * np.arange(1, _TICKS_EACH_WAY + 1) / _TICKS_EACH_WAY
    factors = np.unique(_FACTORS[np.abs(np.log(_FACTORS) - wanted[:, None]).argmin(axis=1)])
    factors = factors[(np.log(factors) <= reach) & (np.log(factors) > reach / 5)]
    names = [
        *(f"÷{factor:,.13g}" for factor in factors),
        "1",
        *(f"\N{MULTIPLICATION SIGN}{factor:,.13g}" for factor in factors),
    ]
    ax.set_xticks([*-np.log(factors), 0, *np.log(factors)], names)
    ax.set_xlim(-reach, reach)
