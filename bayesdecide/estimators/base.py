"""What all estimators share: fitting, leave-one-out, canonical scores, the summary and saving."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from bayesdecide.arrays import Array, blocks, log_or_minus_inf, softmax
from bayesdecide.decision import CostMatrix, parse_prevalence
from bayesdecide.estimators.canonical import Canonical
from bayesdecide.estimators.features import Schema
from bayesdecide.estimators.generating import Generating
from bayesdecide.estimators.saving import save_model
from bayesdecide.estimators.state import Fitted, Training
from bayesdecide.estimators.targets import Labelled
from bayesdecide.inference.left_out import removed_weights
from bayesdecide.messages import TooLittleDataError, counted, listed, quoted, warn
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.preparation.rows import Rows, patterns
from bayesdecide.progress import Progress


class Discriminant(ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Generating, ABC):
    """A Gaussian classifier with a cost-aware decision layer."""

    @abstractmethod
    def _check_options(self) -> None:
        """Refuse bad constructor arguments."""

    @abstractmethod
    def _fit_rows(self, training: Training, rows: Rows) -> Fitted:
        """Fit to all the training rows at once."""

    @abstractmethod
    def _refit_scores(self, rest: Rows, present: Array, row: Array, log_prevalence: Array) -> Array:
        """The scores of `row` after fitting `rest`, which has only the classes marked `present`."""

    @abstractmethod
    def _describe(self) -> list[str]:
        """The model's name in words, then any lines on its priors and checks."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, pandas or Polars frame
            NaN marks a missing cell, assumed missing at random. Every observed cell is used. A text
            column with two values counts as 0 and 1.
        y : labels of any one type
            A row without one is left out.
        sample_weight : optional
            Frequencies: a row of weight 3 counts as three rows.
        """
        training, rows = self._first_chunk(X, y, sample_weight, None)
        check_learnable(training.classes, rows.counts)
        state = self._fit_rows(training, rows)
        for note in state.notes:
            warn(note)
        self._adopt(state.training, state, {})
        return self

    def _first_chunk(self, X: Any, y: Any, sample_weight: Any, classes: Array | None) -> tuple[Training, Rows]:
        self._check_options()
        schema, values = Schema.learn(X)
        has_holes = schema.find_holes(values, X)
        labelled = Labelled.read(values, has_holes, y, sample_weight, classes)
        if len(labelled.classes) < 2:
            check_learnable(labelled.classes, labelled.rows.counts)
        self._check_decision_options(labelled.classes)
        return Training.of(schema, labelled, has_holes), labelled.rows

    def _check_decision_options(self, classes: Array) -> None:
        if self.costs is not None:
            CostMatrix.parse(self.costs, classes)
        if self.prevalence is not None:
            parse_prevalence(self.prevalence, classes)

    def loo_proba(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """Leave-one-out probabilities of the training rows, as (row, class), without refitting for each.

        Prevalence, transform and learned priors stay those of the full fit, so for an estimator that
        learns them these are a little optimistic; `evaluate` learns them again in every fold.
        A row that the fit left out gets its ordinary prediction.
        """
        state, prevalence = self._fitted(), self.prevalence_
        everything, has_holes = self._read_all(X)
        labelled = Labelled.read(everything, has_holes, y, sample_weight, self.classes_)
        _check_same_rows(state, labelled.rows)
        values = state.columns.apply(everything)
        rows = labelled.rows.with_values(values if labelled.positions is None else values[labelled.positions])
        left_out = softmax(self._left_out_scores(rows, log_or_minus_inf(prevalence)), axis=0).T
        if labelled.positions is None:
            return left_out
        proba = class_probabilities(state.fit.predictive, values, has_holes, prevalence)
        proba[labelled.positions] = left_out
        return proba

    def _left_out_scores(self, rows: Rows, log_prevalence: Array) -> Array:
        fit = self._fitted().fit
        scores = np.repeat(log_prevalence[:, None], len(rows), axis=1)
        unreliable = np.zeros(len(rows), dtype=bool)
        for group, observed in patterns(rows.values):
            for block in blocks(len(group), 1, fit.predictive().block_rows) if observed.any() else []:
                at, cells = group[block], None if observed.all() else observed
                scores[:, at], unreliable[at] = fit.left_out(rows.take(at), cells, log_prevalence)
        shown = bool(unreliable.any()) and getattr(self, "progress", False)
        with Progress("Refitting without each influential row", unreliable.sum(), shown) as progress:
            for i in np.flatnonzero(unreliable).tolist():
                scores[:, i] = self._scores_without(rows, i, log_prevalence)
                progress.advance()
        # Where no class with any prevalence can explain a row, only the prevalences are left.
        return np.where(np.isfinite(scores).any(axis=0), scores, log_prevalence[:, None])

    def _scores_without(self, rows: Rows, i: int, log_prevalence: Array) -> Array:
        weights = rows.frequencies - (np.arange(len(rows)) == i) * removed_weights(rows)
        rest = Rows(rows.values, rows.codes, rows.n_classes, weights).take(weights > 0)
        present = rest.counts > 0  # A class whose only row is out cannot be predicted.
        rest = Rows(rest.values, (present.cumsum() - 1)[rest.codes], int(present.sum()), rest.weights)
        scores = np.full(rows.n_classes, -np.inf)
        try:
            scores[present] = self._refit_scores(rest, present, rows.values[i], log_prevalence[present])
        except TooLittleDataError as error:
            raise TooLittleDataError(f"Leave-one-out fails once a row is out. {error}") from None
        return scores

    @property
    def canonical_(self) -> Canonical:
        """Fisher's canonical analysis of the training rows: `eigenvalues` and `scalings`."""
        state = self._fitted()
        if "canonical" not in state.cache:
            state.cache["canonical"] = Canonical.of(state.moments)
        return state.cache["canonical"]

    @property
    def _n_features_out(self) -> int:
        return min(len(self.classes_) - 1, len(self.features_))

    def transform(self, X: Any) -> Array:
        """Canonical scores, as (row, variate)."""
        values, _ = self._read(X, strict=True)
        return self.canonical_.scores(values, self.moments_)

    def summary(self) -> str:
        """The model in words: rows, features, prevalences and their source, costs, priors and checks."""
        title, *details = self._describe()
        labels = [quoted(label) for label in self.classes_.tolist()]
        counts = ", ".join(f"{label}: {count:,.10g}" for label, count in zip(labels, self.class_counts_, strict=True))
        shares = ", ".join(f"{label}: {share:.4g}" for label, share in zip(labels, self.prevalence_, strict=True))
        source = "the training shares; give your own if these are not the population's"
        return "\n".join(
            [
                title,
                f"{counted(self.class_counts_.sum(), 'row')} in {len(labels)} classes ({counts})",
                f"{counted(len(self.features_), 'feature')}: {listed(self.features_, most=40)}",
                *self.notes_,
                f"Prevalence of {shares} ({source if self.prevalence is None else 'as given'})",
                self.costs_.describe(),
                *details,
            ]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one netCDF file, which `load` reads. A failed write leaves any earlier file whole."""
        save_model(self, path)


def check_learnable(classes: Array, counts: Array) -> None:
    """Refuse training data that hold nothing to learn from."""
    if not counts.any():
        raise TooLittleDataError("No rows have both a label and a measurement, so there is nothing to learn from.")
    if len(classes) < 2:
        raise TooLittleDataError(
            f"The rows are of one class only ({listed(classes.tolist())}); telling classes apart takes at least two."
        )
    if not counts.all():
        raise TooLittleDataError(f"There are no rows yet of class {listed(classes[counts == 0].tolist())}.")
    if counts.max() <= 1:
        raise TooLittleDataError(
            "Every class has only one row (or a total weight of at most 1), so nothing shows how rows vary "
            "within a class. Add rows, and check that the labels are classes and not case numbers."
        )


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse an option that is not among `choices`."""
    if not (isinstance(value, str | bool | np.bool_) and value in choices):
        raise ValueError(f"{name} must be one of {listed(choices)}, not {value!r}.")


def _check_same_rows(state: Fitted, rows: Rows) -> None:
    summary, is_same = state.training.summary, np.allclose(rows.counts, state.moments.counts)
    if is_same and summary is not None:
        complete, known = rows.complete(), summary.complete
        members = (complete.codes == np.arange(rows.n_classes)[:, None]) * complete.frequencies
        gaps = members @ complete.values - known.counts[:, None] * known.means
        is_same = bool((np.abs(gaps) <= 1e-8 * (members @ np.abs(complete.values))).all())
    if not is_same:
        raise ValueError(
            "loo_proba needs the rows, labels and weights that the model was fitted to, and these differ. "
            "For new rows use predict_proba."
        )
