"""Run a predictive over any table: by pattern of holes, a bounded block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from bayesdecide.arrays import Array, blocks, softmax
from bayesdecide.predictive import Assessment, Predictive
from bayesdecide.predictive.mixture import N_REPLICATES
from bayesdecide.preparation.rows import patterns


class NothingObserved:
    """The predictive of an empty row, which leaves the prevalences as they are."""

    block_rows = 256

    def scores(self, values: Array, log_prevalence: Array) -> Array:
        return np.repeat(log_prevalence[:, None], len(values), axis=1)

    def assess(self, values: Array, log_prevalence: Array, counts: Array | None) -> Assessment:
        proba = softmax(self.scores(values, log_prevalence), axis=0)
        draws = proba[:, :1] if counts is None else np.random.default_rng(0).dirichlet(counts, N_REPLICATES).T
        replicates = np.repeat(draws[:, None], len(values), axis=1)
        return Assessment(proba, np.ones(len(values)), np.zeros(len(values)), replicates)


def batches(
    predictive_of: Callable[[Array | None], Predictive], values: Array, has_holes: bool
) -> Iterator[tuple[Array | slice, Predictive | NothingObserved]]:
    """Yield positions of rows, with the predictive of the cells that they have."""
    if not has_holes:
        whole = predictive_of(None)
        yield from ((block, whole) for block in blocks(len(values), 1, whole.block_rows))
        return
    for rows, observed in patterns(values):
        marginal = predictive_of(None if observed.all() else observed) if observed.any() else NothingObserved()
        yield from ((rows[block], marginal) for block in blocks(len(rows), 1, marginal.block_rows))


def score_row(predictive_of: Callable[[Array | None], Predictive], row: Array, log_prevalence: Array) -> Array:
    """The class scores of one row, which may have holes."""
    ((_, predictive),) = batches(predictive_of, row[None], has_holes=True)
    return predictive.scores(row[None], log_prevalence)[:, 0]
