"""Run a predictive over any table: by pattern of holes, a bounded block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bayesdecide.arrays import Array, blocks, softmax
from bayesdecide.data.cells import Cells, patterns
from bayesdecide.predictive import Assessment, Predictive
from bayesdecide.predictive.mixture import N_REPLICATES
from bayesdecide.threads import in_threads

WORK_FOR_THREADS = 2 * 10**7


class NothingObserved:
    """The predictive of an empty row, which leaves the prevalences as they are."""

    block_rows, work_per_row = 256, 0

    def likely_values(self, cells: Cells) -> Array:
        return cells.values

    def scores(self, cells: Cells, log_prevalence: Array) -> Array:
        return np.repeat(log_prevalence[:, None], len(cells), axis=1)

    def assess(self, cells: Cells, log_prevalence: Array, counts: Array | None) -> Assessment:
        proba = softmax(self.scores(cells, log_prevalence), axis=0)
        draws = proba[:, :1] if counts is None else np.random.default_rng(0).dirichlet(counts, N_REPLICATES).T
        replicates = np.repeat(draws[:, None], len(cells), axis=1)
        return Assessment(proba, np.ones(len(cells)), np.zeros(len(cells)), replicates)


type AnyPredictive = Predictive | NothingObserved


def for_each_batch(
    work: Callable[[Array | slice, AnyPredictive], None],
    predictive_of: Callable[[Array | None], Predictive],
    cells: Cells,
) -> None:
    """Call `work` with positions of rows and the predictive of the cells that they have."""
    if cells.is_complete:
        whole = predictive_of(None)
        _run(work, whole, list(blocks(len(cells), 1, whole.block_rows)), len(cells))
        return
    for rows, observed in patterns(cells.stated):
        marginal = _marginal(predictive_of, observed)
        _run(work, marginal, [rows[block] for block in blocks(len(rows), 1, marginal.block_rows)], len(rows))


def class_probabilities(
    predictive_of: Callable[[Array | None], Predictive],
    cells: Cells,
    prevalence: Array,
    normalise: Callable[[Array, int], Array] = softmax,
) -> Array:
    """As (row, class); their logs if `normalise` is `log_softmax`."""
    proba = np.empty((len(cells), len(prevalence)))

    def predict(rows: Array | slice, predictive: AnyPredictive) -> None:
        proba[rows] = normalise(predictive.scores(cells.take(rows), np.log(prevalence)), 0).T

    with np.errstate(all="ignore"):
        for_each_batch(predict, predictive_of, cells)
    check_finite(proba)
    return proba


def check_finite(proba: Array) -> None:
    """Refuse (row, class) probabilities that overflowed."""
    if proba.size and np.isnan(proba.max()):
        raise ValueError(
            f"Row {np.isnan(proba).any(axis=1).argmax()} lies so far from the training data that its "
            "probabilities overflow. Check its values and their units."
        )


def class_scores(predictive_of: Callable[[Array | None], Predictive], cells: Cells, log_prevalence: Array) -> Array:
    """Log probabilities (class, row), up to a constant per row."""
    scores = np.empty((len(log_prevalence), len(cells)))

    def score(rows: Array | slice, predictive: AnyPredictive) -> None:
        scores[:, rows] = predictive.scores(cells.take(rows), log_prevalence)

    for_each_batch(score, predictive_of, cells)
    return scores


def _marginal(predictive_of: Callable[[Array | None], Predictive], observed: Array) -> AnyPredictive:
    return predictive_of(None if observed.all() else observed) if observed.any() else NothingObserved()


def _run(work: Callable[..., None], predictive: AnyPredictive, batches: Sequence[Array | slice], n_rows: int) -> None:
    if len(batches) > 1 and n_rows * predictive.work_per_row > WORK_FOR_THREADS:
        in_threads(lambda rows: work(rows, predictive), batches)
    else:
        for rows in batches:
            work(rows, predictive)
