"""Estimators that see only moments, and so can take their rows in chunks."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Self

from bayesdecide.estimators.base import Discriminant, check_learnable
from bayesdecide.estimators.state import Fitted, Training, feature_names
from bayesdecide.estimators.targets import Labelled, left_out_notes, sorted_labels
from bayesdecide.messages import TooLittleDataError, listed, warn
from bayesdecide.preparation.columns import Columns, giveaway_columns
from bayesdecide.preparation.rows import Rows, Summary


class MomentDiscriminant(Discriminant):
    """Adds `partial_fit`."""

    @abstractmethod
    def _fit_merged(self, training: Training) -> Fitted:
        """Fit to the chunks merged so far."""

    def _remember(self, training: Training, rows: Rows, is_first: bool) -> Training:
        """Keep whatever more the estimator needs of a chunk than its moments."""
        return training

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a chunk of rows to those seen so far, and fit to them all.

        Name every class in `classes` on the first call, unless the first chunk holds them all. Until the
        rows suffice for a model, predicting raises an error that says what is lacking. Only rows with
        missing cells are held in memory.

        On the Bayesian estimators, a model built by `partial_fit` alone uses no power transform, and learns
        its priors from a capped sample of the rows. After `fit` or `load`, transform and priors stay as they are.
        """
        is_first = not hasattr(self, "_training")
        if is_first:
            training, rows = self._first_chunk(X, y, sample_weight, None if classes is None else sorted_labels(classes))
        else:
            self._check_options()
            if classes is not None and sorted_labels(classes).tolist() != self.classes_.tolist():
                raise ValueError(f"classes must stay as in the first call: {listed(self.classes_.tolist())}.")
            values, has_holes = self._read_all(X, strict=True)
            labelled = Labelled.read(values, has_holes, y, sample_weight, self.classes_)
            rows = labelled.rows
            training = self._training.merged(Training.of(self._training.schema, labelled, has_holes), rows)
        training = self._remember(training, rows, is_first)
        state: Fitted | str
        try:
            check_learnable(training.classes, summary_of(training).counts)
            state = self._fit_merged(training)
            for note in state.notes:
                if not (self.__sklearn_is_fitted__() and note in self.notes_):
                    warn(note)
        except TooLittleDataError as error:
            state = str(error)
        self._adopt(training, state, getattr(self, "metadata_", {}))
        return self


def summary_of(training: Training) -> Summary:
    assert training.summary is not None, "Training.merged refuses a model without its summary"
    return training.summary


def screened(training: Training) -> tuple[Columns, Summary]:
    """The columns to use, and the summary of those."""
    columns = Columns.screen(summary_of(training))
    return columns, columns.reduce(summary_of(training))


def fit_notes(training: Training, columns: Columns, summary: Summary, culprit: int | None = None) -> list[str]:
    """What was left out or deserves a look. `culprit` is a column that gives the class away with others."""
    notes = left_out_notes(training.n_unlabelled, training.n_empty) + columns.notes(training.schema.names)
    if found := giveaway_columns(summary) or ([] if culprit is None else [culprit]):
        features = feature_names(training, columns)
        notes.append(
            f"Column {listed(features[j] for j in found)} gives the class away, alone or with others: it varies "
            "between classes but never within one. It is used; leave it out if new cases will not have it."
        )
    return notes
