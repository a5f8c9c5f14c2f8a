"""How few features will do: cross-validated cost against their number or price."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import ndtri

from bayesdecide.analysis.by_column import parse_prices
from bayesdecide.analysis.ranking import class_stakes, forward_order
from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset, take_rows
from bayesdecide.data.labels import Labels
from bayesdecide.data.schema import Schema, as_table
from bayesdecide.messages import collected_notes, counted, for_this_user, listed
from bayesdecide.options import check_count, fixed_seed
from bayesdecide.preparation.intake import Habits, Intake
from bayesdecide.progress import Progress
from bayesdecide.scoring.display import Block, Printable, number, with_interval
from bayesdecide.scoring.result import Design, Evaluation
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.validation.classifiers import Attempt, attempt, fit_and_predict, own_stakes, quick_copy, table_for
from bayesdecide.validation.contrasts import against_chance, chance_rule, contrast
from bayesdecide.validation.cross_validation import labels_for_folds
from bayesdecide.validation.folds import make_folds

# Every small panel is tried. Among larger ones, one more feature changes little.
SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 30, 50, 100)
MOST_SHOWN = 15
# The test by shuffles fails on the same unlucky tables as cross-validation does, so it gets a stricter level.
SHUFFLES, SIGNAL_SHARE = 1999, 0.1


def panels(
    model: Any,
    X: Any,
    y: Any,
    prices: Any = None,
    *,
    most: int = 20,
    within: float = 0.05,
    cv: Any = 5,
    repeats: int = 2,
    groups: Any = None,
    costs: Any = None,
    prevalence: Any = None,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Panels:
    """Cross-validate a model on ever larger panels of columns, which are chosen anew inside each fold.

    Parameters
    ----------
    model : a classifier
        It is refitted to each panel. Its covariates are always kept, and are no part of a panel.
    X, y : features and labels
    prices : number, {column: price} or one per column, optional
        In any unit. A column that is not named is free. Default: every column costs 1.
    most : int
        The largest panel to try, besides all the columns.
    within : float
        A panel is about as good as all if its cost and Brier score are no more than this share higher. One more
        error is always allowed.
    cv, repeats, groups, costs, prevalence, level, random_state, n_jobs, progress
        As in `evaluate`.
    """
    if not 0 <= within < np.inf:
        raise ValueError(f"within must be a share of at least 0, such as 0.05, not {within!r}.")
    labels, seed = labels_for_folds(X, y, groups, cv, [model]), fixed_seed(random_state)
    stakes = Stakes.parse(*own_stakes(model, costs, prevalence), labels.classes, labels.counts)
    folds, model = make_folds(X, labels, cv, repeats if isinstance(cv, int) else 1, seed), quick_copy(model, seed)
    table = table_for([model], as_table(X))
    schema = Schema.learn(table, getattr(model, "covariates", None), contrasts=False)
    price_list = np.zeros(len(schema.names))
    price_list[schema.predictors] = parse_prices(1 if prices is None else prices, schema)
    n_columns, most = len(schema.predictors), check_count("most", most, 1)
    sizes = sorted({size for size in (*SIZES, most) if size <= most and size < n_columns} | {n_columns})
    search = _Search(model, table, schema, labels, stakes, price_list, sizes)
    found = []
    with Progress("Cross-validating the panels", len(folds), progress) as bar:
        for each in Parallel(n_jobs, return_as="generator")(
            delayed(for_this_user(search.scored))(*fold) for fold in folds
        ):
            found.append(each)
            bar.advance()
    orders, attempts = zip(*found, strict=True)
    design = Design(labels, stakes, folds.rows, folds.description, folds.inflation, level, None)
    results, failures = {}, {}
    for size, fits in zip(sizes, zip(*attempts, strict=True), strict=True):
        if reasons := [fit.failure for fit in fits if fit.failure]:
            failures[size] = reasons[0]
        else:
            results[size] = Evaluation(counted(size, "feature"), design, np.concatenate([fit.proba for fit in fits]))
    if not results:
        raise ValueError(f"No panel could be fitted in every fold. {failures[sizes[0]]}")
    by_fold = [[schema.names[j] for j in order] for order in orders]
    order = [schema.names[j] for j in search.order(labels.rows)]
    named_prices = pd.Series(price_list, schema.names).iloc[schema.predictors]
    has_signal = _shuffled_p_value(search.normal_scores(labels.rows)[0], seed) <= SIGNAL_SHARE * (1 - level)
    return Panels(design, results, failures, order, by_fold, named_prices, prices is not None, within, has_signal)


def _shuffled_p_value(scores: Dataset, seed: int) -> float:
    """How often shuffled labels set the classes as far apart, on the best feature or on all together.

    Among many features, one that suits the labels by chance is chosen in every fold, and so passes cross-validation.
    """
    values = scores.values - scores.values.mean(axis=0)
    values /= np.linalg.norm(values, axis=0) + 1e-300
    members = np.eye(scores.n_classes)[scores.codes].T / np.sqrt(np.bincount(scores.codes))[:, None]
    rng, found = np.random.default_rng(seed), []
    for order in (np.arange(len(values)), *(rng.permutation(len(values)) for _ in range(SHUFFLES))):
        explained = ((members[:, order] @ values) ** 2).sum(axis=0)
        found.append([explained.max(), explained.sum()])
    return 2 * float(np.mean(np.array(found) >= np.array(found[0]) - 1e-12, axis=0).min())


@dataclass(frozen=True)
class _Search:
    model: Any
    table: Any
    schema: Schema
    labels: Labels
    stakes: Stakes
    prices: Array
    sizes: list[int]

    def normal_scores(self, rows: Array) -> tuple[Dataset, Array]:
        """A row for each subject, and which classes they have. Ranks stand in for values, so that no typo counts."""
        cells, labels = self.schema.encode(take_rows(self.table, rows), []), self.labels
        own = Labels.read(labels.codes[rows], np.zeros(len(rows), dtype=bool), None, labels.subjects[rows])
        means = Intake.of(self.schema, own, cells, Habits(averages_subjects=True), None).units.means
        ranks = pd.DataFrame(means.stated).rank()
        return means.with_values(
            np.nan_to_num(ndtri(ranks.to_numpy() / (ranks.count().to_numpy() + 1)))
        ), own.typed_classes

    def order(self, rows: Array) -> list[int]:
        """All the columns, the best first."""
        scores, classes = self.normal_scores(rows)
        stakes = class_stakes(self.stakes.costs.values, self.stakes.prevalence)[classes]
        most = max(self.sizes[:-1], default=1)
        best = forward_order(scores.moments(), self.schema.owners, stakes, self.prices, most)
        return list(dict.fromkeys([*best, *self.schema.predictors]))

    def scored(self, train: Array, test: Array) -> tuple[list[int], list[Attempt]]:
        """One fold's order of the columns, and its probabilities under each size of panel."""
        with collected_notes():
            order, labels, fits = self.order(train), self.labels, []
        for size in self.sizes:
            columns = sorted([*order[:size], *self.schema.covariates])
            table = self.table.iloc[:, columns] if isinstance(self.table, pd.DataFrame) else self.table[:, columns]
            model = self.model
            if self.schema.covariates and not self.schema.named:
                model = quick_copy(model, 0).set_params(covariates=[columns.index(j) for j in self.schema.covariates])
            rows = take_rows(table, train), labels.values(train), take_rows(table, test)
            stakes = labels.classes, self.stakes.prevalence
            fits.append(attempt(fit_and_predict, model, *rows, *stakes, labels.declared_groups(train)))
        return order, fits


@dataclass(frozen=True, eq=False, repr=False)
class Panels(Printable):
    """The result of `panels`. ``result[5]`` is the `Evaluation` of panels of five.

    Attributes
    ----------
    results, failures : dict
        By size: the evaluation, or why the model could not be fitted.
    order : list
        The columns as they are chosen on all the rows, the best first.
    orders : list of list
        The same in each fold.
    has_signal : bool
        Whether the features set the classes further apart than they do shuffled labels.
    """

    design: Design
    results: dict[int, Evaluation]
    failures: dict[int, str]
    order: list[Any]
    orders: list[list[Any]]
    prices: pd.Series
    has_prices: bool
    within: float
    has_signal: bool

    def __getitem__(self, size: int) -> Evaluation:
        if size not in self.results:
            raise KeyError(self.failures.get(size, f"The sizes that were tried are {listed(self.results, 20)}."))
        return self.results[size]

    @cached_property
    def curve(self) -> pd.DataFrame:
        """A row per size: mean `price`, `cost` from `low` to `high`, `brier` score and `better_than_chance`."""
        tests = against_chance({result.name: result for result in self.results.values()}, self.design)
        passed = tests.groupby("method")["better_than_chance"].any()
        rows = {
            size: {
                "price": np.mean([self.prices[order[:size]].sum() for order in self.orders]),
                **result.scores.loc["cost"].rename({"estimate": "cost"}),
                "brier": result.mean("brier"),
                "better_than_chance": bool(passed[result.name]) and self.has_signal,
            }
            for size, result in self.results.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("size")

    @property
    def size(self) -> int:
        """That of the cheapest panel that is about as good as all the columns, or as the best if all cannot be fitted.

        A count of errors is noisy, so the Brier score must agree.
        """
        curve, costs = self.curve, self.design.stakes.costs.values
        standard = curve.loc[len(self.order) if len(self.order) in self.results else curve["brier"].idxmin()]
        one_case = float(self.design.uncertainty.heaviest_subject.min())
        allowed_cost = max(self.within * (standard["cost"] - self._least_cost), one_case * np.ptp(costs, axis=1).min())
        is_as_cheap = curve["cost"] <= standard["cost"] + allowed_cost + 1e-12
        return int((is_as_cheap & (curve["brier"] <= (1 + self.within) * standard["brier"])).idxmax())

    @property
    def panel(self) -> list[Any]:
        """The columns of that size, chosen on all the rows."""
        return self.order[: self.size]

    @property
    def better_than_chance(self) -> bool:
        """Whether panels of that size are shown to get something from the features, allowing for all sizes tried."""
        return bool(self.curve.loc[self.size, "better_than_chance"])

    @property
    def frequencies(self) -> pd.Series:
        """The share of folds in which each column is in the panel of that size."""
        size = self.size
        counts = Counter(name for order in self.orders for name in order[:size])
        shares = pd.Series([counts[name] / len(self.orders) for name in self.order], self.order, name="chosen")
        return shares.sort_values(ascending=False, kind="stable").rename_axis("feature")

    @property
    def verdict(self) -> str:
        """The conclusion in plain words."""
        size, n_columns, blind = self.size, len(self.order), number(chance_rule(self.design).mean("cost"))
        if not self.curve["better_than_chance"].any():
            return f"No panel is shown to be better than chance on these data. Using no feature costs {blind} per case."
        cost = f"{number(self[size].mean('cost'))} per case"
        if size == n_columns:
            return (
                f"No smaller panel is shown to be about as good as all {counted(n_columns, 'feature')}, which "
                f"cost {cost}.{self._runner_up}"
            )
        price = f", at a price of {number(self.prices[self.panel].sum())}" if self.has_prices else ""
        of_all = f"{number(self[n_columns].mean('cost'))} with all and " if n_columns in self.results else ""
        doubt = "" if self.better_than_chance else " On its own, that panel is not shown to be better than chance."
        return (
            f"{size} of the {n_columns:,} features will do{price}: {listed(self.panel, 30)}.\n"
            f"Panels of that size cost {cost}, against {of_all}{blind} with none.{doubt}"
        )

    def to_frame(self) -> pd.DataFrame:
        """The curve, with the columns that each size adds when they are chosen on all the rows."""
        sizes = self.curve.index.tolist()
        adds = [listed(self.order[start:stop], 5) for start, stop in zip([0, *sizes], sizes, strict=False)]
        return self.curve.assign(adds=adds).reset_index()

    @property
    def _runner_up(self) -> str:
        """A sentence on the best panel short of all the columns."""
        if (smaller := self.curve.drop(index=len(self.order))).empty:
            return ""
        size = int(smaller["brier"].idxmin())
        _, gap, low, high, _ = contrast(self[size], self[len(self.order)], "cost")
        return (
            f"\nThe nearest has {size}, and changes the cost by {with_interval(gap, low, high)}: "
            f"{listed(self.order[:size], 30)}."
        )

    @property
    def _least_cost(self) -> float:
        return float(self.design.stakes.prevalence @ self.design.stakes.costs.values.min(axis=1))

    def _blocks(self) -> list[Block]:
        table = self.to_frame().set_index("size")
        table["cost"] = [with_interval(row.cost, row.low, row.high) for row in table.itertuples()]
        often, size = self.frequencies[lambda shares: shares > 0][:MOST_SHOWN], self.size
        return [
            self.verdict,
            self.design.describe(),
            f"Cost per case with {self.design.level * 100:g}% intervals. Each fold chooses its own panels.",
            table[["price", "cost", "adds"] if self.has_prices else ["cost", "adds"]].rename_axis(None),
            ""
            if size == len(self.order)
            else f"How often each is among the {size}: "
            + ", ".join(f"{name} {share:.0%}" for name, share in often.items()),
            "\n".join(f"With {counted(size, 'feature')}: {reason}" for size, reason in list(self.failures.items())[:1]),
        ]
