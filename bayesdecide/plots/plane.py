"""The one or two features of a model that a plot shows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesdecide.arrays import Array
from bayesdecide.data.categories import ColumnKind
from bayesdecide.data.cells import Cells
from bayesdecide.data.labels import NOT_USED, Labels, find_label
from bayesdecide.data.moments import Moments
from bayesdecide.messages import listed, quoted
from bayesdecide.plots.style import INK, Legend, colour, marker, short

_MOST_POINTS_PER_CLASS = 400
_JITTER = 0.6  # Rows at one level are spread over this share of its band.
_MARGIN = 0.12


@dataclass(frozen=True)
class Plane:
    """Features by name and by position in `features_`, and the rows to draw.

    Attributes
    ----------
    values : (row, shown feature)
    codes : (row,)
        Positions in `classes`; -1 marks a row with no label.
    limits : (shown feature, 2)
    """

    names: list[Any]
    positions: list[int]
    classes: list[Any]
    values: Array
    codes: Array
    limits: Array
    ticks: list[dict[float, str]]

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, features: Any, shows_flags: bool = True) -> Plane:
        moments, classes = model.moments_, model.classes_.tolist()
        if features is None:
            # A category of many levels has no one axis, and a plug-in model codes it otherwise.
            whole = np.flatnonzero(np.isin(model.model_.kinds, [ColumnKind.MEASUREMENT, ColumnKind.BINARY])).tolist()
            measured = np.flatnonzero(model.model_.kinds == ColumnKind.MEASUREMENT).tolist()
            whole = whole if shows_flags or len(measured) < 2 else measured
            candidates = np.array(whole or range(moments.n_features))
            positions = candidates[_best_pair(moments.select(candidates))].tolist()
        else:
            positions = _positions(features, model.features_)
        if X is None and y is not None:
            raise ValueError("y labels the rows of X, so give X as well.")
        values = np.empty((0, len(positions))) if X is None else model.used_values(X)[:, positions]
        codes = np.full(len(values), NOT_USED)
        if y is not None:
            codes = Labels.read(
                y, np.zeros(len(values), dtype=bool), X.index if isinstance(X, pd.DataFrame) else None, classes=classes
            ).codes
        means = moments.means[:, positions]
        spread = np.sqrt(moments.squares()[:, positions] / moments.counts[:, None])
        reach = 2.5 if X is None else 1
        extent = np.vstack([values, means - reach * spread, means + reach * spread])
        low, high = np.nanmin(extent, axis=0), np.nanmax(extent, axis=0)
        limits = np.column_stack([low - _MARGIN * (high - low), high + _MARGIN * (high - low)])
        names = [model.features_[j] for j in positions]
        ticks: list[dict[float, str]] = [
            {} if model.schema_.covariates else model.schema_.level_names(name) for name in names
        ]
        for axis, levels in enumerate(ticks):
            if levels:
                half_step = np.diff(sorted(levels)).min() / 2
                limits[axis] = min(levels) - half_step, max(levels) + half_step
                values[:, axis] += np.random.default_rng(axis).uniform(-_JITTER, _JITTER, len(values)) * half_step
        return cls(names, positions, classes, values, codes, limits, ticks)

    def grid(self, size: int) -> list[Array]:
        """For each shown feature, its value at every point of a regular grid."""
        return list(np.meshgrid(*(np.linspace(low, high, size) for low, high in self.limits)))

    def decide(self, model: Any, grid: list[Array], costs: Any, prevalence: Any) -> pd.DataFrame:
        """The decisions on a grid. The other features are missing there, so the model integrates them out."""
        rows = np.full((grid[0].size, len(model.features_)), np.nan)
        for position, values, ticks in zip(_positions(self.names, model.features_), grid, self.ticks, strict=True):
            cells, levels = values.ravel(), np.array(list(ticks))
            rows[:, position] = levels[np.abs(cells[:, None] - levels).argmin(axis=1)] if ticks else cells
        return model.decide(Cells(rows), costs=costs, prevalence=prevalence)

    def draw_rows(self, ax: Axes) -> Legend:
        """Mark the rows by class; with one feature, in strips below 0. Large classes are thinned."""
        for axis, ticks in zip([ax.xaxis, ax.yaxis], self.ticks, strict=False):
            if ticks:
                axis.set_ticks(list(ticks), [short(name) for name in ticks.values()])
        legend: Legend = []
        for code in np.unique(self.codes).tolist():
            points = np.random.default_rng(0).permutation(self.values[self.codes == code])
            points = points[:_MOST_POINTS_PER_CLASS]
            strip = np.full(len(points), -0.04 - 0.12 * (code + 1) / len(self.classes))
            dots = ax.scatter(
                points[:, 0],
                points[:, 1] if len(self.names) == 2 else strip,
                s=34 if len(self.values) <= 150 else 14,
                color=colour(code) if code >= 0 else "white",
                marker=marker(code),
                edgecolors="white" if code >= 0 else INK,
                linewidths=0.5 if code >= 0 else 1,
                zorder=4,
            )
            legend.append((dots, short(self.classes[code]) if code >= 0 else "unlabelled"))
        return legend


def _positions(features: Any, known: list[Any]) -> list[int]:
    wanted = [features] if np.ndim(features) == 0 else list(features)
    positions = []
    for name in wanted:
        if (position := find_label(name, known)) is None:
            raise ValueError(f"The model uses no feature {quoted(name)}. Its features are {listed(known)}.")
        positions.append(position)
    if not 1 <= len(set(positions)) == len(positions) <= 2:
        raise ValueError(f"Name one feature or two different ones, not {listed(wanted) or 'none'}.")
    return positions


def _best_pair(moments: Moments) -> list[int]:
    """The feature that separates the classes best, and the one that adds most to it, in table order."""
    if moments.n_features <= 2:
        return list(range(moments.n_features))
    between, within = moments.between_factor(), np.concatenate(moments.factors)
    first = int(_separation(between, within).argmax())
    slopes = within[:, first] @ within / (within[:, first] @ within[:, first] or 1)
    added = _separation(*(part - np.outer(part[:, first], slopes) for part in (between, within)))
    added[first] = -1
    return sorted([first, int(added.argmax())])


def _separation(between: Array, within: Array) -> Array:
    """The share of each column's scatter that lies between the classes."""
    explained = (between**2).sum(axis=0)
    return explained / (explained + (within**2).sum(axis=0) + 1e-300)
