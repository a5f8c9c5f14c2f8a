"""Which decisions hang on the prior."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.labels import label_array, row_index
from bayesdecide.decision import best_action
from bayesdecide.estimators.base import Discriminant
from bayesdecide.inference.averaged import AveragedPosterior
from bayesdecide.messages import quoted
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.predictive.mixture import Mixture
from bayesdecide.progress import shows_progress
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.validation.classifiers import unfitted_copy


@shows_progress("Trying other priors")
def prior_sensitivity(
    model: Any,
    X: Any,
    priors: Any = None,
    *,
    training: tuple[Any, Any] | None = None,
    groups: Any = None,
    least_weight: float = 0.05,
    costs: Any = None,
    prevalence: Any = None,
) -> pd.DataFrame:
    """The cases whose action changes across the fit's settings, or under other priors. Others are left out.

    Parameters
    ----------
    model : a fitted Bayesian estimator
    X : the cases
    priors : list, or mapping from names, optional
        Each is a `Prior` or "reference" to refit the model with, or another fitted estimator.
    training, groups : optional
        The pair (X, y) that the model was fitted to, and its subjects. A refit needs them.
    least_weight : float
        A case is listed if settings with this share of the weight, in all, would act otherwise.
    costs, prevalence : optional
        Default: the model's own.

    Returns
    -------
    DataFrame, on the index of `X`, the most doubtful first
        The model's `action`; the `weight_against` it, and the `other_action` that most of that favours; the
        `lowest` and `highest` probability that a setting or prior gives to the case's most probable class; and
        ``action_<name>`` under each prior.
    """
    stakes, cells, fit = Stakes.of_model(model, costs, prevalence), model.used_cells(X), model.model_.posterior
    if priors is None and not isinstance(fit, AveragedPosterior):
        raise ValueError("This model has no settings to compare. Give other fitted estimators as priors.")
    proba = model.predict_proba(cells, stakes.prevalence)
    weights, by_setting = [1.0], [proba]
    if isinstance(fit, AveragedPosterior):
        weights = [setting.weight for setting in fit.settings]
        by_setting = [
            class_probabilities(partial(_one_setting, fit, i), cells, stakes.prevalence) for i in range(len(weights))
        ]
    others = {name: _refitted(model, prior, training, groups) for name, prior in _named(priors).items()}
    by_prior = {name: other.predict_proba(other.used_cells(X), stakes.prevalence) for name, other in others.items()}

    def actions(each: Array) -> Array:
        return best_action(each, stakes.costs.values)[0]

    own, rows, names = actions(proba), np.arange(len(proba)), label_array(stakes.costs.actions)
    votes = np.zeros((len(proba), len(names)))
    for weight, each in zip(weights, by_setting, strict=True):
        votes[rows, actions(each)] += weight
    votes[rows, own] = 0
    against, spread = votes.sum(axis=1), np.array([*by_setting, *by_prior.values()])[:, rows, proba.argmax(axis=1)]
    table = {
        "action": names[own],
        "weight_against": against,
        "other_action": np.where(against > 0, names[votes.argmax(axis=1)], None),  # type: ignore[call-overload]
        "lowest": spread.min(axis=0),
        "highest": spread.max(axis=0),
    } | {f"action_{name}": names[actions(each)] for name, each in by_prior.items()}
    changes = np.any(
        [(against > 0) & (against >= least_weight), *(actions(each) != own for each in by_prior.values())], axis=0
    )
    return pd.DataFrame(table, row_index(X))[changes].sort_values("weight_against", ascending=False, kind="stable")


def _one_setting(posterior: AveragedPosterior, index: int, observed: Array | None) -> Mixture:
    mixture = posterior.predictive(observed)
    return replace(mixture, parts=[replace(mixture.parts[index], weight=1.0)])


def _named(priors: Any) -> Mapping[Any, Any]:
    if isinstance(priors, Mapping):
        return priors
    return dict(enumerate([] if priors is None else priors if isinstance(priors, list | tuple) else [priors]))


def _refitted(model: Any, prior: Any, training: tuple[Any, Any] | None, groups: Any) -> Any:
    if isinstance(prior, Discriminant):
        if prior.classes_.tolist() != model.classes_.tolist():
            raise ValueError(f"The {quoted(type(prior).__name__)} among the priors was fitted to other classes.")
        return prior
    if training is None:
        raise ValueError("Another prior takes a refit: give training=(X, y), the rows that the model was fitted to.")
    return unfitted_copy(model, seed=0).set_params(prior=prior).fit(*training, groups=groups)
