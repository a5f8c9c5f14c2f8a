"""Learning curves, paired differences and sample sizes from a study's replicates."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesdecide.arrays import Array
from bayesdecide.messages import listed
from bayesdecide.scoring.display import Block, Printable, number, with_interval
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.studies.sample_size import cases_for_precision, size_for, tail
from bayesdecide.studies.spread import block_effects, training_inflation

_SCORES = ("cost", "error", "referred", "log_loss", "brier")
# Curves are drawn this often within their uncertainty, to find an interval for a sample size.
_CURVE_DRAWS = 400

# Each method's sizes, and its mean cost at them.
type Curves = dict[str, tuple[Array, Array]]


@dataclass(frozen=True, eq=False, repr=False)
class Study(Printable):
    """The result of `study`.

    Attributes
    ----------
    replicates : DataFrame
        A row per replicate, size and method: its scores and number of `warnings`, or its `failure`.
    population_cost : float or None
        The cost of the best possible rule, which is known only when simulating.
    details, n_subjects
        Each replicate's action rates and losses by block of subjects, and a pilot table's subjects per class.
    """

    replicates: pd.DataFrame
    stakes: Stakes
    description: str
    unit: str
    population_cost: float | None
    level: float
    seed: int
    details: pd.Series
    n_subjects: Array | None

    def curve(self, score: str = "cost") -> pd.DataFrame:
        """A row per `method` and `size`: the `mean` score of the `fits` that worked, and how many `failed`.

        `low` and `high` bound the mean. They allow for the number of replicates and, when subsampling, for the
        pilot being a sample itself. `p10` and `p90` show how much single samples of that size vary.
        """
        rows = [
            (
                method,
                size,
                *self._mean(values, score, self._effects(method, size, score)),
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
            (
                method,
                against,
                size,
                *self._mean(gaps, score, self._effects(method, size, score) - self._effects(against, size, score)),
                gaps.count(),
            )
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
        return self._best_cost(self._sound_curves())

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
            `size` with its interval, `low` to `high`. `basis` is "interpolated", "smallest size tried" or
            "extrapolated" (at most tenfold). The size is NaN where the basis is "not reached", or
            "the pilot cannot tell": then any size from `low` up may be needed.
            Only sizes from which on no fit failed count.
        """
        if not 0 < margin < np.inf:
            raise ValueError(f"margin must be a number above 0, not {margin!r}.")

        def target_of(curves: Curves) -> float:
            best = self._best_cost(curves) if best_cost is None else best_cost
            return best + margin * (abs(best) if relative else 1)

        curves, drawn, rows = self._sound_curves(), self._drawn_curves(), {}
        target, targets, outside = target_of(curves), list(map(target_of, drawn)), (1 - self.level) / 2
        # A pilot cannot resolve a margin that is less than one of its cases costs.
        is_too_fine = self._one_case("cost") > (margin * abs(target) / (1 + margin) if relative else margin)
        for method, curve in curves.items():
            size, basis = size_for(*curve, target)
            sizes = [size_for(*each[method], own)[0] for each, own in zip(drawn, targets, strict=True)]
            low, high = np.quantile(sizes, [outside, 1 - outside], method="nearest")
            low, high = min(low, size), max(high, size)
            if self.n_subjects is not None and len(curve[0]) and (is_too_fine or np.isinf(high)):
                size, high, basis = np.inf, np.inf, "the pilot cannot tell"
                low = curve[0][0] if is_too_fine else low
            rows[method] = {"size": size, "low": low, "high": high, "basis": basis}
        table = pd.DataFrame.from_dict(rows, orient="index").replace(np.inf, np.nan)
        return table.rename_axis("method").assign(target=target)

    def precision(
        self, width: float, positive: Any = None, *, cost_width: float | None = None, method: str | None = None
    ) -> pd.DataFrame:
        """How many new cases it takes to validate a rule with intervals of a given width, from end to end.

        The rule is that of the largest training size, and the cases come at the study's prevalence.

        Parameters
        ----------
        width : float
            For sensitivity and specificity: 0.1 is about 5 points either way.
        positive : label, optional
            Default: of two classes, the costlier to miss. Among more with none named, only the cost is given.
        cost_width : float, optional
            In cost per case. Default: `width`.
        method : str, optional
            Default: that of least cost.

        Returns
        -------
        DataFrame, a row per measure
            Its `expected` value and `width`, the `cases_counted` in it (for sensitivity, the positive ones),
            and the `cases_in_all` of a cohort that holds so many.
        """
        cost_width = width if cost_width is None else cost_width
        if not (0 < width < 1 and 0 < cost_width < np.inf):
            raise ValueError(
                f"The width must lie between 0 and 1, and that of the cost above 0, not {width!r} and {cost_width!r}."
            )
        largest = self.replicates[self.replicates["size"] == self.replicates["size"].max()].dropna(subset="cost")
        costs = largest.groupby("method")["cost"].mean()
        if costs.empty or (method is not None and method not in costs):
            raise ValueError(
                f"The method must be one that was fitted at the largest size: {listed(costs.index) or 'none was'}."
            )
        own = self.details[largest.index[largest["method"] == (method or costs.idxmin())]]
        position = self.stakes.positive_position(positive)
        if position is not None and not 0 < self.stakes.prevalence[position] < 1:
            raise ValueError("The positive class needs a prevalence above 0 and below 1.")
        rates = np.mean([each["rates"] for each in own], axis=0)
        return cases_for_precision(rates, self.stakes, position, width, cost_width, self.level)

    def to_frame(self) -> pd.DataFrame:
        """Each replicate's result, for export."""
        return self.replicates.copy()

    def _by_method(self, score: str) -> dict[str, pd.DataFrame]:
        """Each method's (replicate, size) table of one score; NaN marks a failed fit."""
        if score not in (known := [name for name in _SCORES if name in self.replicates]):
            raise ValueError(f"Unknown score {score!r}. The scores are {listed(known)}.")
        groups = self.replicates.groupby("method", sort=False)
        return {str(name): rows.pivot(index="replicate", columns="size", values=score) for name, rows in groups}

    def _effects(self, method: str, size: int, score: str) -> Array:
        is_own = (self.replicates["method"] == method) & (self.replicates["size"] == size)
        return block_effects(self.details[is_own], score, self.stakes.prevalence)

    def _one_case(self, score: str) -> float:
        """What one unseen mistake in a pilot could add to a mean score."""
        if self.n_subjects is None:
            return 0.0
        spans = np.ptp(self.stakes.costs.values, axis=1) if score == "cost" else 1
        return float((self.stakes.prevalence * spans / self.n_subjects).max())

    def _mean(self, values: pd.Series, score: str, effects: Array) -> tuple[float, float, float]:
        """`values` are named by their size."""
        variance = values.sem() ** 2 * training_inflation(values.count(), values.name, self.n_subjects)
        degrees = values.count() - 1
        if self.n_subjects is not None:
            variance += effects @ effects + self._one_case(score) ** 2
            degrees = min(degrees, self.n_subjects.min() - 1)
        margin = stdtrit(degrees, (1 + self.level) / 2) * np.sqrt(variance)
        return values.mean(), values.mean() - margin, values.mean() + margin

    def _sound_costs(self) -> dict[str, pd.DataFrame]:
        """Each method's costs (replicate, size), at the sizes above its last failure."""
        tables = self._by_method("cost")
        return {name: costs.loc[:, ~costs.isna().any()[::-1].cummax()[::-1]] for name, costs in tables.items()}

    def _sound_curves(self) -> Curves:
        return {
            name: (costs.columns.to_numpy(), costs.mean().to_numpy()) for name, costs in self._sound_costs().items()
        }

    def _drawn_curves(self) -> list[Curves]:
        """The curves as other replicates and another pilot might have given them. All methods move together."""
        drawn: list[Curves] = [{} for _ in range(_CURVE_DRAWS)]
        for method, costs in self._sound_costs().items():
            rng, sizes, n = np.random.default_rng(0), costs.columns.to_numpy(), len(costs)
            inflation = [training_inflation(n, size, self.n_subjects) for size in sizes]
            offsets = (costs - costs.mean()).to_numpy() * np.sqrt(np.divide(inflation, n * (n - 1)))
            moves = rng.standard_normal((_CURVE_DRAWS, n)) @ offsets
            if len(sizes):
                effects = np.transpose([self._effects(method, size, "cost") for size in sizes])
                moves += rng.standard_normal((_CURVE_DRAWS, len(effects))) @ effects
            for curves, move in zip(drawn, moves, strict=True):
                curves[method] = sizes, costs.to_numpy().mean(axis=0) + move
        return drawn

    def _best_cost(self, curves: Curves) -> float:
        if self.population_cost is not None:
            return self.population_cost
        limits = [tail(sizes, costs)[0] for sizes, costs in curves.values() if len(sizes) > 1]
        floor = float(self.stakes.prevalence @ self.stakes.costs.values.min(axis=1))
        return max(min(limits), floor) if limits else np.nan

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
            f"Mean cost by training {self.unit}s per class ({self.level * 100:g}% intervals):",
            table[curve["method"].unique()].rename_axis(index=None, columns=None),
            "" if np.isnan(self.best_cost) else f"Best possible cost{known}: {number(self.best_cost)}.",
            "\n".join(failures),
        ]
