"""Fit any scikit-learn classifier and get its probabilities at a stated prevalence."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_class_weight

from bayesdecide.arrays import Array
from bayesdecide.data.labels import class_position, label_array, plain_labels, row_index
from bayesdecide.data.schema import Schema, as_table
from bayesdecide.decision import reweight
from bayesdecide.estimators import CustomDiscriminant
from bayesdecide.estimators.base import Discriminant


class Attempt(NamedTuple):
    """The probabilities from one fit, or the reason that there are none, and what the fit warned of."""

    proba: Array
    failure: str | None
    notes: tuple[str, ...]


def attempt(compute: Callable[..., Array], *arguments: Any) -> Attempt:
    """Run a fit whose failure must not stop the others."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            proba = compute(*arguments)
        except Exception as error:
            reason = " ".join(str(error).split())
            return Attempt(
                np.empty(0),
                reason if isinstance(error, ValueError) else f"{type(error).__name__}: {reason}",
                (),
            )
    notes = (str(warning.message) for warning in caught if issubclass(warning.category, UserWarning))
    return Attempt(proba, None, tuple(dict.fromkeys(notes)))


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

        warnings.warn("It gives no probabilities, so each training fold also fits Platt scaling.", stacklevel=1)
        model = CalibratedClassifierCV(model, cv=int(np.clip(counts.min(), 2, 5)), ensemble=False)
    subjects = {} if groups is None else dict.fromkeys(_groups_argument(model), groups)
    return proba_at(model.fit(X_train, y_train, **subjects), X_test, classes, prevalence, counts)


def _groups_argument(model: Any) -> list[str]:
    """The name under which `fit` hands groups to one of this package's estimators, if it can."""
    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        return [f"{model.steps[-1][0]}__{name}" for name in _groups_argument(model[-1])]
    return ["groups"] if isinstance(model, Discriminant) else []


def proba_at(model: Any, X: Any, classes: tuple[Any, ...], prevalence: Array, counts: Any = None) -> Array:
    """A fitted classifier's probabilities of `classes` at `prevalence`; a class that it never saw gets 0.

    `counts` are its training rows per class, needed unless the classifier records what it assumed.
    """
    columns = [class_position(label, classes) for label in plain_labels(model.classes_)]
    wanted = prevalence[columns] / prevalence[columns].sum()
    model, X = final_classifier(model, X)
    if isinstance(model, Discriminant):
        known = model.predict_proba(X, prevalence=wanted)
    else:
        known = np.asarray(model.predict_proba(X), dtype=float)
        if not np.isfinite(known).all():
            raise ValueError("The classifier gave probabilities that are not finite.")
        # The tiny addition settles a row whose only possible class has prevalence 0.
        known = reweight(known + 1e-300, assumed_prevalence(model, counts), wanted)
    proba = np.zeros((len(known), len(classes)))
    proba[:, columns] = known
    return proba


def assumed_prevalence(model: Any, counts: Any) -> Array:
    """The class probabilities that are built into a fitted classifier's probabilities."""
    for name in ("priors_", "class_prior_"):
        if hasattr(model, name):
            return np.asarray(getattr(model, name), dtype=float)
    if hasattr(model, "class_log_prior_"):
        return np.exp(model.class_log_prior_)
    if counts is None:
        raise ValueError(f"{type(model).__name__} does not record its class shares; give fitted_prevalence.")
    weighted = np.asarray(counts, dtype=float)
    class_weight = getattr(model, "class_weight", None)
    if isinstance(class_weight, str):  # "balanced", or a forest's "balanced_subsample"
        weighted = np.ones(len(weighted))
    elif class_weight is not None:
        labels = label_array(plain_labels(model.classes_))
        weighted = weighted * compute_class_weight(class_weight, classes=labels, y=labels)
    return weighted / weighted.sum()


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
