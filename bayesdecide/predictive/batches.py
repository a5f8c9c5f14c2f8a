"""Run a predictive over any table: by pattern or number of holes, a bounded block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bayesdecide.arrays import Array, blocks, equal_groups, softmax
from bayesdecide.data.cells import Cells, pattern_numbers
from bayesdecide.predictive import Assessment, Predictive
from bayesdecide.progress import Progress
from bayesdecide.threads import in_threads

WORK_FOR_THREADS = 2 * 10**7
# A pattern of holes that this many rows share is worth a predictive of its own.
ROWS_FOR_A_PATTERN = 256


class NothingObserved:
    """The predictive of an empty row, which leaves the prevalences as they are."""

    block_rows, work_per_row = 256, 0

    def likely_values(self, cells: Cells) -> Array:
        return cells.values

    def scores(self, cells: Cells, log_prevalence: Array) -> Array:
        return np.repeat(log_prevalence[:, None], len(cells), axis=1)

    def assess(self, cells: Cells, log_prevalence: Array, counts: Array | None) -> Assessment:
        proba = softmax(self.scores(cells, log_prevalence), axis=0)

        def replicates(rows: Array | slice, size: int) -> Array:
            draws = proba[:, :1] if counts is None else np.random.default_rng(0).dirichlet(counts, size).T
            return np.repeat(draws[:, None], proba[0, rows].size, axis=1)

        return Assessment(proba, np.ones(len(cells)), np.zeros(len(cells)), replicates)


type AnyPredictive = Predictive | NothingObserved


def for_each_batch(
    work: Callable[[Array | slice, AnyPredictive], None],
    predictive_of: Callable[[Array | None], Predictive],
    cells: Cells,
) -> None:
    """Call `work` with positions of rows and the predictive of the cells that they have."""
    whole = predictive_of(None)
    if cells.is_complete and 0 < len(cells) <= whole.block_rows:
        work(slice(None), whole)
        return
    with Progress("Scoring the cases", len(cells)) as progress:
        if cells.is_complete:
            _run(work, list(blocks(len(cells), 1, whole.block_rows)), whole, progress)
            return
        holes = np.isnan(cells.stated)
        n_holes, (pattern, sizes) = np.count_nonzero(holes, axis=1), pattern_numbers(holes)
        by_pattern = (n_holes == holes.shape[1]) | (sizes[pattern] >= ROWS_FOR_A_PATTERN) | (not whole.takes_holes)
        for rows in _grouped(pattern, by_pattern):
            marginal = _marginal(predictive_of, ~holes[rows[0]])
            _run(work, [rows[block] for block in blocks(len(rows), 1, marginal.block_rows)], marginal, progress)
        alike = _grouped(n_holes, ~by_pattern)
        _run(work, [rows[block] for rows in alike for block in blocks(len(rows), 1, whole.block_rows)], whole, progress)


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


def _grouped(keys: Array, among: Array) -> list[Array]:
    rows = np.flatnonzero(among)
    return [rows[places] for places in equal_groups(keys[rows])] if len(rows) else []


def _run(
    work: Callable[..., None], batches: Sequence[Array | slice], predictive: AnyPredictive, progress: Progress
) -> None:
    def size(batch: Array | slice) -> int:
        return batch.stop - batch.start if isinstance(batch, slice) else len(batch)

    def run(batch: Array | slice) -> None:
        work(batch, predictive)
        progress.advance(size(batch))

    if len(batches) > 1 and sum(map(size, batches)) * predictive.work_per_row > WORK_FOR_THREADS:
        in_threads(run, batches)
    else:
        for batch in batches:
            run(batch)
