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
    scores, needs_refit = _downdated(model.posterior, units.means, log_prevalence)
    unit_of = np.arange(len(cells))
    if units.unit_of is not None:
        unit_of, scores, needs_refit = units.unit_of, scores[:, units.unit_of], needs_refit[units.unit_of]
    needs_refit[intake.wild_rows] = True
    held_together = np.arange(len(cells))
    if intake.subjects is not None:
        held_together = np.where(intake.subjects < 0, -1 - held_together, intake.subjects)
        for rows in equal_groups(held_together):
            needs_refit[rows] = needs_refit[rows].any() or not _is_one_unit(units, unit_of, rows)
    refits = equal_groups(held_together[needs_refit]) if needs_refit.any() else []
    positions = np.flatnonzero(needs_refit)
    with Progress("Refitting without each subject or influential row", len(refits), shown and bool(refits)) as progress:
        for rows in (positions[places] for places in refits):
            is_alone = intake.subjects is None or intake.subjects[rows[0]] < 0
            scores[:, rows] = _refitted(
                model, _without(units, unit_of[rows], is_alone), cells.take(rows), log_prevalence
            )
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


def _is_one_unit(units: Units, unit_of: Array, rows: Array) -> bool:
    """Whether a subject's rows all equal one unit, which a downdate takes out whole."""
    if units.members is None:
        return len(rows) == 1 and units.means.frequencies[rows[0]] <= 1
    stated = units.members.take(rows).stated
    return not np.ptp(unit_of[rows]) and np.array_equal(stated, stated[[0] * len(rows)], equal_nan=True)


def _without(units: Units, held_out: Array, is_alone: bool) -> Units:
    """A row of weight 3 that belongs to no subject stands for three rows, of which one leaves."""
    weights = units.means.frequencies.copy()
    weights[held_out] -= removed_weights(units.means)[held_out] if is_alone else weights[held_out]
    return replace(units, means=replace(units.means, weights=weights)).take(weights > 0)


def _refitted(model: Model, rest: Units, cells: Cells, log_prevalence: Array) -> Array:
    present = rest.means.counts > 0  # A class whose only row is out cannot be predicted.
    places, classes = present.cumsum() - 1, list(compress(model.evidence.classes.tolist(), present))
    rest = rest.with_rows(lambda rows: replace(rows, codes=places[rows.codes], n_classes=len(classes)))
    holdout = Holdout(cells, rest, present, classes, model.features, log_prevalence[present])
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
