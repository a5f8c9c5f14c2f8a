"""scikit-learn's interface, which all estimators share. The work is done by the `Model` in `model_`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from bayesdecide.analysis.by_column import case_cells, explanations, in_words, net_savings
from bayesdecide.analysis.canonical import Canonical
from bayesdecide.arrays import Array, log_softmax, softmax
from bayesdecide.data.cells import Cells
from bayesdecide.data.labels import (
    Labels,
    check_same_order,
    class_position,
    in_class_order,
    names_lost_to_codes,
    read_groups,
    row_index,
    sorted_labels,
)
from bayesdecide.data.moments import Moments
from bayesdecide.data.schema import Schema, as_table, has_names
from bayesdecide.decision import CostMatrix, best_action, parse_prevalence
from bayesdecide.fitted.decisions import decision_table
from bayesdecide.fitted.leave_one_out import left_out_probabilities
from bayesdecide.fitted.model import Model
from bayesdecide.fitted.simulation import action_rates, new_rows
from bayesdecide.inference import Engine
from bayesdecide.inference.custom import CustomEngine
from bayesdecide.inference.planning import AveragingEngine
from bayesdecide.messages import TooLittleDataError, counted, listed, on_command_line, quoted, warn
from bayesdecide.options import check_count
from bayesdecide.persistence.layout import save_model
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.preparation.evidence import Evidence
from bayesdecide.preparation.intake import Intake
from bayesdecide.progress import progress_if_large, shows_progress
from bayesdecide.threads import small_matrices


class Discriminant(ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A Gaussian classifier with a cost-aware decision layer."""

    # Under scikit-learn's metadata routing, subjects reach the fit unless the user says otherwise.
    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}

    engine_type: ClassVar[Any]
    costs: Any
    prevalence: Any
    covariates: Any
    metadata_: dict[str, Any]
    # A fit sets both at once and last, so an interrupted one changes nothing.
    _evidence: Evidence
    _model: Model | str  # Or, between chunks, why there is no model yet.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return isinstance(getattr(self, "_model", None), Model)

    # Fitting

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, pandas or Polars frame
            Text, boolean and category columns are categories, and an ordered Categorical holds grades. Text such
            as "<0.5" among numbers is a limit. NaN marks a missing cell, assumed missing at random.
        y : labels of any one type
            A row without one is left out.
        sample_weight : optional
            Frequencies: a row of weight 3 is three copies of that row.
        groups : optional
            The subject of each row. On the Bayesian estimators, a subject's rows count as no more than they tell.
        """
        engine, n_cells = self._engine(), math.prod(getattr(X, "shape", [math.inf]))
        threads = small_matrices(n_cells) if isinstance(engine, AveragingEngine) else nullcontext()
        with progress_if_large("Fitting", self, n_cells), threads:
            intake = self._first_chunk(engine, X, y, sample_weight, groups)
            model = Model.fit(engine, intake.evidence, intake)
        for note in model.notes:
            warn(note)
        return self._adopt(model, {})

    @available_if(lambda self: self.engine_type is not CustomEngine)
    @shows_progress("Fitting")
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Add a chunk of rows to those seen so far, and fit to them all.

        Name every class in `classes` on the first call, unless the first chunk holds them all. Until the
        rows suffice for a model, predicting raises an error that says what is lacking. Only rows with
        missing cells are held in memory.

        On the Bayesian estimators, a model built by `partial_fit` alone uses no power transform, and learns
        its priors from a capped sample of the rows. After `fit` or `load`, transform and priors stay as they are.
        Levels and the slopes on covariates come from the first chunk, and a subject's rows must share a chunk.
        """
        engine, classes = self._engine(), None if classes is None else sorted_labels(classes)
        if hasattr(self, "_evidence"):
            if classes is not None and classes.tolist() != self.classes_.tolist():
                raise ValueError(f"classes must stay as in the first call: {listed(self.classes_.tolist())}.")
            cells = self._read_all(X, strict=True)
            _, intake = self._more_rows(engine, X, cells, y, sample_weight, groups)
            evidence = self._evidence.merged(intake.evidence_under(self._evidence.transform))
            is_sampling = evidence.sample is not None
        else:
            intake = self._first_chunk(engine, X, y, sample_weight, groups, classes, is_whole=False)
            evidence, is_sampling = intake.evidence, isinstance(engine, AveragingEngine)
        evidence = evidence.sampling(intake.units.means) if is_sampling else evidence
        earlier, metadata = self.model_ if self.__sklearn_is_fitted__() else None, getattr(self, "metadata_", {})
        try:
            model = Model.fit(engine, evidence, earlier=earlier and earlier.posterior)
        except TooLittleDataError as error:
            self.__dict__.update(_evidence=evidence, _model=str(error), metadata_=metadata)
            return self
        for note in model.notes:
            if earlier is None or note not in earlier.notes:
                warn(note)
        return self._adopt(model, metadata)

    @shows_progress("Updating")
    def update(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Add new labelled cases to a fitted or loaded model. Columns are matched by name.

        The transform, the priors, the levels and the slopes on covariates stay as they are. The draws of your own
        model are reweighted, which serves only for a few new cases.
        """
        earlier = self.model_
        _, intake = self._more_rows(earlier.engine, X, self._read_all(X), y, sample_weight, groups)
        model = earlier.updated(intake)
        for note in model.notes:
            if note not in earlier.notes:
                warn(note)
        return self._adopt(model, self.metadata_)

    @shows_progress("Saving")
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one netCDF file, which `load` reads. A failed write leaves any earlier file whole."""
        save_model(self.model_, self.costs, self.prevalence, self.metadata_, path)

    # What was fitted

    @property
    def model_(self) -> Model:
        """The fitted model behind the methods here. Its parts may change between releases."""
        model = getattr(self, "_model", "Call fit first.")
        if isinstance(model, str):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. {model}")
        return model

    @property
    def classes_(self) -> Array:
        """The class labels, sorted."""
        return self._seen().classes

    @property
    def schema_(self) -> Schema:
        """The training columns: their `names`, and the `categories` of those that have levels."""
        return self._seen().schema

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.names)

    @property
    def feature_names_in_(self) -> Array:
        schema = self.schema_
        if not (schema.named and all(isinstance(name, str) for name in schema.names)):
            raise AttributeError("The training columns had no names.")
        return np.array(schema.names, dtype=object)

    @property
    def features_(self) -> list[Any]:
        """The names of the features in use. A nominal column has several, such as "site=B"."""
        return self.model_.features

    @property
    def notes_(self) -> list[str]:
        """What was left out of the fit or deserves a look, in sentences."""
        return self.model_.notes

    @property
    def moments_(self) -> Moments:
        """Class counts, means and scatter of the columns in use."""
        return self.model_.moments

    @property
    def class_counts_(self) -> Array:
        """Training cases per class: rows or, where a Bayesian fit was given groups, subjects."""
        return self.model_.evidence.counts

    @property
    def prevalence_(self) -> Array:
        """The prevalences in force: those given, or else the training shares."""
        return self._prevalence(None)

    @property
    def costs_(self) -> CostMatrix:
        """The costs in force."""
        return self._costs(None)

    @property
    def canonical_(self) -> Canonical:
        """Fisher's canonical analysis of the training rows: `eigenvalues` and `scalings`."""
        if "canonical" not in (cache := self.model_.cache):
            cache["canonical"] = Canonical.of(self.moments_, self.model_.free_features)
        return cache["canonical"]

    def summary(self) -> str:
        """The model in words: rows, features, prevalences and their source, costs, priors and checks."""
        title, *details = self.model_.engine.describe(self.model_.posterior, self.features_)
        labels = [quoted(label) for label in self.classes_.tolist()]
        counts = ", ".join(f"{label}: {count:,.10g}" for label, count in zip(labels, self.class_counts_, strict=True))
        shares = ", ".join(f"{label}: {share:.4g}" for label, share in zip(labels, self.prevalence_, strict=True))
        unit = "subject" if self.model_.evidence.counts_subjects else "row"
        source = "the training shares; give your own if these are not the population's"
        return "\n".join(
            [
                title,
                f"{counted(self.class_counts_.sum(), unit)} in {len(labels)} classes ({counts})",
                f"{counted(len(self.features_), 'feature')}: {listed(self.features_, most=40)}",
                *self.schema_.describe(),
                *self.notes_,
                f"Prevalence of {shares} ({source if self.prevalence is None else 'as given'})",
                self.costs_.describe(),
                *details,
            ]
        )

    # New rows

    def predict_proba(self, X: Any, prevalence: Any = None) -> Array:
        """Class probabilities as (row, class), in the order of `classes_`.

        Missing cells are integrated out, on the assumption that they are missing at random.
        """
        return self._probabilities(X, prevalence, softmax)

    def predict_log_proba(self, X: Any, prevalence: Any = None) -> Array:
        """The log of `predict_proba`, accurate far into the tails."""
        return self._probabilities(X, prevalence, log_softmax)

    def predict(self, X: Any) -> Array:
        """The class of least expected cost. Only `decide` considers actions that are not classes."""
        proba = self.predict_proba(X)
        costs = 1 - np.eye(proba.shape[1]) if self.costs is None else self.costs_.values[:, : proba.shape[1]]
        return self.classes_[best_action(proba, costs)[0]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows for which `predict` is right. To judge by cost, use `cost_scorer`."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    @shows_progress("Deciding")
    def decide(
        self, X: Any, costs: Any = None, prevalence: Any = None, interval: float | None = 0.9, groups: Any = None
    ) -> pd.DataFrame:
        """The action of least expected cost for each row, and how sure it is.

        Parameters
        ----------
        X : array or frame
            A frame's columns are matched by name, and its index is kept.
        costs, prevalence : optional
            Used in place of the estimator's own, with no refit.
        interval : float or None
            The posterior probability inside each central interval. None leaves out the intervals and
            ``agreement``, which take most of the time.
        groups : optional
            The subject of each row. The result then has one decision for each subject, from all its rows.

        Returns
        -------
        DataFrame
            ``action``, ``expected_cost``, ``p_<class>``, and ``typicality``: the chance that a row of the
            nearest class lies further out than this one. Bayesian estimators add ``p_<class>_low`` and
            ``p_<class>_high``, ``agreement`` (the posterior probability that the action is the best one) and
            ``mc_error`` (the standard error of the row's probabilities for want of draws, bias included).
        """
        counts = self.class_counts_ if prevalence is None and self.prevalence is None else None
        cells, (subjects, index) = self._read(X), _subjects(X, groups)
        stakes = self._costs(costs), self._prevalence(prevalence), counts
        return decision_table(self.model_, cells, subjects, *stakes, interval).set_axis(index)

    @shows_progress("Explaining")
    def explain(self, X: Any, label: Any = None, *, prevalence: Any = None, groups: Any = None) -> pd.DataFrame:
        """Each column's Shapley share of the log odds of a class against the rest, as (row, column).

        A row adds up to those log odds less the ones at the prevalence. Columns that a subset lacks are
        integrated out, and a hole gets 0. Up to 10 columns every subset is visited; past that, orders are sampled.

        Parameters
        ----------
        label : optional
            Default: each row's most probable class.
        X, prevalence, groups
            As in `decide`.
        """
        cells, (subjects, index) = self._read_all(X), _subjects(X, groups)
        return self._explained(cells, subjects, label, prevalence)[0].set_axis(index)

    @shows_progress("Explaining")
    def explain_in_words(
        self, X: Any, label: Any = None, *, most: int = 3, prevalence: Any = None, groups: Any = None
    ) -> pd.Series:
        """The `most` largest shares of `explain` as sentences: "bilirubin 4.1 makes cirrhosis 6 times as likely"."""
        cells, (subjects, index) = self._read_all(X), _subjects(X, groups)
        shares, labels = self._explained(cells, subjects, label, prevalence)
        cases, most = case_cells(cells, subjects), check_count("most", most, 1)
        return pd.Series(in_words(self.schema_, cases, shares, self.classes_[labels].tolist(), most), index, name="why")

    @shows_progress("Valuing the tests")
    def next_test(
        self, X: Any, prices: Any = None, *, costs: Any = None, prevalence: Any = None, groups: Any = None
    ) -> pd.DataFrame:
        """What measuring each missing cell is expected to save, less its price, as (row, column).

        It is NaN where the cell is known. Where no entry of a row is above 0, no single test is worth its price.

        Parameters
        ----------
        prices : number, {column: price} or one per column, optional
            In the units of the costs. A column that is not named is free.
        X, costs, prevalence, groups
            As in `decide`.
        """
        cells, (subjects, index) = self._read_all(X), _subjects(X, groups)
        stakes = self._prevalence(prevalence), self._costs(costs).values
        return net_savings(self.model_, cells, subjects, prices, *stakes).set_axis(index)

    @shows_progress("Leaving out each row")
    def loo_proba(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Array:
        """Leave-one-out probabilities of the training rows, as (row, class), at the prevalence in force.

        Priors, transform, imputations and slopes are learned again without each row, so these do not flatter.
        That takes a refit for each of up to 50 subjects; more are left out a twentieth at a time.
        `BayesianDiscriminant` makes them in closed form, unless it has a `prior`. Where nothing is learned,
        rows are downdated.
        A subject's rows, and copies of a row, leave together. A row that the fit left out gets its
        ordinary prediction.
        """
        model, cells = self.model_, self._read_all(X)
        labels, intake = self._more_rows(model.engine, X, cells, y, sample_weight, groups)
        return left_out_probabilities(model, intake, labels, cells, self.prevalence_)

    def transform(self, X: Any) -> Array:
        """Canonical scores, as (row, variate)."""
        return self.canonical_.scores(self._read(X, strict=True).stated, self.moments_)

    def used_cells(self, X: Any) -> Cells:
        """As `used_values`, with limits kept as limits. The methods here take them in place of `X`."""
        return self._read(X)

    def used_values(self, X: Any) -> Array:
        """The features in use as numbers, in the order of `features_`. A limit counts as its value."""
        return self._read(X).stated

    # The population that the model describes

    @shows_progress("Simulating")
    def sample(self, n_per_class: Any, random_state: Any = None) -> tuple[Any, Array]:
        """Draw new rows and their labels from the predictive.

        `n_per_class` is one number, or one per class. The rows have the training columns, as a DataFrame if
        those had names; covariates and columns that the model left out are NaN.
        """
        if hasattr(n_per_class, "items"):
            n_per_class = in_class_order(n_per_class.items(), self.classes_.tolist(), "numbers of rows")
        sizes = np.broadcast_to(n_per_class, len(self.classes_))
        return new_rows(self.model_, sizes, np.random.default_rng(random_state)), self.classes_.repeat(sizes)

    @shows_progress("Drawing parameters")
    def parameter_draws(self, n: int = 1000) -> tuple[Array, Array]:
        """About `n` draws of the means (draw, class, feature) and covariances (draw, class, feature, feature).

        They are in the features' own units; the plug-in path has just one.
        """
        means, covariances = zip(*(each.in_own_units() for each in self.model_.populations(n)), strict=True)
        full = [np.broadcast_to(c, (*m.shape, m.shape[-1])) for m, c in zip(means, covariances, strict=True)]
        return np.concatenate(means), np.concatenate(full)

    @shows_progress("Finding the error rates")
    def error_rates(self, costs: Any = None, prevalence: Any = None, tolerance: float | None = None) -> pd.DataFrame:
        """The model's own P(action given truth), with the truth in rows.

        Each is accurate to `tolerance`: by default 0.003, or 0.001 on the plug-in path.
        These are the rates if new rows follow the model. Cross-validation does not assume that.
        """
        matrix = self._costs(costs)
        return matrix.label(action_rates(self.model_, matrix, self._prevalence(prevalence), tolerance))

    def expected_cost(self, costs: Any = None, prevalence: Any = None, tolerance: float | None = None) -> float:
        """The cost per case that follows from `error_rates` at the prevalence in force."""
        rates = self.error_rates(costs, prevalence, tolerance).to_numpy()
        return float(self._prevalence(prevalence) @ (rates * self._costs(costs).values).sum(axis=1))

    def _probabilities(self, X: Any, prevalence: Any, normalise: Callable[[Array, int], Array]) -> Array:
        predictive, cells = self.model_.posterior.predictive, self._read(X, strict=True)
        with progress_if_large("Predicting", self, 0):  # Many rows are counted further in.
            return class_probabilities(predictive, cells, self._prevalence(prevalence), normalise)

    def _explained(
        self, cells: Cells, subjects: Array | None, label: Any, prevalence: Any
    ) -> tuple[pd.DataFrame, Array]:
        position = None if label is None else class_position(label, self.classes_.tolist())
        return explanations(self.model_, cells, subjects, position, self._prevalence(prevalence))

    def _engine(self) -> Any:
        return self.engine_type(*(getattr(self, option.name) for option in fields(self.engine_type)))

    def _adopt(self, model: Model, metadata: dict[str, Any]) -> Self:
        self.__dict__.update(_evidence=model.evidence, _model=model, metadata_=metadata)
        return self

    def _seen(self) -> Evidence:
        return self._evidence if hasattr(self, "_evidence") else self.model_.evidence

    def _first_chunk(
        self, engine: Engine, X: Any, y: Any, weights: Any, groups: Any, classes: Any = None, is_whole: bool = True
    ) -> Intake:
        table, options = as_table(X), (self.covariates, not engine.habits.is_robust, not is_whole)
        schema = Schema.learn(table, *options)
        cells = schema.encode(table, [])
        labels = _labels(X, schema, cells, y, weights, groups, classes)
        if schema.categories and len(labels.rows) < len(cells):  # A level of unused rows alone was never seen.
            schema = Schema.learn(table.iloc[labels.rows], *options)
            cells = schema.encode(table, [])
        if len(labels.typed_classes) < 2:
            raise TooLittleDataError(
                f"The rows are of one class only ({listed(labels.classes)}); telling classes apart takes at least two."
            )
        self._check_stakes(labels.typed_classes)
        return Intake.of(schema, labels, cells, engine.habits, None)

    def _more_rows(
        self, engine: Engine, X: Any, cells: Cells, y: Any, weights: Any, groups: Any
    ) -> tuple[Labels, Intake]:
        labels = _labels(X, self.schema_, cells, y, weights, groups, self.classes_)
        return labels, Intake.of(self.schema_, labels, cells, engine.habits, self._evidence.adjustment)

    def _check_stakes(self, classes: Array) -> None:
        # Probabilities need no costs, so a wrapper that has recoded the labels may go on as far as those.
        if self.costs is not None:
            CostMatrix.parse(self.costs, names_lost_to_codes(self.costs, classes) or classes)
        if self.prevalence is not None:
            parse_prevalence(self.prevalence, classes)

    @property
    def _n_features_out(self) -> int:
        return min(len(self.classes_) - 1, len(self.model_.free_features))

    def _prevalence(self, given: Any) -> Array:
        given = self.prevalence if given is None else given
        if given is None:
            return self.class_counts_ / self.class_counts_.sum()
        return parse_prevalence(given, self.classes_)

    def _costs(self, given: Any) -> CostMatrix:
        return CostMatrix.parse(self.costs if given is None else given, self.classes_)

    def _read(self, X: Any, strict: bool = False) -> Cells:
        """The features in use. `Cells` are taken to be just those."""
        if isinstance(X, Cells):
            return X
        cells, screening = self.model_.adjusted(self._read_all(X, strict)), self.model_.screening
        rows = X.index if isinstance(X, pd.DataFrame) else range(len(cells))
        for note in screening.surprises(cells.values, self.schema_.features, rows):
            warn(note)
        return screening.apply(cells)

    def _read_all(self, X: Any, strict: bool = False) -> Cells:
        """Frames are aligned by name. With `strict`, scikit-learn's rules on names apply first."""
        schema, table, notes = self.schema_, as_table(X), list[str]()
        if strict and (table.columns.tolist() != schema.names if has_names(table) else schema.named):
            validate_data(self, table, reset=False, skip_check_array=True)
        cells = schema.read(table, notes, type(self).__name__)
        for note in notes:
            warn(note)
        return cells


def _subjects(X: Any, groups: Any) -> tuple[Array | None, pd.Index]:
    """A number for each row's subject, if there are groups, and the names of the cases."""
    if groups is None:
        return None, row_index(X)
    check_same_order(X=X, groups=groups)
    subjects, names = read_groups(groups, row_index(X))
    return subjects, pd.Index(names.tolist(), name=getattr(groups, "name", None) or "subject")


def _labels(X: Any, schema: Schema, cells: Cells, y: Any, weights: Any, groups: Any, classes: Any) -> Labels:
    is_empty = np.zeros(len(cells), dtype=bool)
    if not cells.is_complete:
        is_empty = np.isnan(cells.stated[:, : len(schema.features)]).all(axis=1)
    remedy = "Correct the label, or fit again to all the rows."
    if not on_command_line.get():
        remedy += " To fit in chunks, name every class in the first call: partial_fit(X, y, classes=...)."
    index = X.index if isinstance(X, pd.DataFrame) else None
    return Labels.read(y, is_empty, index, groups, weights, classes, remedy)
