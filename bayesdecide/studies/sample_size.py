"""Read a sample size off learning curves, and find how many cases measure a rule to a given precision."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.scoring.intervals import gamma_limits, wilson_limits
from bayesdecide.scoring.stakes import Stakes

# Cost nears its limit as 1 / size only at the large end of a curve.
_TAIL_POINTS = 3
_FURTHEST_EXTRAPOLATION = 10
_MOST_CASES = 10**12


def tail(sizes: Array, costs: Array) -> tuple[float, float]:
    """a and b of a + b / size, through the last point and with the slope of the last few; b is at least 0."""
    slope = max(float(np.polyfit(1 / sizes[-_TAIL_POINTS:], costs[-_TAIL_POINTS:], 1)[0]), 0)
    return float(costs[-1] - slope / sizes[-1]), slope


def size_for(sizes: Array, costs: Array, target: float) -> tuple[float, str]:
    """The size from which on the curve stays at or below the target, and how that was found."""
    above = np.flatnonzero(~(costs <= target))
    if len(sizes) and not len(above):
        return float(sizes[0]), "smallest size tried"
    if len(sizes) > 1 and (last := above[-1]) < len(sizes) - 1:
        inverse = np.interp(target, costs[[last + 1, last]], 1 / sizes[[last + 1, last]])
        return float(np.ceil(1 / inverse - 1e-9)), "interpolated"
    if len(sizes) > 1:
        limit, slope = tail(sizes, costs)
        if limit + slope / (_FURTHEST_EXTRAPOLATION * sizes[-1]) <= target:
            return float(np.ceil(slope / (target - limit) - 1e-9)), "extrapolated"
    return np.inf, "not reached"


def cases_for_precision(
    rates: Array, stakes: Stakes, positive: int | None, width: float, cost_width: float, level: float
) -> pd.DataFrame:
    """For a rule with these rates (truth, action): the cases after which `validate`'s intervals are this wide."""
    prevalence, costs, tail_mass, rows = stakes.prevalence, stakes.costs.values, (1 - level) / 2, {}
    if positive is not None:
        is_other = np.arange(len(prevalence)) != positive
        cleared = np.average(rates[:, : len(prevalence)][:, is_other].sum(axis=1), weights=prevalence * is_other)
        sides = {
            "sensitivity": (rates[positive, positive], prevalence[positive]),
            "specificity": (cleared, 1 - prevalence[positive]),
        }
        for name, (rate, share) in sides.items():
            counted = _fewest(lambda n, rate=rate: wilson_limits(rate, n, tail_mass), width)
            rows[name] = rate, width, counted, int(np.ceil(counted / share))
    class_costs = (rates * costs).sum(axis=1)
    variance = prevalence @ (rates * (costs - class_costs[:, None]) ** 2).sum(axis=1)
    excess, span = prevalence @ (class_costs - costs.min(axis=1)), np.ptp(costs[prevalence > 0], axis=1).max()
    total = _fewest(lambda n: gamma_limits(excess, variance / n, span / n, tail_mass), cost_width)
    rows["cost"] = prevalence @ class_costs, cost_width, total, total
    columns = ["expected", "width", "cases_counted", "cases_in_all"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("measure")


def _fewest(limits: Callable[..., tuple[float, float]], width: float) -> int:
    return bisect_left(range(_MOST_CASES), True, lo=1, key=lambda n: bool(np.ptp(limits(n)) <= width))
