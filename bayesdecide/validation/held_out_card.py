"""A rule and its points card, both built again in each fold."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayesdecide.analysis.points import points_card
from bayesdecide.arrays import Array
from bayesdecide.data.dataset import take_rows
from bayesdecide.messages import TooLittleDataError, collected_notes
from bayesdecide.progress import Progress
from bayesdecide.scoring.result import Design, Evaluation
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.validation.classifiers import quick_copy, table_for
from bayesdecide.validation.cross_validation import labels_for_folds
from bayesdecide.validation.folds import make_folds

# With few rows, repeats average away the luck of the folds. With many, half as many folds do as well.
FOLDS, FEW_ROWS, REPEATS_OF_FEW, MANY_ROWS = 10, 100, 3, 2000


def rule_and_card(model: Any, X: Any, y: Any, groups: Any, positive: Any) -> tuple[Evaluation, Array]:
    """The cross-validated rule of a fitted model, and the card's action on each of its predictions."""
    if model.model_.engine.for_refits(few=True) is None:
        raise TooLittleDataError("The model came as a set of draws, and cannot be refitted.")
    copy, stakes = quick_copy(model, seed=0), Stakes.of_model(model)
    labels = labels_for_folds(X, y, groups, FOLDS, [copy])
    if labels.classes != stakes.costs.classes:
        raise ValueError("The labels are not those that the model was fitted to. For new cases, use validate.")
    n_rows, table = len(labels.rows), table_for([copy], X)
    folds = make_folds(
        X, labels, FOLDS if n_rows < MANY_ROWS else FOLDS // 2, REPEATS_OF_FEW if n_rows < FEW_ROWS else 1, 0
    )
    copy.set_params(costs=stakes.costs, prevalence=stakes.prevalence)
    proba, actions = [], []
    with collected_notes(), Progress("Cross-validating the rule and its card", len(folds)) as bar:
        for train, test in folds:
            if len(np.unique(labels.codes[train])) < len(labels.classes):
                raise TooLittleDataError("Some class has only one case.")
            try:
                copy.fit(take_rows(table, train), labels.values(train), groups=labels.declared_groups(train))
            except TooLittleDataError as error:
                raise TooLittleDataError(f"Too few cases are left once some are held out. {error}") from None
            proba.append(copy.predict_proba(copy.used_cells(take_rows(table, test))))
            actions.append(points_card(copy).action_positions(take_rows(table, test)))
            bar.advance()
    design = Design(labels, stakes, folds.rows, folds.description, folds.inflation, 0.95, positive)
    return Evaluation("the rule", design, np.concatenate(proba)), np.concatenate(actions)
