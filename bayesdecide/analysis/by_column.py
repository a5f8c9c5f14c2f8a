"""Explanations and the worth of tests, by the columns of the user's table rather than by features."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.analysis.information import Levels, expected_savings
from bayesdecide.analysis.shapley import shapley_shares
from bayesdecide.arrays import Array, log_or_minus_inf
from bayesdecide.data.cells import Cells
from bayesdecide.data.labels import find_label
from bayesdecide.data.schema import Schema
from bayesdecide.fitted.cases import alike_cases, count_cases
from bayesdecide.fitted.model import Model
from bayesdecide.messages import listed, quoted

# A column that moves the odds by less than this factor is not worth a sentence.
WORTH_SAYING = 1.1
# Odds beyond this factor rest on the far tails of the model, so their size is not quoted.
MOST_QUOTED = 1000


def explanations(
    model: Model, cells: Cells, subjects: Array | None, label: int | None, prevalence: Array
) -> tuple[pd.DataFrame, Array]:
    """Shares (case, column), and the class that each case's are about. `cells` are all that the schema encoded."""
    schema, size = model.evidence.schema, count_cases(cells, subjects)
    if np.count_nonzero(prevalence) < 2 or (label is not None and prevalence[label] == 0):
        raise ValueError("Odds need a prevalence above 0 for the class and for some other one.")
    used, owners = np.unique(schema.owners[model.screening.kept], return_inverse=True)
    shares, labels = np.zeros((size, len(schema.names))), np.zeros(size, dtype=int)
    for cases, alike, posterior in alike_cases(model, model.in_use(cells), subjects):
        wanted = None if label is None else np.full(len(cases), label)
        with np.errstate(all="ignore"):
            found = shapley_shares(posterior, alike, owners, wanted, log_or_minus_inf(prevalence))
        shares[np.ix_(cases, used)], labels[cases] = found
    holes = np.isnan(case_cells(cells, subjects).stated)
    for relation in model.screening.relations:  # A hole that a redundant column filled owes its share to that column.
        source, *others = schema.owners[relation.columns].tolist()
        for feature, column in zip(relation.columns[1:], others, strict=True):
            is_filled = holes[:, feature] & ~holes[:, relation.columns[0]]
            shares[is_filled, source] += shares[is_filled, column]
            shares[is_filled, column] = 0
    return _by_predictor(shares, schema), labels


def in_words(schema: Schema, cells: Cells, shares: pd.DataFrame, labels: Sequence[Any], most: int) -> list[str]:
    """For each case, a sentence on each of the columns that move its odds most."""
    sentences, stated, sides = [], cells.stated, cells.all_sides()
    for row, (own, label) in enumerate(zip(shares.to_numpy(), labels, strict=True)):
        strongest = [j for j in np.argsort(-np.abs(own), kind="stable")[:most] if abs(own[j]) > np.log(WORTH_SAYING)]
        parts = []
        for j in strongest:
            cell = schema.cell_text(schema.predictors[j], stated[row], sides[row])
            parts.append(f"{shares.columns[j]} {cell} makes {label} {_times(own[j])}")
        sentences.append("; ".join(parts) or f"nothing that was measured tells much about {label}")
    return sentences


def net_savings(
    model: Model, cells: Cells, subjects: Array | None, prices: Any, prevalence: Array, costs: Array
) -> pd.DataFrame:
    """What measuring each missing column of each case is expected to save, less its price."""
    schema, kept = model.evidence.schema, model.screening.kept
    price_list, owners = parse_prices(prices, schema), schema.owners[kept]
    savings = np.zeros((count_cases(cells, subjects), len(schema.names)))
    for cases, alike, posterior in alike_cases(model, model.in_use(cells), subjects):
        found = expected_savings(posterior, alike, _levels_in_use(model), prevalence, costs)
        savings[np.ix_(cases, owners)] = np.nan_to_num(found)
    starts = [schema.spans[j].start for j in schema.predictors]
    is_missing = np.isnan(case_cells(cells, subjects).stated[:, starts])
    return (_by_predictor(savings, schema) - price_list).where(is_missing)


def parse_prices(prices: Any, schema: Schema) -> Array:
    """The price of each predictor: one for all, by name, or in their order. One that is not named is free."""
    names = [schema.names[j] for j in schema.predictors]
    if hasattr(prices, "items"):
        known = names if schema.named else schema.predictors
        places = {name: find_label(name, known) for name, _ in prices.items()}
        if unknown := [name for name, place in places.items() if place is None]:
            raise ValueError(f"The prices name {listed(unknown)}, but the features are {listed(known)}.")
        by_place = {places[name]: price for name, price in prices.items()}
        prices = [by_place.get(place, 0) for place in range(len(names))]
    values = pd.to_numeric(np.ravel(0 if prices is None else prices), errors="coerce").astype(float)
    if len(values) != len(names) and np.ndim(prices):
        raise ValueError(f"There are {len(values)} prices for {len(names)} features. Give one each, or name them.")
    values = np.broadcast_to(values, len(names))
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise ValueError(f"The price of {quoted(names[bad[0]])} must be a finite number of at least 0.")
    return values


def case_cells(cells: Cells, subjects: Array | None) -> Cells:
    return cells if subjects is None else cells.means_of(subjects, np.ones(len(cells)))[0]


def _by_predictor(values: Array, schema: Schema) -> pd.DataFrame:
    return pd.DataFrame(values[:, schema.predictors], columns=[schema.names[j] for j in schema.predictors])


def _levels_in_use(model: Model) -> list[Levels]:
    """A grade that is a single feature counts as a measurement."""
    schema, kept, found = model.evidence.schema, model.screening.kept, []
    for column in np.unique(schema.owners[kept]).tolist():
        if (coding := schema.coding(column)) is not None and coding.shape[1] >= len(coding) - 1:
            features = np.flatnonzero(schema.owners[kept] == column)
            found.append(Levels(features, coding[:, kept[features] - schema.spans[column].start]))
    return found


def _times(share: float) -> str:
    factor = np.exp(min(abs(share), np.log(2 * MOST_QUOTED)))
    size = f"over {MOST_QUOTED:,}" if factor > MOST_QUOTED else f"{float(f'{factor:.2g}'):g}"
    return f"{size} times {'as' if share > 0 else 'less'} likely"
