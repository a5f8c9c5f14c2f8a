"""Each training row's probabilities under a model that never saw it, or its subject."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayesdecide.arrays import Array, blocks, equal_groups, log_or_minus_inf, softmax
from bayesdecide.data.cells import Cells, patterns
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.labels import NOT_USED, Labels
from bayesdecide.fitted.model import Model
from bayesdecide.inference import Engine, Posterior
from bayesdecide.inference.estimability import SingularClassError
from bayesdecide.messages import TooLittleDataError, listed, warn
from bayesdecide.predictive.batches import class_scores
from bayesdecide.preparation.intake import Intake
from bayesdecide.progress import Progress
from bayesdecide.threads import in_threads, small_matrices

# Up to this many subjects get a refit each. Of more, leaving out one in twenty gives all but the same model.
MOST_REFITS, FOLDS = 50, 20
# With this many subjects, no one of them sways the priors or the imputations, and even a fifth is hardly missed.
MANY_SUBJECTS, FOLDS_OF_MANY = 2000, 5


def left_out_probabilities(model: Model, intake: Intake, labels: Labels, cells: Cells, prevalence: Array) -> Array:
    """As (row, class), for all of `cells`: the encoded table from which `labels` and `intake` were read.

    Rows are downdated where that equals a refit. Otherwise everything is learned again without them.
    """
    _check_same_rows(model, intake)
    log_prevalence, subjects = log_or_minus_inf(prevalence), _subjects(intake, len(labels.rows))
    n_subjects, scores = subjects.max() + 1, np.empty((len(prevalence), len(cells)))
    rows = Dataset.of(cells, labels.codes, len(prevalence), labels.weights).take(labels.rows)
    stands_alone = intake.subjects is None and not model.evidence.schema.covariates
    is_exact = not model.engine.learns(model.posterior, has_holes=len(intake.evidence.summary.holed) > 0)
    engine = model.engine.for_refits(few=stands_alone and is_exact and n_subjects < MANY_SUBJECTS)
    if stands_alone and (is_exact or n_subjects >= MANY_SUBJECTS or engine is None):
        whole = model
        if engine is not None and type(engine) is not type(model.engine):
            whole = Model.fit(engine, intake.evidence, intake)
        downdated = whole.screening.apply(intake.units.means)
        scores[:, labels.rows], unreliable = _downdated(whole.posterior, downdated, log_prevalence)
        unreliable[intake.wild_rows] = True
        folds = list(np.flatnonzero(unreliable | (rows.counts[rows.codes] <= 1))[:, None])
    else:
        folds = _folds(rows, subjects, each_alone=is_exact and model.is_point_estimate)
    refits = _Refits(model, engine, labels, cells, intake.subjects, log_prevalence)
    with Progress("Refitting without the rows left out", len(folds)) as progress, small_matrices(cells.values.size):
        for fold in folds:
            scores[:, labels.rows[fold]] = refits.scores_without(fold)
            progress.advance()
    if len(unused := np.flatnonzero(labels.codes == NOT_USED)):
        scores[:, unused] = class_scores(model.posterior.predictive, model.in_use(cells.take(unused)), log_prevalence)
    if alone := [label for k, label in enumerate(labels.classes) if np.isneginf(scores[k, labels.codes == k]).all()]:
        warn(f"Once it is left out, nothing is known of class {listed(alone)}; its rows count as missed.")
    # Where no class with any prevalence can explain a row, only the prevalences are left.
    return softmax(np.where(np.isfinite(scores).any(axis=0), scores, log_prevalence[:, None]), axis=0).T


@dataclass(frozen=True)
class _Refits:
    """Fits from the very start, to all but some of the rows in use."""

    model: Model
    engine: Engine | None
    labels: Labels
    cells: Cells
    subjects: Array | None
    log_prevalence: Array

    def scores_without(self, fold: Array) -> Array:
        """As (class, row of the fold). A class with no other rows cannot be predicted."""
        rest, held_out = self._labels_without(fold), self.cells.take(self.labels.rows[fold])
        present = np.isin(self.labels.typed_classes, rest.typed_classes)
        scores = np.full((len(present), len(fold)), -np.inf)
        if np.count_nonzero(present) == 1:
            scores[present] = 0
            return scores
        if self.engine is None:
            raise ValueError(
                "Leave-one-out needs a refit here: a row is too influential, or rows come in subjects or with "
                "covariates. Pass the model as a function of (X, codes), so that it can be refitted."
            )
        try:
            intake = Intake.of(self.model.evidence.schema, rest, self.cells, self.engine.habits, None)
            refit = Model.fit(self.engine, intake.evidence, intake)
        except SingularClassError:
            # The rows lie off the flat that the rest of their class spans, so that class has density 0 there.
            scores = class_scores(self.model.posterior.predictive, self.model.in_use(held_out), self.log_prevalence)
            scores[self.labels.codes[self.labels.rows[fold]], np.arange(len(fold))] = -np.inf
            return scores
        except TooLittleDataError as error:
            raise TooLittleDataError(f"Leave-one-out fails once a row is out. {error}") from None
        scores[present] = class_scores(refit.posterior.predictive, refit.in_use(held_out), self.log_prevalence[present])
        return scores

    def _labels_without(self, fold: Array) -> Labels:
        """A row of weight 3 that belongs to no subject stands for three rows, of which one leaves."""
        labels, rows = self.labels, self.labels.rows[fold]
        weights = np.ones(len(labels.codes)) if labels.weights is None else labels.weights.copy()
        is_whole = np.zeros(len(fold), dtype=bool) if self.subjects is None else self.subjects[fold] >= 0
        weights[rows] = np.where(is_whole, 0, np.maximum(weights[rows] - 1, 0))
        is_kept = (weights > 0) & (labels.codes != NOT_USED)
        present, codes, groups = np.unique(labels.codes[is_kept]), np.full(len(weights), NOT_USED), None
        codes[is_kept] = present.searchsorted(labels.codes[is_kept])
        if self.subjects is not None:
            groups = np.full(len(codes), -1)
            groups[labels.rows] = self.subjects
        weights_kept = None if labels.weights is None else weights
        return replace(
            labels, typed_classes=labels.typed_classes[present], codes=codes, weights=weights_kept, groups=groups
        )


def _subjects(intake: Intake, n_rows: int) -> Array:
    """A number from 0 for each row's subject. A row that has none is its own."""
    if intake.subjects is None:
        return np.arange(n_rows)
    return np.unique(np.where(intake.subjects < 0, -1 - np.arange(n_rows), intake.subjects), return_inverse=True)[1]


def _folds(rows: Dataset, subjects: Array, each_alone: bool) -> list[Array]:
    """The rows of each refit. Subjects are dealt class by class, in an order that their values alone decide."""
    n_subjects = subjects.max() + 1
    if n_subjects <= (MANY_SUBJECTS if each_alone else MOST_REFITS):
        return equal_groups(subjects)
    stated = np.ma.masked_invalid(rows.stated)
    spreads = (((stated - stated.mean(axis=0)) / stated.std(axis=0)) ** 2).sum(axis=1).filled(0)
    ranks = np.bincount(subjects, spreads).round(8).argsort(kind="stable").argsort()
    turns = np.random.default_rng(0).permutation(n_subjects)[ranks]
    class_turns, strata = np.full(rows.n_classes, n_subjects), np.full(n_subjects, n_subjects)
    np.minimum.at(class_turns, rows.codes, turns[subjects])
    np.minimum.at(strata, subjects, class_turns[rows.codes])
    n_folds = FOLDS if n_subjects < MANY_SUBJECTS else FOLDS_OF_MANY
    return equal_groups((np.lexsort((turns, strata)).argsort() % n_folds)[subjects])


def _downdated(posterior: Posterior, rows: Dataset, log_prevalence: Array) -> tuple[Array, Array]:
    """A row with limits is left out at likely values, and gets the full fit's correction for them."""
    scores = np.repeat(log_prevalence[:, None], len(rows), axis=1)
    unreliable, flat = np.zeros(len(rows), dtype=bool), np.zeros(len(log_prevalence))

    def downdate(batch: tuple[Array, Array | None]) -> None:
        at, cells = batch
        some, correction = rows.take(at), np.zeros(1)
        if some.sides is not None:
            predictive = posterior.predictive(cells)
            likely = some.with_values(predictive.likely_values(some))
            some, correction = likely, predictive.scores(some, flat) - predictive.scores(likely, flat)
        scores[:, at], unreliable[at] = posterior.left_out(some, cells, log_prevalence)
        scores[:, at] += correction

    batches = [
        (group[block], None if observed.all() else observed)
        for group, observed in patterns(rows.stated)
        if observed.any()
        for block in blocks(len(group), 1, posterior.predictive().block_rows)
    ]
    in_threads(downdate, batches)
    return scores, unreliable


def _check_same_rows(model: Model, intake: Intake) -> None:
    fitted, given = model.evidence, intake.evidence
    is_same = np.allclose(fitted.counts, given.counts)
    # Chunks are judged one by one, so their wild cells, copies and slopes may differ from those of the whole table.
    is_edited = fitted.notes or given.notes or fitted.adjustment
    if is_same and model.has_sample and fitted.screening is None and not is_edited:
        known, found = fitted.summary.complete, given.summary.complete
        sizes = np.abs(known.means) + np.sqrt(known.squares() / np.maximum(known.counts, 1e-300)[:, None])
        is_same = bool((np.abs(known.means - found.means) <= 1e-8 * sizes).all())
    if not is_same:
        raise ValueError(
            "loo_proba needs the rows, labels, weights and groups that the model was fitted to, and these differ. "
            "For new rows use predict_proba."
        )
