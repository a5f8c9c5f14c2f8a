"""The predictions of one rule on labelled rows, and every score that follows from them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.labels import Labels, class_position
from bayesdecide.decision import CostMatrix, best_action, decide, decision_columns
from bayesdecide.messages import counted, listed, quoted
from bayesdecide.scoring.calibration import calibration_measures
from bayesdecide.scoring.diagnostic import diagnostic_measures
from bayesdecide.scoring.display import Block, Printable
from bayesdecide.scoring.intervals import Uncertainty, case_weights, check_level
from bayesdecide.scoring.scores import PROBABILITY_FLOOR, Loss, count_floored, losses
from bayesdecide.scoring.stakes import Stakes


@dataclass(frozen=True, eq=False)
class Design:
    """What is scored and how; the methods of a comparison share one.

    Attributes
    ----------
    rows : (prediction,)
        The table row of each prediction. Repeated folds predict a row more than once.
    inflation : float
        The factor on variances for the dependence between folds.
    positive : the class of interest, or None
    """

    labels: Labels
    stakes: Stakes
    rows: Array
    description: str
    inflation: float
    level: float
    positive: Any

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.positive is not None:
            class_position(self.positive, self.labels.classes)
        scored = np.bincount(self.labels.codes[self.rows], minlength=len(self.labels.classes))
        if len(absent := np.flatnonzero((scored == 0) & (self.stakes.prevalence > 0))):
            raise ValueError(
                f"No row of class {listed(self.labels.classes[k] for k in absent)} is scored, so nothing is "
                "known of its errors. Include some among the test rows, or give it a prevalence of 0."
            )

    @cached_property
    def uncertainty(self) -> Uncertainty:
        truth = self.labels.codes[self.rows]
        weights = case_weights(truth, self.stakes.prevalence, self.rows)
        return Uncertainty(truth, self.labels.subjects[self.rows], weights, self.inflation, self.level)

    def describe(self) -> str:
        """The rows, the way of scoring, the prevalence and the costs, in words."""
        sizes = zip(self.labels.classes, self.labels.counts, strict=True)
        classes = ", ".join(f"{quoted(label)}: {count}" for label, count in sizes)
        rows = counted(len(self.labels.rows), "row")
        unused = len(self.labels.codes) - len(self.labels.rows)
        left_out = f" Left out {counted(unused, 'row')} with no label or no measurement." if unused else ""
        return f"{rows} ({classes}), scored by {self.description}.{left_out}\n{self.stakes.describe()}"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Printable):
    """How one rule did on labelled rows. Made by `evaluate`, `evaluate_proba` and `compare`.

    Every score is that of the rule of least expected cost, referrals included, at the stated prevalence.

    Attributes
    ----------
    name : str
    proba : (prediction, class)
        Held-out probabilities at the stated prevalence, aligned with `truth`, `actions` and `weights`.
    notes : tuple of str
        What the fits warned of.
    """

    name: str
    design: Design
    proba: Array
    notes: tuple[str, ...] = ()

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.design.labels.classes

    @property
    def costs(self) -> CostMatrix:
        return self.design.stakes.costs

    @property
    def prevalence(self) -> Array:
        return self.design.stakes.prevalence

    @property
    def truth(self) -> Array:
        """The position in `classes` of each prediction's true class."""
        return self.design.uncertainty.truth

    @property
    def weights(self) -> Array:
        """The weight of each prediction; those of a class add up to its prevalence."""
        return self.design.uncertainty.weights

    @cached_property
    def actions(self) -> Array:
        """The position in ``costs.actions`` of each decision."""
        return best_action(self.proba, self.costs.values)[0]

    @cached_property
    def losses(self) -> dict[str, Loss]:
        """The loss of each prediction under each score."""
        return losses(self.proba, self.truth, self.costs.values)

    def mean(self, score: str = "cost") -> float:
        """One score, without its interval."""
        return float(self.weights @ self.losses[score].values)

    @property
    def scores(self) -> pd.DataFrame:
        """Cost, error, referral rate, log loss and Brier score: ``estimate``, ``low`` and ``high``."""
        intervals = [self.design.uncertainty.loss(*loss) for loss in self.losses.values()]
        return pd.DataFrame(intervals, index=pd.Index(list(self.losses), name="score"))

    @property
    def floored(self) -> int:
        """The number of rows whose true class got less than the floor of log loss, 1e-15."""
        return count_floored(self.proba, self.truth, self.design.rows)

    @property
    def confusion(self) -> pd.DataFrame:
        """Rows by truth and action; with repeated folds, the mean over the repeats."""
        times = np.bincount(self.design.rows)[self.design.rows]
        counts = np.zeros(self.costs.values.shape)
        np.add.at(counts, (self.truth, self.actions), 1 / times)
        return self.costs.label(counts if times.max() > 1 else counts.astype(int))

    @property
    def rates(self) -> pd.DataFrame:
        """P(action | truth), with the truth in rows."""
        confusion = self.confusion
        return confusion.div(confusion.sum(axis=1), axis=0)

    @property
    def action_shares(self) -> pd.DataFrame:
        """`rates` with their intervals, a row per truth and action."""
        pairs = pd.MultiIndex.from_product([self.classes, self.costs.actions], names=["truth", "action"])
        cells = np.ndindex(self.costs.values.shape)
        return pd.DataFrame(
            [self.design.uncertainty.share(self.actions == a, self.truth == k) for k, a in cells], pairs
        )

    @property
    def cases(self) -> pd.DataFrame:
        """Truth, action, expected cost and probabilities of each scored row, averaged over any repeats."""
        rows, position, times = np.unique(self.design.rows, return_inverse=True, return_counts=True)
        proba = np.column_stack([np.bincount(position, column) / times for column in self.proba.T])
        columns = {"truth": self.design.labels.values(rows)} | decision_columns(proba, self.costs)
        return pd.DataFrame(columns, index=self.design.labels.index[rows])

    def diagnostics(self, positive: Any = None) -> pd.DataFrame:
        """Sensitivity, specificity, predictive values, AUC and referral rates of one class against the rest.

        A referred case is neither detected nor cleared. A measure with no case to count is NaN.
        """
        can_refer = len(self.costs.actions) > len(self.classes)
        position = self.positive_position(positive)
        return diagnostic_measures(self.design.uncertainty, self.proba, self.actions, position, can_refer)

    def calibration(self, positive: Any = None) -> pd.DataFrame:
        """The calibration slope and intercept of one class against the rest, at the stated prevalence.

        A slope below 1 means that the probabilities are too extreme. The intercept is that with the slope held
        at 1: above 0, the class is commoner than stated.
        """
        position = self.positive_position(positive)
        return calibration_measures(self.design.uncertainty, self.proba[:, position], self.truth == position)

    def positive_position(self, positive: Any = None) -> int:
        """The position of the class named here, or else of the one named when this result was made."""
        positive = self.design.positive if positive is None else positive
        if positive is None:
            raise ValueError(f"Name the positive class with positive=, one of {listed(self.classes)}.")
        return class_position(positive, self.classes)

    def to_frame(self) -> pd.DataFrame:
        """The scores and, if a positive class was named, the diagnostic measures."""
        if self.design.positive is None:
            return self.scores
        return pd.concat([self.scores, self.diagnostics().drop(index="referred", errors="ignore")])

    def _blocks(self) -> list[Block]:
        positive = "" if self.design.positive is None else f" Positive class: {quoted(self.design.positive)}."
        return [
            f"{self.name}: {self.design.describe()}",
            self.confusion,
            f"Scores with {self.design.level * 100:g}% intervals.{positive}",
            self.to_frame().rename_axis(None),
            f"Log loss floors probabilities at {PROBABILITY_FLOOR:g}; rows that met it: {self.floored}.",
            "\n".join(self.notes),
        ]


def evaluate_proba(
    y: Any,
    proba: Any,
    classes: Any = None,
    *,
    costs: Any = None,
    prevalence: Any = None,
    positive: Any = None,
    groups: Any = None,
    level: float = 0.95,
) -> Evaluation:
    """Score probabilities that a model gave to rows it had not seen, such as a separate test set.

    Parameters
    ----------
    y : (row,) true labels
    proba : (row, class) array, or DataFrame with a column per class
        Used as they are, so predict them at the `prevalence` given here.
    classes : the label of each column
        Default: the DataFrame's column names, or the sorted labels of `y`.
    costs, prevalence, positive, groups, level
        As in `evaluate`.
    """
    if classes is None and isinstance(proba, pd.DataFrame):
        classes = proba.columns
    labels = Labels.of_table(proba, y, groups, classes)
    checked = decide(proba, labels.classes).iloc[:, -len(labels.classes) :].to_numpy()
    stakes = Stakes.parse(costs, prevalence, labels.classes, labels.counts)
    design = Design(labels, stakes, labels.rows, "the given probabilities", 1.0, level, positive)
    return Evaluation("Probabilities", design, checked[labels.rows])
