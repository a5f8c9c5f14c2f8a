"""Probabilities and decisions for new rows."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, log_or_minus_inf, log_softmax
from bayesdecide.decision import best_action, decision_columns
from bayesdecide.estimators.attributes import FittedAttributes
from bayesdecide.predictive.batches import AnyPredictive, check_finite, class_probabilities, for_each_batch


class Deciding(FittedAttributes):
    """The decision layer of every estimator."""

    _has_posterior: ClassVar[bool] = True

    def predict_proba(self, X: Any, prevalence: Any = None) -> Array:
        """Class probabilities as (row, class), in the order of `classes_`.

        Missing cells are integrated out, on the assumption that they are missing at random.
        """
        return class_probabilities(
            self._fitted().fit.predictive, *self._read(X, strict=True), self._prevalence(prevalence)
        )

    def predict_log_proba(self, X: Any, prevalence: Any = None) -> Array:
        """The log of `predict_proba`, accurate far into the tails."""
        return class_probabilities(
            self._fitted().fit.predictive, *self._read(X, strict=True), self._prevalence(prevalence), log_softmax
        )

    def predict(self, X: Any) -> Array:
        """The class of least expected cost. Only `decide` considers actions that are not classes."""
        proba = self.predict_proba(X)
        costs = 1 - np.eye(proba.shape[1]) if self.costs is None else self.costs_.values[:, : proba.shape[1]]
        return self.classes_[best_action(proba, costs)[0]]

    def decide(self, X: Any, costs: Any = None, prevalence: Any = None, interval: float = 0.9) -> pd.DataFrame:
        """The action of least expected cost for each row, and how sure it is.

        Parameters
        ----------
        X : array or frame
            A frame's columns are matched by name, and its index is kept.
        costs, prevalence : optional
            Used in place of the estimator's own, with no refit.
        interval : float
            The posterior probability inside each central interval.

        Returns
        -------
        DataFrame
            ``action``, ``expected_cost``, ``p_<class>``, and ``typicality``: the chance that a row of the
            nearest class lies further out than this one. Bayesian estimators add ``p_<class>_low`` and
            ``p_<class>_high``, ``agreement`` (the posterior probability that the action is the best one) and
            ``mc_error`` (the largest Monte Carlo standard error of the row's probabilities).
        """
        if not 0 < interval < 1:
            raise ValueError(f"interval must lie between 0 and 1, such as 0.9, not {interval!r}.")
        values, has_holes = self._read(X)
        matrix, log_prevalence = self._costs(costs), log_or_minus_inf(self._prevalence(prevalence))
        counts = self.class_counts_ if prevalence is None and self.prevalence is None else None
        proba, low, high = np.empty((3, len(matrix.classes), len(values)))
        typicality, agreement, mc_error = np.empty((3, len(values)))

        def assess(rows: Array | slice, predictive: AnyPredictive) -> None:
            found = predictive.assess(values[rows], log_prevalence, counts)
            proba[:, rows], typicality[rows] = found.proba, found.typicality
            if found.replicates is not None:
                mc_error[rows] = found.mc_error
                agreement[rows] = _agreement(found.proba, found.replicates, matrix.values)
                low[:, rows], high[:, rows] = _central_interval(found.proba, found.replicates, interval)

        with np.errstate(all="ignore"):
            for_each_batch(assess, self._fitted().fit.predictive, values, has_holes)
        check_finite(proba.T)

        columns = list(decision_columns(proba.T, matrix).items())
        if self._has_posterior:
            for k, label in enumerate(matrix.classes):
                columns += [(f"p_{label}_low", low[k]), (f"p_{label}_high", high[k])]
            columns += [("agreement", agreement), ("mc_error", mc_error)]
        columns.append(("typicality", typicality))
        if len(dict(columns)) < len(columns):
            raise ValueError("One class is named like another with '_low' or '_high' added. Rename it.")
        return pd.DataFrame(dict(columns), index=X.index if isinstance(X, pd.DataFrame) else None)


def _agreement(proba: Array, replicates: Array, cost_values: Array) -> Array:
    chosen, _ = best_action(proba.T, cost_values)
    regret = cost_values - cost_values.min(axis=1, keepdims=True)
    expected = np.tensordot((regret.T / (regret.max() or 1)).astype(replicates.dtype), replicates, axes=1)
    is_best = expected[chosen, np.arange(len(chosen))] <= expected.min(axis=0)
    return np.count_nonzero(is_best, axis=-1) / is_best.shape[-1]


def _central_interval(proba: Array, replicates: Array, mass: float) -> tuple[Array, Array]:
    """Quantiles of the replicates, widened to hold their mean where a skewed posterior leaves it outside."""
    replicates.sort(axis=-1)
    outside = max(round((replicates.shape[-1] + 1) * (1 - mass) / 2) - 1, 0)
    return np.fmin(replicates[..., outside], proba), np.fmax(replicates[..., -1 - outside], proba)
