"""Learning curves, paired differences and sample sizes from a study's replicates."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesdecide.arrays import Array
from bayesdecide.messages import listed
from bayesdecide.scoring.display import Block, Printable, number, with_interval
from bayesdecide.scoring.stakes import Stakes

_SCORES = ("cost", "error", "referred", "log_loss", "brier")
# Cost nears its limit as 1 / size only at the large end of a curve.
_TAIL_POINTS = 3
_FURTHEST_EXTRAPOLATION = 10


@dataclass(frozen=True, eq=False, repr=False)
class Study(Printable):
    """The result of `study`.

    Attributes
    ----------
    replicates : DataFrame
        A row per replicate, size and method: its scores and number of `warnings`, or its `failure`.
    population_cost : float or None
        The cost of the best possible rule, which is known only when simulating.
    """

    replicates: pd.DataFrame
    stakes: Stakes
    description: str
    unit: str
    population_cost: float | None
    level: float
    seed: int

    def curve(self, score: str = "cost") -> pd.DataFrame:
        """A row per `method` and `size`: the `mean` score of the `fits` that worked, and how many `failed`.

        `low` and `high` bound the Monte Carlo error of the mean. `p10` and `p90` show how much single
        samples of that size vary.
        """
        rows = [
            (
                method,
                size,
                *self._mean(values),
                *values.quantile([0.1, 0.9]),
                values.count(),
                values.isna().sum(),
            )
            for method, by_size in self._by_method(score).items()
            for size, values in by_size.items()
        ]
        return pd.DataFrame(rows, columns=["method", "size", "mean", "low", "high", "p10", "p90", "fits", "failed"])

    def differences(self, score: str = "cost") -> pd.DataFrame:
        """`method` less `against` at each size, over the `pairs` of replicates on which both were fitted."""
        tables = self._by_method(score)
        rows = [
            (method, against, size, *self._mean(gaps), gaps.count())
            for against, method in combinations(tables, 2)
            for size, gaps in (tables[method] - tables[against]).items()
        ]
        return pd.DataFrame(rows, columns=["method", "against", "size", "difference", "low", "high", "pairs"])

    @property
    def failures(self) -> pd.DataFrame:
        """How many fits `failed` for each method and size, with the first `reason`."""
        failed = self.replicates.dropna(subset="failure").groupby(["method", "size"], sort=False)["failure"]
        return failed.agg(failed="count", reason="first").reset_index()

    @property
    def best_cost(self) -> float:
        """The cost of the best possible rule.

        When subsampling it is only an estimate: the lowest limit of a curve a + b / size fitted to the
        largest sizes of each method. It is NaN if no method worked throughout at two sizes.
        """
        if self.population_cost is not None:
            return self.population_cost
        limits = [_tail(sizes, costs[0])[0] for sizes, costs in self._sound_curves().values() if len(sizes) > 1]
        floor = float(self.stakes.prevalence @ self.stakes.costs.values.min(axis=1))
        return max(min(limits), floor) if limits else np.nan

    def sample_size(self, margin: float, *, relative: bool = False, best_cost: float | None = None) -> pd.DataFrame:
        """The `size` per class at which each method's mean cost comes within `margin` of the best possible.

        Parameters
        ----------
        margin : float
            In units of cost per case, or as a share of the best cost if `relative`.
        best_cost : float, optional
            Replaces the study's own `best_cost`.

        Returns
        -------
        DataFrame, a row per method
            `low` and `high` carry the Monte Carlo error of the curve. `basis` is "interpolated",
            "smallest size tried", "extrapolated" (at most tenfold), or "not reached" with a size of NaN.
            Only sizes from which on no fit failed count.
        """
        if not 0 < margin < np.inf:
            raise ValueError(f"margin must be a number above 0, not {margin!r}.")
        best = self.best_cost if best_cost is None else best_cost
        target = best + margin * (abs(best) if relative else 1)
        rows = {}
        for method, (sizes, costs) in self._sound_curves().items():
            (size, basis), (low, _), (high, _) = (_size_for(sizes, band, target) for band in costs)
            rows[method] = {
                "size": size,
                "low": np.fmin(low, size),
                "high": np.maximum(high, size),
                "basis": basis,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method").assign(target=target)

    def to_frame(self) -> pd.DataFrame:
        """Each replicate's result, for export."""
        return self.replicates.copy()

    def _by_method(self, score: str) -> dict[str, pd.DataFrame]:
        """Each method's (replicate, size) table of one score; NaN marks a failed fit."""
        if score not in (known := [name for name in _SCORES if name in self.replicates]):
            raise ValueError(f"Unknown score {score!r}. The scores are {listed(known)}.")
        groups = self.replicates.groupby("method", sort=False)
        return {str(name): rows.pivot(index="replicate", columns="size", values=score) for name, rows in groups}

    def _mean(self, values: pd.Series) -> tuple[float, float, float]:
        margin = stdtrit(values.count() - 1, (1 + self.level) / 2) * values.sem()
        return values.mean(), values.mean() - margin, values.mean() + margin

    def _sound_curves(self) -> dict[str, tuple[Array, Array]]:
        """Each method's sizes above its last failure, and the mean, low and high cost at them."""
        curves = {}
        for method, rows in self.curve().groupby("method", sort=False):
            sound = rows[rows["failed"][::-1].cumsum()[::-1] == 0]
            curves[str(method)] = sound["size"].to_numpy(), sound[["mean", "low", "high"]].to_numpy().T
        return curves

    def _blocks(self) -> list[Block]:
        curve, n_replicates = self.curve(), self.replicates["replicate"].nunique()
        cells = [with_interval(row.mean, row.low, row.high) for row in curve.itertuples()]
        table = curve.assign(cell=cells).pivot(index="size", columns="method", values="cell")
        known = "" if self.population_cost is not None else ", estimated by extending the curves"
        failures = [
            f"{method}: {rows['failed'].sum()} fits failed, at sizes {listed(rows['size'])}. " + rows["reason"].iloc[0]
            for method, rows in self.failures.groupby("method", sort=False)
        ]
        return [
            f"{n_replicates} replicates: {self.description}.\n{self.stakes.describe()}",
            f"Mean cost by training {self.unit}s per class ({self.level * 100:g}% Monte Carlo intervals):",
            table[curve["method"].unique()].rename_axis(index=None, columns=None),
            "" if np.isnan(self.best_cost) else f"Best possible cost{known}: {number(self.best_cost)}.",
            "\n".join(failures),
        ]


def _tail(sizes: Array, costs: Array) -> tuple[float, float]:
    """a and b of a + b / size, through the last point and with the slope of the last few; b is at least 0."""
    slope = max(float(np.polyfit(1 / sizes[-_TAIL_POINTS:], costs[-_TAIL_POINTS:], 1)[0]), 0)
    return float(costs[-1] - slope / sizes[-1]), slope


def _size_for(sizes: Array, costs: Array, target: float) -> tuple[float, str]:
    """The size from which on the curve stays at or below the target, and how that was found."""
    above = np.flatnonzero(~(costs <= target))
    if len(sizes) and not len(above):
        return float(sizes[0]), "smallest size tried"
    if len(sizes) > 1 and (last := above[-1]) < len(sizes) - 1:
        inverse = np.interp(target, costs[[last + 1, last]], 1 / sizes[[last + 1, last]])
        return float(np.ceil(1 / inverse - 1e-9)), "interpolated"
    if len(sizes) > 1:
        limit, slope = _tail(sizes, costs)
        if limit + slope / (_FURTHEST_EXTRAPOLATION * sizes[-1]) <= target:
            return float(np.ceil(slope / (target - limit) - 1e-9)), "extrapolated"
    return np.nan, "not reached"
