"""Fit any scikit-learn classifier and get its probabilities at a stated prevalence."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import take_rows
from bayesdecide.data.labels import class_position, plain_labels, row_index
from bayesdecide.data.schema import Schema, as_table
from bayesdecide.decision import reweight
from bayesdecide.estimators import BayesianDiscriminant, ConjugateDiscriminant, CustomDiscriminant
from bayesdecide.estimators.base import Discriminant
from bayesdecide.messages import collected_notes, warn

# A classifier that is never in doubt on its training rows is taken to assume their shares.
_LEAST_DOUBT = 1e-9
# A probe is small enough to fit at once, and gets each class's share right to half a percent.
_PROBE_ROWS, _PROBE_COPIES = 8, 100


class Attempt(NamedTuple):
    """The probabilities from one fit, or the reason that there are none, and what the fit warned of."""

    proba: Array
    failure: str | None
    notes: tuple[str, ...]


def attempt(compute: Callable[..., Array], *arguments: Any) -> Attempt:
    """Run a fit whose failure must not stop the others."""
    with collected_notes() as notes:
        try:
            return Attempt(compute(*arguments), None, tuple(notes))
        except Exception as error:
            reason = " ".join(str(error).split())
            return Attempt(
                np.empty(0), reason if isinstance(error, ValueError) else f"{type(error).__name__}: {reason}", ()
            )


def unfitted_copy(estimator: Any, seed: int) -> Any:
    """A clone with no seed left open, which gives the same numbers in any process."""
    if isinstance(last := last_step(estimator), CustomDiscriminant) and not callable(last.model):
        raise ValueError(
            "A ready PyMC model holds all the rows, so none can be held out. "
            "Give CustomDiscriminant a function model(X, codes) that builds it."
        )
    model = clone(estimator)
    settings = model.get_params()
    unseeded = [name for name in settings if name.split("__")[-1] == "random_state" and settings[name] is None]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def quick_copy(estimator: Any, seed: int) -> Any:
    """As `unfitted_copy`, with the closed form in place of an LKJ model that learns its priors: it decides as well."""
    model = unfitted_copy(estimator, seed)
    if isinstance(model, BayesianDiscriminant) and model.prior is None:
        quick = ConjugateDiscriminant()
        return quick.set_params(**{name: getattr(model, name) for name in quick.get_params()})
    return model


def table_for(models: Iterable[Any], X: Any) -> Any:
    """The table, made quick to read if only this package's estimators will read it.

    Read whole, a faulty or wild cell is named by its own row, and a column is of one kind in every fold.
    """
    if not all(isinstance(model, Discriminant) for model in models):
        return X
    table = as_table(X)
    schema = Schema.learn(table)
    cells = schema.encode(table, [])
    if schema.is_plain and cells.sides is None:
        numbers = pd.DataFrame(cells.values, row_index(table), schema.names if schema.named else None, copy=False)
        numbers.attrs["unnamed"] = not schema.named
        return numbers
    texts = [name for j, name in enumerate(table) if j in schema.categories and table[name].dtype != "category"]
    return table.astype(dict.fromkeys(texts, "category"))


def fit_and_predict(
    estimator: Any,
    X_train: Any,
    y_train: Array,
    X_test: Any,
    classes: tuple[Any, ...],
    prevalence: Array,
    groups: Array | None,
) -> Array:
    """Fit a clone, and give (test row, class) probabilities at `prevalence`. `groups` are the training rows'."""
    model = clone(estimator)
    labels, counts = np.unique(y_train, return_counts=True)
    if len(labels) < len(classes) and isinstance(last := last_step(model), Discriminant):
        # Neither changes the fit, and both would name the class that these rows lack.
        last.set_params(costs=None, prevalence=None)
    if not hasattr(model, "predict_proba"):
        from sklearn.calibration import CalibratedClassifierCV

        warn("It gives no probabilities, so each training fold also fits Platt scaling.")
        model = CalibratedClassifierCV(model, cv=int(np.clip(counts.min(), 2, 5)), ensemble=False)
    if groups is not None and isinstance(last_step(model), Discriminant):
        with config_context(enable_metadata_routing=True):  # It takes them through any pipeline or search.
            model.fit(X_train, y_train, groups=groups)
    else:
        model.fit(X_train, y_train)
    return proba_at(model, X_test, classes, prevalence, partial(measured_prevalence, model, X_train, y_train))


def proba_at(model: Any, X: Any, classes: tuple[Any, ...], prevalence: Array, measure: Callable[[], Array]) -> Array:
    """A fitted classifier's probabilities of `classes` at `prevalence`; a class that it never saw gets 0.

    `measure` gives the class shares that it assumes, and is called unless it records them.
    """
    columns = [class_position(label, classes) for label in plain_labels(model.classes_)]
    wanted = prevalence[columns] / prevalence[columns].sum()
    model, X = final_classifier(model, X)
    if isinstance(model, Discriminant):
        known = model.predict_proba(X, prevalence=wanted)
    else:
        recorded = getattr(model, "priors_", getattr(model, "class_prior_", None))
        # The tiny addition settles a row whose only possible class has prevalence 0.
        known = reweight(_finite_proba(model, X) + 1e-300, measure() if recorded is None else recorded, wanted)
    proba = np.zeros((len(known), len(classes)))
    proba[:, columns] = known
    return proba


def measured_prevalence(model: Any, X: Any, y: Array) -> Array:
    """The class shares that are built into a classifier's probabilities, from the rows that it was fitted to.

    Over rows mixed in those shares, its mean probabilities are those shares again. That sees through class
    weights, resampling and wrappers, and is exact for logistic regression.
    """
    members = np.array([y == label for label in model.classes_], dtype=float)
    counts = members.sum(axis=1)
    mean_proba = members @ _finite_proba(model, X) / counts[:, None] + _LEAST_DOUBT * counts / counts.sum()
    np.fill_diagonal(mean_proba, 0)
    balance = mean_proba.T - np.diag(mean_proba.sum(axis=1))
    balance[-1] = 1
    return np.linalg.solve(balance, np.eye(len(counts))[-1])


def probed_prevalence(model: Any, X: Any, shares: Array) -> Array:
    """As `measured_prevalence` where the training rows are gone, and their class `shares` are known.

    A copy of the classifier is fitted to classes in those shares that all hold the same few rows of `X`.
    """
    copies = np.maximum(np.round(shares / shares.sum() * _PROBE_COPIES), 1).astype(int)
    rows = np.linspace(0, len(X) - 1, _PROBE_ROWS).astype(int)
    table, y = take_rows(X, np.tile(rows, copies.sum())), np.repeat(model.classes_, copies * len(rows))
    copy = unfitted_copy(getattr(model, "best_estimator_", model), seed=0)
    return measured_prevalence(copy.fit(table, y), table, y)


def _finite_proba(model: Any, X: Any) -> Array:
    proba = np.asarray(model.predict_proba(X), dtype=float)
    if not np.isfinite(proba).all():
        raise ValueError("The classifier gave probabilities that are not finite.")
    return proba


def final_classifier(model: Any, X: Any) -> tuple[Any, Any]:
    """Look through fitted searches and pipelines: the classifier at the end, and the rows as it sees them."""
    while True:
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif isinstance(model, Pipeline):
            model, X = model[-1], (model[:-1].transform(X) if len(model) > 1 else X)
        else:
            return model, X


def last_step(estimator: Any) -> Any:
    """The classifier inside an unfitted search or pipeline."""
    if isinstance(estimator, Pipeline):
        return last_step(estimator[-1])
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return last_step(estimator.estimator) if is_search else estimator


def own_stakes(estimator: Any, costs: Any, prevalence: Any) -> tuple[Any, Any]:
    """The given costs and prevalence, or else those that the estimator was set up with."""
    last = last_step(getattr(estimator, "best_estimator_", estimator))
    if not isinstance(last, Discriminant):
        return costs, prevalence
    return last.costs if costs is None else costs, last.prevalence if prevalence is None else prevalence
