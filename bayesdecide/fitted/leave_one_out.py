"""Each training row's probabilities under the model without it, or without its subject."""

from dataclasses import replace
from itertools import compress

import numpy as np

from bayesdecide.arrays import Array, blocks, equal_groups, log_or_minus_inf, softmax
from bayesdecide.data.cells import Cells, patterns
from bayesdecide.data.dataset import Dataset
from bayesdecide.fitted.model import Model
from bayesdecide.inference import Holdout, Posterior
from bayesdecide.inference.left_out import removed_weights
from bayesdecide.messages import TooLittleDataError
from bayesdecide.preparation.intake import Intake
from bayesdecide.preparation.units import Units
from bayesdecide.progress import Progress


def left_out_probabilities(model: Model, intake: Intake, cells: Cells, prevalence: Array, shown: bool) -> Array:
    """As (row, class). `cells` are the rows of `intake` as new rows would be read.

    A single row is downdated. A subject, a row with a wild cell and a row that moves the fit too far are refitted.
    """
    _check_same_rows(model, intake)
    units, log_prevalence = intake.units.with_rows(model.screening.apply), log_or_minus_inf(prevalence)
    unit_of = np.arange(len(cells)) if units.unit_of is None else units.unit_of
    refits = [] if intake.subjects is None else _subjects_to_refit(intake.subjects, units, unit_of)
    is_open = np.ones(len(units.means), dtype=bool)
    for rows in refits:
        is_open[unit_of[rows]] = False
    scores, unreliable = np.empty((len(prevalence), len(is_open))), np.zeros(len(is_open), dtype=bool)
    at: Array | slice = is_open if refits else slice(None)
    if is_open.any():
        scores[:, at], unreliable[at] = _downdated(model.posterior, units.means.take(at), log_prevalence)
    unreliable[unit_of[intake.wild_rows]] = True
    n_subjects = len(refits)
    refits += [np.flatnonzero(unit_of == unit) for unit in np.flatnonzero(unreliable & is_open)]
    scores = scores if units.unit_of is None else scores[:, unit_of]
    with Progress("Refitting without each subject or influential row", len(refits), shown and bool(refits)) as progress:
        for i, rows in enumerate(refits):
            rest = _without(units, unit_of[rows], is_whole=i < n_subjects)
            scores[:, rows] = _refitted(model, rest, cells.take(rows), log_prevalence, is_subject=i < n_subjects)
            progress.advance()
    # Where no class with any prevalence can explain a row, only the prevalences are left.
    return softmax(np.where(np.isfinite(scores).any(axis=0), scores, log_prevalence[:, None]), axis=0).T


def _downdated(posterior: Posterior, rows: Dataset, log_prevalence: Array) -> tuple[Array, Array]:
    """A row with limits is left out at likely values, and gets the full fit's correction for them."""
    scores = np.repeat(log_prevalence[:, None], len(rows), axis=1)
    unreliable, flat = np.zeros(len(rows), dtype=bool), np.zeros(len(log_prevalence))
    for group, observed in patterns(rows.stated):
        for block in blocks(len(group), 1, posterior.predictive().block_rows) if observed.any() else []:
            at, cells = group[block], None if observed.all() else observed
            some, correction = rows.take(at), np.zeros(1)
            if some.sides is not None:
                predictive = posterior.predictive(cells)
                likely = some.with_values(predictive.likely_values(some))
                some, correction = likely, predictive.scores(some, flat) - predictive.scores(likely, flat)
            scores[:, at], unreliable[at] = posterior.left_out(some, cells, log_prevalence)
            scores[:, at] += correction
    return scores, unreliable


def _subjects_to_refit(subjects: Array, units: Units, unit_of: Array) -> list[Array]:
    """The rows of each subject that is more than one unit of equal rows, which a downdate would take out whole."""
    found, named = [], np.flatnonzero(subjects >= 0)
    for rows in (named[places] for places in equal_groups(subjects[named])):
        stated = (units.members or units.means).take(rows).stated
        is_one_unit = not np.ptp(unit_of[rows]) and units.means.frequencies[unit_of[rows[0]]] <= 1
        if not (is_one_unit and np.array_equal(stated, stated[[0] * len(rows)], equal_nan=True)):
            found.append(rows)
    return found


def _without(units: Units, held_out: Array, is_whole: bool) -> Units:
    """A row of weight 3 that belongs to no subject stands for three rows, of which one leaves."""
    weights = units.means.frequencies.copy()
    weights[held_out] -= weights[held_out] if is_whole else removed_weights(units.means)[held_out]
    return replace(units, means=replace(units.means, weights=weights)).take(weights > 0)


def _refitted(model: Model, rest: Units, cells: Cells, log_prevalence: Array, is_subject: bool) -> Array:
    present = rest.means.counts > 0  # A class whose only row is out cannot be predicted.
    places, classes = present.cumsum() - 1, list(compress(model.evidence.classes.tolist(), present))
    rest = rest.with_rows(lambda rows: replace(rows, codes=places[rows.codes], n_classes=len(classes)))
    holdout = Holdout(cells, rest, present, classes, model.features, log_prevalence[present], is_subject)
    scores = np.full((len(present), len(cells)), -np.inf)
    try:
        scores[present] = model.engine.refit_scores(model.posterior, holdout)
    except TooLittleDataError as error:
        raise TooLittleDataError(f"Leave-one-out fails once a row is out. {error}") from None
    return scores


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
