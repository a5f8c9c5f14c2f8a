"""A rule as whole points for ranges of a few columns, for use without a computer.

The card follows from the model alone: cases are simulated from it, and points are fitted to its probabilities.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr, ndtri

from bayesdecide.analysis.ranking import class_stakes, forward_order
from bayesdecide.arrays import Array, log_or_minus_inf
from bayesdecide.data.categories import ColumnKind, nearest_level
from bayesdecide.data.cells import Cells
from bayesdecide.data.labels import label_array
from bayesdecide.data.schema import Schema
from bayesdecide.decision import CostMatrix
from bayesdecide.error_rates import action_intervals
from bayesdecide.fitted.model import Model
from bayesdecide.options import check_count
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.progress import shows_progress
from bayesdecide.scoring.display import Block, Printable
from bayesdecide.scoring.stakes import Stakes

SIMULATED_CASES = 3000
# This share of them get a grade at random, so that a rare one has cases to earn its points.
ANY_GRADE = 0.05
# Ranges of each measurement: more where there are few columns, since all then rests on those.
RANGES_IN_ALL, FEWEST_RANGES, MOST_RANGES = 30, 5, 12
# Cuts are rounded to the largest power of ten, or half of one, that is below this share of a range's usual width.
ROUNDING_SHARE = 0.5
# Points for a doubling of the odds, or fewer where a single column would get more than the second number.
POINTS_PER_DOUBLING, MOST_POINTS = 4, 30
MISSING = "not known"


@shows_progress("Making the card")
def points_card(model: Any, *, most: int = 8, costs: Any = None, prevalence: Any = None) -> PointsCard:
    """A fitted estimator as a card of points for its `most` useful columns, and any covariates.

    `costs` and `prevalence` are used in place of the model's own.
    """
    from sklearn.linear_model import LogisticRegression

    fitted, stakes = model.model_, Stakes.of_model(model, costs, prevalence)
    schema, n_classes = fitted.evidence.schema, len(stakes.prevalence)
    owners, weights = schema.owners[fitted.screening.kept], class_stakes(stakes.costs.values, stakes.prevalence)
    columns = forward_order(fitted.moments, owners, weights, np.ones(len(schema.names)), check_count("most", most, 1))
    cells, proba = _simulated(fitted, np.isin(owners, columns))
    n_ranges = int(np.clip(RANGES_IN_ALL // len(columns), FEWEST_RANGES, MOST_RANGES))
    lines = [_Line.of(schema, j, cells, n_ranges) for j in [*columns, *schema.covariates]]
    marks = [
        np.eye(len(line.cuts) + 1 if line.coding is None else len(line.coding))[line.places(cells)] for line in lines
    ]
    truth = np.repeat(np.arange(n_classes), len(proba))
    fit = LogisticRegression(max_iter=1000).fit(np.tile(np.hstack(marks), (n_classes, 1)), truth, proba.T.ravel())
    slopes, levels = fit.coef_.T, fit.intercept_
    positive = stakes.positive_position(None)
    if positive == 0:
        slopes, levels = -slopes, -levels
    effects = np.split(slopes, np.cumsum([each.shape[1] for each in marks])[:-1])
    scale = min(
        POINTS_PER_DOUBLING / np.log(2), MOST_POINTS / (max(np.ptp(each, axis=0).max() for each in effects) + 1e-9)
    )
    kept, base = [], scale * levels
    for line, effect, own in zip(lines, effects, marks, strict=True):
        points = np.round(scale * (effect - effect.min(axis=0))).astype(int)
        base = base + own.mean(axis=0) @ (scale * effect - points)
        if points.any():
            kept.append(line.scored(points, np.round(own.mean(axis=0) @ points).astype(int)))
    if positive is None:
        starts = np.maximum(base + scale * log_or_minus_inf(weights), -1e3)
        return PointsCard(
            schema, stakes.costs, None, kept, np.round(starts - starts.min()).astype(int), np.arange(n_classes)
        )
    cuts, actions = action_intervals(stakes.costs.values[[1 - positive, positive]])
    starts = np.ceil(scale * (logit(cuts) - logit(stakes.prevalence[positive])) - base[0])
    return PointsCard(schema, stakes.costs, positive, kept, np.clip(starts, -1, 1e6).astype(int), actions)


def _simulated(model: Model, is_chosen: Array) -> tuple[Cells, Array]:
    """Encoded cases in even shares, with only the chosen features known; and their probabilities (row, class)."""
    rng, schema, n_classes = np.random.default_rng(0), model.evidence.schema, model.moments.n_classes
    laws, chosen = model.posterior.predictive().laws(), np.flatnonzero(is_chosen)
    values = np.full((SIMULATED_CASES, len(is_chosen)), np.nan)
    settings = rng.choice(len(laws), len(values), p=[law.weight for law in laws])
    for i, law in enumerate(laws):
        rows = np.flatnonzero(settings == i)
        values[np.ix_(rows, chosen)] = law.sample(rows % n_classes, chosen, rng)
    encoded = model.as_encoded(np.nan_to_num(values))
    for j, grades in schema.grades.items():
        is_random = rng.random(len(values)) < ANY_GRADE
        encoded[:, j] = np.where(is_random, rng.choice(grades, len(values)), _nearest(grades, encoded[:, j]))
    encoded[:, ~np.isin(np.arange(encoded.shape[1]), model.screening.kept[chosen])] = np.nan
    even = np.full(n_classes, 1 / n_classes)
    proba = class_probabilities(model.posterior.predictive, Cells(encoded[:, model.screening.kept]), even)
    if (adjustment := model.evidence.adjustment) is not None:
        encoded = np.hstack([encoded, rng.multivariate_normal(adjustment.centre, adjustment.spread, len(encoded))])
        for j in set(schema.covariates) & set(schema.categories):
            category, span = schema.categories[j], schema.spans[j]
            encoded[:, span] = category.coding[nearest_level(encoded[:, span], category.coding)]
        is_measured = schema.kinds == ColumnKind.MEASUREMENT
        n_features = len(is_measured)
        encoded[:, :n_features] += (encoded[:, n_features:] - adjustment.centre) @ np.where(
            is_measured, adjustment.slopes, 0
        )
        for j, grades in schema.grades.items():
            encoded[:, j] = _nearest(grades, encoded[:, j])
    return Cells(encoded), proba


def _nearest(grades: Sequence[float], values: Array) -> Array:
    return np.take(grades, nearest_level(values[:, None], np.transpose([grades])))


@dataclass(frozen=True)
class _Line:
    """One column of a card. It has either `cuts` between ranges or the `coding` of its levels.

    `points` are (range or level, 1 or class), and their last row is for a cell that is not known.
    """

    column: int
    span: slice
    cuts: Array
    coding: Array | None
    points: Array

    @classmethod
    def of(cls, schema: Schema, column: int, cells: Cells, n_ranges: int) -> _Line:
        span, cuts = schema.spans[column], np.empty(0)
        if (coding := schema.coding(column)) is None and span.start in schema.grades:
            cuts = np.array(schema.grades[span.start][1:])
        elif coding is None:
            # Evenly in normal scores, which reaches further into the tails than even shares do.
            shares = ndtr(np.linspace(-1, 1, n_ranges - 1) * ndtri(1 - 0.6 / n_ranges))
            cuts = np.quantile(cells.values[:, span.start], shares)
            wanted = ROUNDING_SHARE * np.gradient(cuts) + 1e-300
            steps = 10 ** np.floor(np.log10(wanted))
            steps = np.where(5 * steps <= wanted, 5 * steps, steps)
            cuts = np.unique([float(f"{cut:.12g}") for cut in np.round(cuts / steps) * steps + 0.0])
        return cls(column, span, cuts, coding, np.empty((0, 1)))

    def places(self, cells: Cells) -> Array:
        """Each row's range or level, or -1 if it is not known. A limit on a cut lies on its own side."""
        stated = cells.stated[:, self.span]
        if self.coding is None:
            is_below = cells.all_sides()[:, self.span.start] < 0
            places = np.where(is_below, *(self.cuts.searchsorted(stated[:, 0], side) for side in ("left", "right")))
        else:
            places = nearest_level(stated, self.coding)
        return np.where(np.isnan(stated).all(axis=1), -1, places)

    def scored(self, points: Array, if_missing: Array) -> _Line:
        """With points, and without the cuts at which they do not change."""
        changes = np.diff(points, axis=0).any(axis=1)
        if self.coding is not None:
            return replace(self, points=np.vstack([points, if_missing]))
        return replace(self, cuts=self.cuts[changes], points=np.vstack([points[np.append(True, changes)], if_missing]))

    def names(self, schema: Schema) -> list[str]:
        if self.coding is not None:
            return [*schema.levels(self.column), MISSING]
        cuts = [f"{cut:.12g}" for cut in self.cuts]
        between = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        return [f"under {cuts[0]}", *between, f"{cuts[-1]} or more", MISSING]


@dataclass(frozen=True, eq=False, repr=False)
class PointsCard(Printable):
    """The result of `points_card`.

    With two classes there is one total, and `starts` are the totals at which each later one of `actions` takes over.
    With more, each class has a total that begins at its entry in `starts`; the highest wins, and nothing is referred.
    """

    schema: Schema
    costs: CostMatrix
    positive: int | None
    lines: list[_Line]
    starts: Array
    actions: Array

    @property
    def points(self) -> pd.DataFrame:
        """A row for each range or level of each column."""
        rows = [(self.schema.names[line.column], name) for line in self.lines for name in line.names(self.schema)]
        titles = ["points"] if self.positive is not None else list(self.costs.classes)
        values = np.vstack([np.empty((0, len(titles)), dtype=int), *(line.points for line in self.lines)])
        return pd.DataFrame(values, pd.MultiIndex.from_tuples(rows, names=["feature", "value"]), titles)

    @property
    def totals(self) -> pd.DataFrame:
        """For each action that a total can reach, the `lowest` and `highest`. With more classes, each one's `start`."""
        names = pd.Index([self.costs.actions[action] for action in self.actions], name="action")
        if self.positive is None:
            return pd.DataFrame({"start": self.starts}, names)
        top = sum(int(line.points.max()) for line in self.lines)
        table = {"lowest": np.maximum([0, *self.starts], 0), "highest": np.minimum([*self.starts - 1, top], top)}
        return pd.DataFrame(table, names).query("lowest <= highest")

    def decide(self, X: Any) -> Array:
        """The action for each row, as a person with the card would find it."""
        return label_array(self.costs.actions)[self.action_positions(X)]

    def action_positions(self, X: Any) -> Array:
        """As `decide`, by position in ``costs.actions``."""
        cells = self.schema.read(X, [])
        totals = sum((line.points[line.places(cells)] for line in self.lines), np.zeros((len(cells), 1)))
        if self.positive is None:
            return (totals + self.starts).argmax(axis=1)
        return self.actions[self.starts.searchsorted(totals[:, 0], "right")]

    def _blocks(self) -> list[Block]:
        rule = (
            "Add up the points."
            if self.positive is not None
            else "Add up each class's start and points; the highest wins."
        )
        return [self.points, rule, self.totals]
