"""The rule of least expected cost, and its two equivalent forms."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.decision.costs import CostMatrix
from bayesdecide.decision.prevalence import parse_prevalence

# Expected costs this close, relative to their size, differ only by rounding.
TIE_TOLERANCE = 1e-12


def best_action(proba: Array, cost_values: Array) -> tuple[Array, Array]:
    """The position and expected cost of each row's cheapest action. Ties go to the first action.

    `proba` is (row, class) and `cost_values` is (truth, action).
    """
    expected = cost_values.T @ proba.T
    least = expected.min(axis=0)
    return (expected <= least + TIE_TOLERANCE * np.abs(least)).argmax(axis=0), least


def threshold(cost_ratio: float) -> float:
    """R / (R + 1): with two classes, decide class 1 where its probability is above this.

    `cost_ratio` is R, the cost of a false alarm (deciding 1 when the truth is 0) over the cost of a miss.
    """
    if not 0 <= cost_ratio < np.inf:
        raise ValueError(f"The cost ratio must be a finite number of at least 0, not {cost_ratio}.")
    return cost_ratio / (cost_ratio + 1)


def adjusted_prevalence(prevalence: Any, costs: Any, classes: Iterable[Any]) -> Array:
    """Prevalence times the cost of missing each class, normalised, in the order of `classes`.

    The most probable class under these values is the class of least expected cost. They describe the
    rule; passing them back as a prevalence together with the costs would count the costs twice.
    """
    matrix = CostMatrix.parse(costs, classes)
    size = len(matrix.classes)
    regret = matrix.values[:, :size] - matrix.values.diagonal()[:, None]
    errors = regret[~np.eye(size, dtype=bool)].reshape(size, size - 1)
    weights = parse_prevalence(prevalence, matrix.classes) * errors[:, 0]
    if np.ptp(errors, axis=1).any() or (errors < 0).any() or not weights.any():
        raise ValueError(
            "Adjusted prevalences exist only where each class has one positive cost of being missed, "
            "whichever class is decided instead. Use decide() for these costs."
        )
    return weights / weights.sum()
