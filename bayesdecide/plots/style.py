"""The look that the plots share, set on each artist so that rcParams stay the user's."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

# Okabe and Ito's palette. Markers and dashes repeat what the colours say.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*")
_DASHES = ("-", "--", "-.", (0, (2, 1)), (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
INK, GREY = "#222222", "#777777"

WIDTH, HEIGHT = 7.2, 3.9
_LONGEST_LABEL = 32
_MOST_LEGEND_ENTRIES = 16
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

type Legend = list[tuple[Any, object]]
"""Pairs of an artist and its label."""


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def action_colour(position: int, n_classes: int) -> str:
    """A class's own colour; grey for the first other action, such as a referral."""
    return GREY if position == n_classes else colour(position)


def marker(position: int) -> str:
    return _MARKERS[position % len(_MARKERS)]


def line(position: int) -> dict[str, Any]:
    return {"color": colour(position), "linestyle": _DASHES[position % len(_DASHES)], "linewidth": 1.7}


def key(**style: Any) -> Line2D:
    """A sample for the legend."""
    return Line2D([], [], **style)


def short(label: object) -> str:
    """A user's label on one line, cut in the middle where it would crowd out the plot."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def rows_height(n_rows: int) -> float:
    """The height in inches of a plot with a labelled row for each of several things."""
    return max(1.0 + 0.24 * n_rows, 2.2)


def axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(WIDTH, height), layout="constrained")
    return ax


def name_rows(ax: Axes, labels: Iterable[str]) -> None:
    """Label the rows 0, 1, ... from the top down."""
    names = list(labels)
    ax.set_yticks(range(len(names)), names, fontsize="small", **_LITERAL)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def finish(ax: Axes, xlabel: str, ylabel: str, legend: Legend) -> Axes:
    """Name the axes and add the legend, with all text taken literally."""
    ax.set_xlabel(xlabel, **_LITERAL)
    ax.set_ylabel(ylabel, **_LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    if (hidden := len(legend) - _MOST_LEGEND_ENTRIES) > 1:
        # The last entries explain the lines, so the cut comes before them.
        legend = [
            *legend[: _MOST_LEGEND_ENTRIES - 3],
            (key(linestyle=""), f"and {hidden} more"),
            *legend[-3:],
        ]
    if legend:
        _add_legend(ax, legend, loc="upper left", bbox_to_anchor=(1.01, 1))
    return ax


def move_legend_below(ax: Axes) -> float:
    """For a narrow figure. Returns the inches of height that the legend then needs."""
    if (box := ax.get_legend()) is None:
        return 0.0
    legend: Legend = [
        (handle, text.get_text()) for handle, text in zip(box.legend_handles, box.get_texts(), strict=True)
    ]
    box.remove()
    _add_legend(ax.figure, legend, loc="outside lower center", ncols=2)
    return 0.25 * np.ceil(len(legend) / 2)


def _add_legend(owner: Any, legend: Legend, **place: Any) -> None:
    # The labels go in afterwards, because matplotlib drops those that start with an underscore.
    box = owner.legend([artist for artist, _ in legend], ["?"] * len(legend), frameon=False, fontsize="small", **place)
    for text, (_, label) in zip(box.get_texts(), legend, strict=True):
        text.set(text=str(label), **_LITERAL)
