"""Decisions as a labelled table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.labels import in_class_order, label_array, plain_labels
from bayesdecide.decision.costs import CostMatrix
from bayesdecide.decision.prevalence import SUM_TOLERANCE, parse_prevalence, reweight
from bayesdecide.decision.rules import best_action


def decide(
    proba: Any,
    classes: Iterable[Any] | None = None,
    *,
    costs: Any = None,
    prevalence: Any = None,
    fitted_prevalence: Any = None,
) -> pd.DataFrame:
    """Choose the action of least expected cost from any classifier's probabilities.

    Parameters
    ----------
    proba : (row, class) array, or DataFrame with a column per class
    classes : the label of each column, such as a classifier's ``classes_``
        Default: the DataFrame's column names, or 0, 1, ...
    costs : see `CostMatrix.parse`
    prevalence, fitted_prevalence : mapping or array, optional
        Give both to move the probabilities from the prevalence that the classifier assumed to a new one.

    Returns
    -------
    DataFrame with ``action``, ``expected_cost`` and ``p_<class>``, on the index of `proba`.
    """
    index = None
    if isinstance(proba, pd.DataFrame):
        index = proba.index
        classes = plain_labels(proba.columns if classes is None else classes)
        proba = np.transpose(in_class_order(proba.items(), classes, "columns of the probabilities"))
    values = np.asarray(proba, dtype=float)
    labels = plain_labels(range(values.shape[-1]) if classes is None else classes)
    _check_probabilities(values, len(labels))
    if (prevalence is None) != (fitted_prevalence is None):
        raise ValueError("To change the prevalence, give both prevalence and fitted_prevalence.")
    if prevalence is not None:
        old, new = (parse_prevalence(given, labels) for given in (fitted_prevalence, prevalence))
        values = reweight(values, old, new)
    return pd.DataFrame(decision_columns(values, CostMatrix.parse(costs, labels)), index=index)


def decision_columns(proba: Array, costs: CostMatrix) -> dict[str, Array]:
    """The columns with which every table of decisions starts."""
    chosen, expected_cost = best_action(proba, costs.values)
    columns = {"action": label_array(costs.actions)[chosen], "expected_cost": expected_cost}
    return columns | {f"p_{label}": proba[:, k] for k, label in enumerate(costs.classes)}


def _check_probabilities(values: Array, n_classes: int) -> None:
    if values.ndim != 2 or values.shape[1] != n_classes:
        raise ValueError(f"The probabilities have shape {values.shape}; give a row per case and a column per class.")
    valid = (values >= 0).all(axis=1) & (np.abs(values.sum(axis=1) - 1) <= SUM_TOLERANCE)
    if not valid.all():
        row = valid.argmin()
        raise ValueError(
            f"Row {row} holds {values[row].tolist()}, which are not probabilities: "
            "each must be at least 0, and they must sum to 1."
        )
