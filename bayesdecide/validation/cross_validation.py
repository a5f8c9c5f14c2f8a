"""Scores of a classifier from the data: apparent, k-fold and leave-one-out."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from numbers import Integral
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import take_rows
from bayesdecide.data.labels import Labels
from bayesdecide.estimators import ConjugateDiscriminant, PluginDiscriminant
from bayesdecide.messages import for_this_user, listed
from bayesdecide.options import fixed_seed
from bayesdecide.progress import Progress
from bayesdecide.scoring.result import Design, Evaluation
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.validation.classifiers import (
    Attempt,
    attempt,
    fit_and_predict,
    last_step,
    own_stakes,
    table_for,
    unfitted_copy,
)
from bayesdecide.validation.folds import Folds, make_folds, with_copies_grouped


def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    costs: Any = None,
    prevalence: Any = None,
    positive: Any = None,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Estimate from labelled rows how often a classifier errs and what that costs.

    A clone is fitted in each fold, so priors, transforms and searches are learned again without the
    rows that they are scored on.

    Parameters
    ----------
    estimator : any scikit-learn classifier
    X, y : features and labels
    cv : int, "loo", "apparent", a scikit-learn splitter, or (train, test) pairs of row positions
        A number gives stratified folds. "apparent" scores the training rows, which flatters the rule.
    repeats : int
        Times to draw the stratified folds anew.
    groups : (row,), optional
        The subject of each row. A subject's rows are held out together and count once in the intervals.
    costs, prevalence : optional
        Default: the estimator's own, else errors of cost 1 at the sample's shares.
    positive : label, optional
        Adds sensitivity, specificity, predictive values and AUC for this class.
    level : float
        The coverage of the intervals.
    random_state : int or None
        Seeds the folds, and any estimator that has no seed of its own.
    n_jobs : int, optional
        Fits to run at once, through joblib.
    progress : bool
        Report long work on standard error.
    """
    labels, seed = labels_for_folds(X, y, groups, cv, [estimator]), fixed_seed(random_state)
    stakes = Stakes.parse(*own_stakes(estimator, costs, prevalence), labels.classes, labels.counts)
    if isinstance(cv, str) and cv == "apparent":
        rows = labels.rows
        folds = Folds("the training rows themselves (apparent scores, which flatter)", rows, [rows], [rows])
    else:
        folds = make_folds(X, labels, cv, repeats, seed)
    design = Design(labels, stakes, folds.rows, folds.description, folds.inflation, level, positive)
    name = type(last_step(estimator)).__name__
    return cross_validate({name: estimator}, X, design, folds, seed, n_jobs, progress)[0][name]


def labels_for_folds(X: Any, y: Any, groups: Any, cv: Any, estimators: Iterable[Any]) -> Labels:
    """Without groups, rows that are copies of each other are held out together, since one would give the other away.

    Splits that the user made stay as they are, and so does classical leave-one-out.
    """
    labels = Labels.of_table(X, y, groups)
    is_loo = isinstance(cv, str) and cv == "loo"
    if labels.grouped or not (isinstance(cv, Integral) or (is_loo and not all(map(_learns_no_settings, estimators)))):
        return labels
    return with_copies_grouped(X, labels)


def cross_validate(
    methods: Mapping[str, Any],
    X: Any,
    design: Design,
    folds: Folds,
    seed: int,
    n_jobs: int | None,
    progress: bool,
) -> tuple[dict[str, Evaluation], dict[str, str]]:
    """The evaluation of each method that fits in every fold, and the reason for each that does not."""
    models = {name: unfitted_copy(estimator, seed) for name, estimator in methods.items()}
    results, failures, unseen = {}, {}, _unseen(design, folds)
    for position, (name, model) in enumerate(models.items(), start=1):
        with Progress(f"Cross-validating method {position} of {len(models)}", len(folds), progress) as bar:
            fits = _fit_folds(model, X, design, folds, n_jobs, bar)
        if reasons := [fit.failure for fit in fits if fit.failure is not None]:
            failures[name] = reasons[0]
        else:
            notes = (*design.labels.notes, *unseen, *dict.fromkeys(note for fit in fits for note in fit.notes))
            results[name] = Evaluation(name, design, np.concatenate([fit.proba for fit in fits]), notes)
    if not results:
        lines = "\n".join(f"{name}: {reason}" for name, reason in failures.items())
        raise ValueError(f"No method could be fitted in every fold.\n{lines}")
    return results, failures


def _fit_folds(model: Any, X: Any, design: Design, folds: Folds, n_jobs: int | None, bar: Progress) -> list[Attempt]:
    """The fit of each fold; after a failure no more are started."""
    try:
        X = table_for([model], X)
    except ValueError as error:
        return [Attempt(np.empty(0), str(error), ())]
    if folds.leaves_one_out and _learns_no_settings(model):
        return [attempt(_downdated, model, X, design)]
    labels, fits, failed = design.labels, [], False
    jobs = (
        delayed(for_this_user(attempt))(
            fit_and_predict,
            model,
            take_rows(X, train),
            labels.values(train),
            take_rows(X, test),
            labels.classes,
            design.stakes.prevalence,
            labels.declared_groups(train),
        )
        for train, test in takewhile(lambda _: not failed, folds)
    )
    for fit in Parallel(n_jobs, return_as="generator")(jobs):
        fits.append(fit)
        failed |= fit.failure is not None
        bar.advance()
    return fits


def _learns_no_settings(model: Any) -> bool:
    """Whether `loo_proba` equals refitting, as it does where no prior or transform is learned."""
    is_reference = isinstance(model, ConjugateDiscriminant) and model.prior == "reference"
    return (is_reference or isinstance(model, PluginDiscriminant)) and model.covariates is None


def _downdated(model: Any, X: Any, design: Design) -> Array:
    table, y = take_rows(X, design.rows), design.labels.values(design.rows)
    return clone(model).set_params(prevalence=design.stakes.prevalence).fit(table, y).loo_proba(table, y)


def _unseen(design: Design, folds: Folds) -> list[str]:
    """A note on the classes that some fold must predict without a training row."""
    labels = design.labels
    if folds.leaves_one_out:
        unseen = set(np.flatnonzero(labels.counts == 1))
    else:
        unseen = {k for train, test in folds for k in np.setdiff1d(labels.codes[test], labels.codes[train])}
    names = listed(labels.classes[k] for k in sorted(unseen))
    return [f"Some fold has no training row of class {names}; its test rows count as missed."] if unseen else []
