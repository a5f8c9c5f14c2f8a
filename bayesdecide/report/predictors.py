"""The predictors of a rule: how they lie in each class, and what each says."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.analysis.checks import slope_draws
from bayesdecide.analysis.ranking import forward_order
from bayesdecide.arrays import Array
from bayesdecide.data.categories import nearest_level
from bayesdecide.data.cells import Cells
from bayesdecide.data.labels import Labels
from bayesdecide.data.schema import Schema
from bayesdecide.messages import quoted
from bayesdecide.plots.features import plot_effects
from bayesdecide.plots.style import rows_height, short
from bayesdecide.preparation.space import WIDE_FEATURES
from bayesdecide.report.blocks import Block, Grid, Text, percent, picture
from bayesdecide.scoring.display import number

# More predictors than this would fill pages that nobody reads.
MOST_SHOWN = 30
_DRAWS, _LEVEL = 960, 0.95


def shown_columns(model: Any) -> list[int]:
    """The columns in use, in the table's order; of many, those that add most."""
    fitted = model.model_
    owners = model.schema_.owners[fitted.screening.kept]
    if len(columns := np.unique(owners).tolist()) <= MOST_SHOWN:
        return columns
    prices = np.ones(len(model.schema_.names))
    return sorted(forward_order(fitted.moments, owners, np.ones(len(model.classes_)), prices, MOST_SHOWN))


def by_class(model: Any, X: Any, labels: Labels) -> list[Block]:
    schema, columns = model.schema_, shown_columns(model)
    cells = schema.read(X, [])
    classes = [cells.take(labels.codes == k) for k in range(len(labels.classes))]
    rows = [row for j in [*columns, *schema.covariates] for row in _summaries(schema, j, classes)]
    header = ["Predictor", *(f"{label}\n{len(own):,} rows" for label, own in zip(labels.classes, classes, strict=True))]
    n_holed = np.count_nonzero(np.isnan(cells.stated[labels.rows]).any(axis=1))
    n_predictors = len(np.unique(schema.owners[model.model_.screening.kept]))
    caption = "The predictors by class: the median with the middle half of the values, or the count of a level."
    if len(columns) < n_predictors:
        caption += f" These are the {len(columns)} of {n_predictors:,} that add most."
    missing = (
        f"{n_holed:,} of {len(labels.rows):,} rows lack at least one value." if n_holed else "No value is missing."
    )
    return [Grid(caption, header, rows), Text(missing)]


def _summaries(schema: Schema, column: int, classes: list[Cells]) -> Iterator[list[str]]:
    name, span, coding = str(schema.names[column]), schema.spans[column], schema.coding(column)
    known = [own.take(~np.isnan(own.stated[:, span.start])) for own in classes]
    gaps = [_gaps(own, seen, span.start) for own, seen in zip(classes, known, strict=True)]
    name += " (adjusted for)" if column in schema.covariates else ""
    if coding is None:
        yield [name, *(_quartiles(own.stated[:, span.start]) + gap for own, gap in zip(known, gaps, strict=True))]
        return
    places = [nearest_level(own.stated[:, span], coding) for own in known]
    for level, text in list(enumerate(schema.levels(column)))[1 if len(coding) == 2 else 0 :]:
        counts = [
            f"{np.count_nonzero(own == level)} ({percent(np.mean(own == level))})" if len(own) else "-"
            for own in places
        ]
        yield [
            f"{name}: {text}",
            *(count + (gap if level == len(coding) - 1 else "") for count, gap in zip(counts, gaps, strict=True)),
        ]


def _quartiles(values: Array) -> str:
    if not len(values):
        return "-"
    low, median, high = map(number, np.quantile(values, [0.25, 0.5, 0.75]))
    return f"{median}\n{low} to {high}"


def _gaps(rows: Cells, known: Cells, feature: int) -> str:
    counts = {"missing": len(rows) - len(known), "past a limit": np.count_nonzero(known.all_sides()[:, feature])}
    return "".join(f"\n{count:,} {kind}" for kind, count in counts.items() if count)


def effects(model: Any, positive: Any) -> list[Block]:
    """Odds ratios for a step in each predictor, with the others held fixed."""
    if len(model.features_) > WIDE_FEATURES:
        why = (
            f"With {len(model.features_):,} predictors, no single one's effect is known well. The points card "
            "shows the strongest."
        )
        return [Text(why, "absent")]
    classes, steps = model.classes_.tolist(), dict(_steps(model))
    base = 1 - classes.index(positive) if len(classes) == 2 else int(model.prevalence_.argmax())
    tables = {}
    for k, slopes in slope_draws(model, base, _DRAWS):
        ends = np.quantile(
            slopes @ np.transpose(list(steps.values())), [0.5, (1 - _LEVEL) / 2, (1 + _LEVEL) / 2], axis=0
        )
        tables[classes[k]] = pd.DataFrame(np.exp(ends.clip(-30, 30)).T, columns=["odds_ratio", "low", "high"])
    has_intervals, (first, *others) = not model.model_.is_point_estimate, tables.values()
    order = np.argsort(-np.max([np.abs(np.log(each["odds_ratio"])) for each in tables.values()], axis=0), kind="stable")
    names = [list(steps)[i] for i in order]
    cells = [[_ratio(row, has_intervals) for row in each.to_numpy()[order]] for each in tables.values()]
    rows = [[f"{name}\n{step}", *own] for (name, step), *own in zip(names, *cells, strict=True)]
    intervals = f", with {_LEVEL:.0%} credible intervals" if has_intervals else ""
    caption = f"Odds ratios against {quoted(classes[base])}{intervals}. Above 1, the step makes the class more likely."
    blocks: list[Block] = [
        Text(
            "Each effect is that of one predictor with the others held fixed, for a case midway between the classes. "
            "A measurement's step is one standard deviation within classes. These describe the rule, not causes."
        ),
        Grid(caption, ["Predictor", *map(str, tables)], rows),
    ]
    if others:
        return blocks
    draw = partial(plot_effects, first.iloc[order], [f"{short(name)}, {short(step)}" for name, step in names], positive)
    return [*blocks, *picture("Effects", "The same odds ratios.", draw, rows_height(len(names)))]


def _steps(model: Any) -> Iterator[tuple[tuple[str, str], Array]]:
    """Each step's predictor and description, and its change in the features in use."""
    schema, kept, moments = model.schema_, model.model_.screening.kept, model.moments_
    sd = np.sqrt(moments.squares().sum(axis=0) / max(moments.counts.sum() - moments.n_classes, 1))
    for j in shown_columns(model):
        name, span, coding = str(schema.names[j]), schema.spans[j], schema.coding(j)
        if coding is None:
            size = float(f"{sd[kept.searchsorted(span.start)]:.2g}")
            changes = {f"{size:,.12g} higher": np.array([size])}
        else:
            usual, levels = np.full(len(schema.features), np.nan), schema.levels(j)
            usual[kept] = moments.grand_mean
            base = 0 if len(levels) == 2 else int(nearest_level(usual[None, span], coding)[0])  # The commonest level.
            changes = {
                f"{levels[i]} against {levels[base]}": coding[i] - coding[base] for i in range(len(levels)) if i != base
            }
        for step, change in changes.items():
            whole = np.zeros(len(schema.features))
            whole[span] = change
            yield (name, step), whole[kept]


def _ratio(estimate_and_ends: Array, has_interval: bool) -> str:
    texts = [f"{float(f'{value:.2g}'):,.6g}" for value in estimate_and_ends]
    return "{}\n{} to {}".format(*texts) if has_interval else texts[0]
