"""Which action is taken where, and how sure the boundary is."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.ndimage import gaussian_filter

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix
from bayesdecide.plots.cases import expected_regrets
from bayesdecide.plots.plane import Plane
from bayesdecide.plots.style import INK, Legend, action_colour, axes, colour, finish, key, short

_GRID_SIZES = {1: 400, 2: 72}
_TINT, _FADE = 0.24, 0.62
_SURE = 0.95
_BOUNDARY: dict[str, Any] = {"color": INK, "linestyle": "-", "linewidth": 1.6}
_PLUGIN: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1.3}
_DOUBT: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 0.8}


def plot_regions(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    features: Any = None,
    plugin: Any = None,
    costs: Any = None,
    prevalence: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Decision regions over two features, or class probabilities along one.

    A Bayesian model's regions fade where the posterior probability that the action is the best one falls
    below 95%. Along one feature its probabilities have 90% bands instead.

    Parameters
    ----------
    model : a fitted estimator
    X, y : optional
        Rows to mark, and their classes.
    features : one or two names, optional
        Default: the pair that separates the classes best. Any others are integrated out, so the picture
        shows the decision for a case of which only these are known.
    plugin : a fitted estimator, optional
        Its boundary is drawn dashed on top, at the same costs and prevalence.
    costs, prevalence : optional
        Used in place of the model's own.
    """
    plane = Plane.of(model, X, y, features)
    matrix = model.costs_ if costs is None else CostMatrix.parse(costs, model.classes_)
    grid = plane.grid(_GRID_SIZES[len(plane.names)])
    decisions = plane.decide(model, grid, matrix, prevalence)
    leads = _leads(decisions, matrix, grid)
    other_leads = None
    if plugin is not None:
        shares = model.prevalence_ if prevalence is None else prevalence
        other_leads = _leads(plane.decide(plugin, grid, matrix, shares), matrix, grid)

    ax = axes(ax)
    legend = plane.draw_rows(ax)
    for action, lead in leads.items():
        shade = action_colour(action, len(matrix.classes))
        _fill(ax, grid, lead, shade, _TINT)
        legend.append((Patch(facecolor=shade, alpha=_TINT), f"decide {short(matrix.actions[action])}"))
    legend += _draw_boundary(ax, grid, leads, _BOUNDARY, "Bayes" if "agreement" in decisions else "plug-in")
    if other_leads is not None:
        legend += _draw_boundary(ax, grid, other_leads, _PLUGIN, "plug-in")
    ax.set_xlim(*plane.limits[0])
    if len(grid) == 1:
        ax.set(ylim=(-0.03 if X is None else -0.21, 1.03), yticks=np.linspace(0, 1, 5))
        legend += _draw_probabilities(ax, grid[0], decisions, plane.classes)
        return finish(ax, short(plane.names[0]), "Probability", legend)
    ax.set_ylim(*plane.limits[1])
    if "agreement" in decisions:
        legend += _draw_doubt(ax, grid, decisions["agreement"].to_numpy().reshape(grid[0].shape))
    return finish(ax, short(plane.names[0]), short(plane.names[1]), legend)


def _leads(decisions: pd.DataFrame, costs: CostMatrix, grid: list[Array]) -> dict[int, Array]:
    """For each action that is taken somewhere, a surface that is above 0 where it is the cheapest.

    On a log scale the surface is nearly straight between grid points, so a coarse grid gives a true line.
    """
    logs = np.log(np.maximum(expected_regrets(decisions, costs), 1e-300))
    taken = np.unique(logs.argmin(axis=1)).tolist()
    return {a: (np.delete(logs, a, axis=1).min(axis=1) - logs[:, a]).reshape(grid[0].shape) for a in taken}


def _fill(ax: Axes, grid: list[Array], surface: Array, shade: str, alpha: float) -> None:
    """Shade where the surface is above 0."""
    if len(grid) == 2:
        ax.contourf(*grid, surface, [0, max(surface.max(), 0) + 1], colors=[shade], alpha=alpha)
    else:
        inside, across = surface >= 0, ax.get_xaxis_transform()
        ax.fill_between(grid[0], 0, 1, inside, color=shade, alpha=alpha, linewidth=0, transform=across)


def _draw_boundary(ax: Axes, grid: list[Array], leads: dict[int, Array], style: dict[str, Any], name: str) -> Legend:
    # Every piece is drawn once, from the earlier of its two actions, or the dashes would fill each other in.
    earlier = np.zeros(grid[0].shape, dtype=bool)
    for lead in list(leads.values())[:-1]:
        _outline(ax, grid, np.ma.masked_array(lead, earlier), f"{name} boundary", style)
        earlier |= lead > 0
    return [(key(**style), f"{name} boundary" + " (none in view)" * (len(leads) == 1))]


def _outline(ax: Axes, grid: list[Array], surface: Array, gid: str, style: dict[str, Any]) -> None:
    """Draw where a surface crosses 0: a curve on a plane, or upright lines along one feature."""
    if len(grid) == 1:
        x, before, after = grid[0], surface[:-1], surface[1:]
        for i in np.flatnonzero(np.ma.filled((before > 0) != (after > 0), False)):
            ax.axvline(x[i] + (x[1] - x[0]) * before[i] / (before[i] - after[i]), gid=gid, **style)
    elif surface.min() < 0 < surface.max():
        ax.contour(*grid, surface, [0], **{f"{name}s": value for name, value in style.items()}).set_gid(gid)


def _draw_doubt(ax: Axes, grid: list[Array], agreement: Array) -> Legend:
    # Agreement is a share of draws; a blur of one grid cell takes their noise off the edge.
    doubt = _SURE - gaussian_filter(agreement, 1, mode="nearest")
    _fill(ax, grid, doubt, "white", _FADE)
    _outline(ax, grid, doubt, "doubt", _DOUBT)
    patch = Patch(facecolor="white", edgecolor=INK, linestyle=":", linewidth=0.8)
    return [(patch, f"pale: less than {_SURE:.0%}\nsure of the action")]


def _draw_probabilities(ax: Axes, x: Array, decisions: pd.DataFrame, classes: list[Any]) -> Legend:
    legend: Legend = []
    for k, label in list(enumerate(classes))[len(classes) == 2 :]:
        (curve,) = ax.plot(x, decisions[f"p_{label}"], color=colour(k), linewidth=1.7)
        legend.append((curve, f"P({short(label)})"))
        if "agreement" in decisions:
            band = decisions[f"p_{label}_low"], decisions[f"p_{label}_high"]
            ax.fill_between(x, *band, color=colour(k), alpha=0.25, linewidth=0)
    return legend
