"""A fitted rule, unchanged, on a new cohort."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesdecide.data.dataset import Dataset
from bayesdecide.data.labels import Labels
from bayesdecide.estimators.base import Discriminant
from bayesdecide.messages import collected_notes, listed, quoted
from bayesdecide.preparation.units import Units
from bayesdecide.progress import shows_progress
from bayesdecide.scoring.curves import net_benefit, theoretical_threshold
from bayesdecide.scoring.display import Block, number, with_interval
from bayesdecide.scoring.result import Design, Evaluation
from bayesdecide.scoring.stakes import Stakes, class_of_interest
from bayesdecide.validation.drift import feature_drift

MOST_MOVES_NAMED = 10


@shows_progress("Validating")
def validate(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    costs: Any = None,
    prevalence: Any = None,
    positive: Any = None,
    level: float = 0.95,
) -> Validation:
    """Score a fitted model on labelled cases that it has not seen. Nothing is refitted.

    Parameters
    ----------
    model : a fitted or loaded estimator
    X, y : the new cohort; columns are matched by name
    groups : (row,), optional
        The subject of each row. Each row is decided alone, and a subject counts once in the intervals.
    costs, prevalence : optional
        Default: the model's own. The cohort's classes are weighted to that prevalence.
    positive : label, optional
        The class that sensitivity, AUC, calibration and net benefit are about. Default: of two classes,
        the costlier to miss. With more and none named, AUC and calibration are given for each.
    level : float
        The coverage of the intervals.
    """
    if not isinstance(model, Discriminant):
        raise ValueError("validate takes a fitted estimator of this package. For any other, use evaluate_proba.")
    with collected_notes() as notes:
        labels, cells = Labels.of_table(X, y, groups, model.classes_), model.used_cells(X)
    stakes = Stakes.of_model(model, costs, prevalence)
    positive = class_of_interest(stakes.costs, stakes.prevalence) if positive is None else positive
    design = Design(labels, stakes, labels.rows, "the rule as it was fitted to other cases", 1.0, level, positive)
    rows = Dataset.of(cells, labels.codes, len(labels.classes)).take(labels.rows)
    proba, rows = model.predict_proba(rows, stakes.prevalence), rows.with_values(rows.stated)
    if labels.grouped and model.model_.evidence.counts_subjects:
        rows = Units.of(rows, labels.subjects[labels.rows]).means
    if not stakes.is_stated and _differ(rows.counts, stakes.prevalence, level):
        shares = zip(labels.classes, rows.counts / rows.counts.sum(), strict=True)
        notes.append(
            f"The classes' shares in this cohort ({', '.join(f'{quoted(k)}: {share:.3g}' for k, share in shares)}) "
            "are not the training shares that the rule assumes and is scored at. If they are those of the "
            "population, state them as the prevalence."
        )
    return Validation(
        type(model).__name__, design, proba, tuple(notes), model, X, feature_drift(model.model_, rows, level)
    )


def _differ(counts: Any, shares: Any, level: float) -> bool:
    expected = shares * counts.sum()
    return bool(chdtrc(len(counts) - 1, ((counts - expected) ** 2 / expected).sum()) < 1 - level)


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Evaluation):
    """The result of `validate`: an `Evaluation` that also knows the model and the cohort.

    Attributes
    ----------
    drift : DataFrame
        For each feature, within classes: its `shift` in training standard deviations, its `spread_ratio`, the
        share `missing`, and whether it has `moved` beyond chance and by enough to matter.
    """

    model: Any = None
    X: Any = None
    drift: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def moved(self) -> list[Any]:
        """The features whose distribution has moved, the surest first."""
        return self.drift.index[self.drift["moved"]].tolist()

    @property
    def drift_in_words(self) -> str:
        if not self.moved:
            return "No feature is shown to have moved since training."
        moves = [
            f"{quoted(name)} (mean {row['shift']:+.3g} standard deviations, spread {number(row['spread_ratio'])} times)"
            for name, row in self.drift.loc[self.moved[:MOST_MOVES_NAMED]].iterrows()
        ]
        more = f", and also {listed(self.moved[MOST_MOVES_NAMED:])}" if len(self.moved) > MOST_MOVES_NAMED else ""
        return f"Moved since training: {', '.join(moves)}{more}. Check their units and how they are measured."

    def to_frame(self) -> pd.DataFrame:
        """As for any evaluation, with calibration, and net benefit at the rule's own threshold."""
        if self.design.positive is None:
            by_class = [
                pd.concat([self.diagnostics(label).loc[["auc"]], self.calibration(label)]).add_suffix(
                    f"_{label}", axis=0
                )
                for label in self.classes
            ]
            return pd.concat([self.scores, *by_class])
        table, position = pd.concat([super().to_frame(), self.calibration()]), self.positive_position()
        cut = theoretical_threshold(self, position)
        if 0 < self.prevalence[position] < 1:
            benefit = net_benefit(self, thresholds=self.prevalence[position] if np.isnan(cut) else cut)
            table.loc["net_benefit"] = benefit.loc[0, ["net_benefit", "low", "high"]].to_numpy()
        return table

    def _blocks(self) -> list[Block]:
        about, confusion, *scores = super()._blocks()
        shares = np.reshape([with_interval(*row) for row in self.action_shares.to_numpy()], self.costs.values.shape)
        return [
            about,
            confusion,
            "The share of each class that gets each action:",
            self.costs.label(shares),
            *scores,
            self.drift_in_words,
        ]
