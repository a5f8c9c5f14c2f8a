"""The cost of each action under each truth."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.labels import find_label, in_class_order, plain_labels
from bayesdecide.messages import listed, quoted


@dataclass(frozen=True, eq=False)
class CostMatrix:
    """Labelled costs. Rows are the truth, columns the action.

    Attributes
    ----------
    classes : tuple
    actions : tuple
        The classes, then any other actions, such as "refer".
    values : (class, action)
    """

    classes: tuple[Any, ...]
    actions: tuple[Any, ...]
    values: Array

    @classmethod
    def parse(cls, costs: Any, classes: Iterable[Any]) -> CostMatrix:
        """Check costs and put them in the order of `classes`.

        Parameters
        ----------
        costs : None, mapping, DataFrame or array
            None makes every error cost 1. ``{truth: cost}`` or a vector is the cost of missing each
            class. The full form is ``{truth: {action: cost}}``, a labelled DataFrame or a square array.
            A right answer costs 0 unless stated; every other cost must be given.
        """
        labels = plain_labels(classes)
        if costs is None:
            return cls(labels, labels, 1 - np.eye(len(labels)))
        rows = in_class_order(_rows_by_truth(costs, labels), labels, "costs")
        rows = [_row_by_action(row, truth, labels) for truth, row in zip(labels, rows, strict=True)]
        extras = tuple(dict.fromkeys(action for row in rows for action in row if action not in labels))
        actions = labels + extras
        _check_complete(rows, labels, extras)
        values = np.array([[row[action] for action in actions] for row in rows])
        _check_not_gains(values[:, : len(labels)], labels)
        return cls(labels, actions, values)

    def to_frame(self) -> pd.DataFrame:
        """The costs as a table with the truth in rows."""
        return self.label(self.values)

    def label(self, values: Array) -> pd.DataFrame:
        """Put this matrix's labels on any (truth, action) array."""
        truths, actions = pd.Index(self.classes, name="truth"), pd.Index(self.actions, name="action")
        return pd.DataFrame(values, index=truths, columns=actions)

    def describe(self, between: str = "\n") -> str:
        """The costs in words, a line for each truth, so that a transposed matrix is noticed."""
        if np.array_equal(self.values, 1 - np.eye(len(self.classes))):
            return "Every error costs 1."
        return between.join(self._describe_truth(k) for k in range(len(self.classes)))

    def __str__(self) -> str:
        return self.describe()

    def _describe_truth(self, k: int) -> str:
        by_cost: dict[float, list[str]] = {}
        for position, (action, cost) in enumerate(zip(self.actions, self.values[k], strict=True)):
            if position != k or cost != 0:
                by_cost.setdefault(cost, []).append(quoted(action))
        parts = [f"deciding {' or '.join(actions)} costs {cost:g}" for cost, actions in by_cost.items()]
        return f"When the truth is {quoted(self.classes[k])}, {'; '.join(parts)}."


def _rows_by_truth(costs: Any, classes: tuple[Any, ...]) -> Iterable[tuple[Any, Any]]:
    if isinstance(costs, CostMatrix):
        costs = costs.to_frame()
    if isinstance(costs, pd.DataFrame):
        return costs.iterrows()
    if hasattr(costs, "items"):
        return costs.items()
    values = np.asarray(costs, dtype=object)
    size = len(classes)
    if values.shape == (size,):
        return zip(classes, values, strict=True)
    if values.shape == (size, size):
        return zip(classes, (dict(zip(classes, row, strict=True)) for row in values), strict=True)
    raise ValueError(
        f"The costs have shape {values.shape}, but {size} classes need ({size}, {size}) with the truth in "
        f"rows, or ({size},) for the cost of missing each. For extra actions use "
        "{truth: {action: cost}} or a labelled DataFrame."
    )


def _row_by_action(row: Any, truth: Any, classes: tuple[Any, ...]) -> dict[Any, float]:
    if not hasattr(row, "items"):
        cost = _number(row, f"missing {quoted(truth)}")
        if cost < 0:
            raise ValueError(f"The cost of missing {quoted(truth)} is negative; give a cost, not a gain.")
        return {action: 0.0 if action == truth else cost for action in classes}
    costs: dict[Any, float] = {}
    for name, value in row.items():
        position = find_label(name, classes)
        action = plain_labels([name])[0] if position is None else classes[position]
        if action in costs:
            raise ValueError(f"Action {quoted(action)} appears twice in the costs; give it once.")
        costs[action] = _number(value, f"deciding {quoted(action)} when the truth is {quoted(truth)}")
    return {truth: 0.0} | costs


def _check_not_gains(values: Array, classes: tuple[Any, ...]) -> None:
    for k, row in enumerate(values):
        if row[k] == row.max() > row.min():
            raise ValueError(
                f"When the truth is {quoted(classes[k])}, the right answer costs {row[k]:g} and a wrong one only "
                f"{row.min():g}. These look like gains: turn their signs, so that errors cost more."
            )


def _number(value: Any, what: str) -> float:
    if np.ndim(value):
        raise ValueError(
            f"The cost of {what} is a list of {np.size(value)} values. Give one number, or name each action: "
            "{truth: {action: cost}}."
        )
    try:
        cost = float(value)
    except (TypeError, ValueError):
        cost = np.nan
    if not np.isfinite(cost):
        raise ValueError(f"The cost of {what} is {quoted(value)}; costs must be finite numbers, not NaN.")
    return cost


def _check_complete(rows: list[dict[Any, float]], classes: tuple[Any, ...], extras: tuple[Any, ...]) -> None:
    spellings = {str(label).strip().casefold(): label for label in classes}
    hint = ""
    for extra in extras:
        spelling = str(extra).strip().casefold()
        if close := get_close_matches(spelling, spellings, n=1, cutoff=0.75):
            hint = f" Is {quoted(extra)} a misspelling of class {quoted(spellings[close[0]])}?"
        if spelling in spellings:
            raise ValueError(f"An action in the costs differs from a class only in case or spaces.{hint}")
    if extras and not hint:
        hint = f" The costs name {listed(extras)}, which is no class: such an action needs a cost per truth."
    for truth, row in zip(classes, rows, strict=True):
        if absent := [action for action in classes + extras if action not in row]:
            raise ValueError(
                f"No cost is given for deciding {listed(absent)} when the truth is {quoted(truth)}; "
                f"add it, since costs are never guessed.{hint}"
            )
