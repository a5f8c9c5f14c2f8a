"""The table of decisions on new rows, with how sure each is."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, blocks, log_or_minus_inf
from bayesdecide.data.cells import Cells
from bayesdecide.decision import CostMatrix, best_action, decision_columns
from bayesdecide.fitted.cases import alike_cases, count_cases
from bayesdecide.fitted.model import Model
from bayesdecide.predictive.batches import AnyPredictive, check_finite, for_each_batch
from bayesdecide.predictive.mixture import N_REPLICATES

# The standard error that is aimed at in each end of an interval, and the numbers of replicates that are tried.
END_NOISE, REPLICATES = 0.01, (N_REPLICATES, 960, 3840)
# Evenly spread replicates have about this share of the variance of independent ones.
EVENNESS = 0.3


def decision_table(
    model: Model,
    cells: Cells,
    subjects: Array | None,
    matrix: CostMatrix,
    prevalence: Array,
    counts: Array | None,
    interval: float | None,
) -> pd.DataFrame:
    """A row for each case: a row of `cells`, or a subject's. With `counts`, the prevalence is uncertain."""
    if interval is not None and not 0 < interval < 1:
        raise ValueError(f"interval must lie between 0 and 1, such as 0.9, not {interval!r}.")
    log_prevalence = log_or_minus_inf(prevalence)
    proba, low, high = np.empty((3, len(matrix.classes), count_cases(cells, subjects)))
    typicality, agreement, mc_error = np.empty((3, proba.shape[1]))

    def assess(cases: Array, alike: Cells, batch: Array | slice, predictive: AnyPredictive) -> None:
        rows = batch if subjects is None else cases[batch]
        found = predictive.assess(alike.take(batch), log_prevalence, counts)
        proba[:, rows], typicality[rows] = found.proba, found.typicality
        mc_error[rows] = found.mc_error
        if found.replicates is not None and interval is not None:
            spread = _steady_spread(found.proba, found.replicates, matrix.values, interval)
            low[:, rows], high[:, rows], agreement[rows] = spread

    with np.errstate(all="ignore"):
        for cases, alike, posterior in alike_cases(model, cells, subjects):
            for_each_batch(partial(assess, cases, alike), posterior.predictive, alike)
    check_finite(proba.T)

    columns = list(decision_columns(proba.T, matrix).items())
    if not model.is_point_estimate and interval is not None:
        for k, label in enumerate(matrix.classes):
            columns += [(f"p_{label}_low", low[k]), (f"p_{label}_high", high[k])]
        columns.append(("agreement", agreement))
    if not model.is_point_estimate:
        columns.append(("mc_error", mc_error))
    columns.append(("typicality", typicality))
    if len(dict(columns)) < len(columns):
        raise ValueError("One class is named like another with '_low' or '_high' added. Rename it.")
    return pd.DataFrame(dict(columns))


def _steady_spread(
    proba: Array, replicate: Callable[[Array | slice, int], Array], cost_values: Array, mass: float
) -> tuple[Array, Array, Array]:
    """Intervals and agreement. A row whose ends are noisy under the first replicates gets as many as it needs."""
    first = replicate(slice(None), REPLICATES[0])
    agreement = _agreement(proba, first, cost_values)
    low, high, needed = _central_interval(proba, first, mass)
    for fewer, size in pairwise(REPLICATES):
        rows = np.flatnonzero((needed > fewer) & ((needed <= size) | (size == REPLICATES[-1])))
        for block in blocks(len(rows), len(proba) * size):
            at = rows[block]
            low[:, at], high[:, at], needed[at] = _central_interval(proba[:, at], replicate(at, size), mass)
    return low, high, agreement


def _agreement(proba: Array, replicates: Array, cost_values: Array) -> Array:
    """The share of replicates under which the chosen action is best.

    The replicates' mean should be `proba`, which is known far better. Regressing on that error removes most of
    the share's Monte Carlo noise (a control variate).
    """
    chosen, _ = best_action(proba.T, cost_values)
    regret = cost_values - cost_values.min(axis=1, keepdims=True)
    regret = regret.T / (regret.max() or 1)
    expected, rows = np.tensordot(regret.astype(replicates.dtype), replicates, axes=1), np.arange(len(chosen))
    is_best = expected[chosen, rows] <= expected.min(axis=0)
    share = np.count_nonzero(is_best, axis=-1) / is_best.shape[-1]

    rows = np.flatnonzero((share > 0) & (share < 1))
    known = regret @ proba[:, rows]
    own, at = chosen[rows], np.arange(len(rows))
    rival = np.where(np.arange(len(known))[:, None] == own, np.inf, known).argmin(axis=0)
    margins = expected[rival, rows] - expected[own, rows]
    mean = margins.mean(axis=-1)
    margins -= mean[:, None]
    slope = np.einsum("rn,rn->r", margins, is_best[rows]) / (np.einsum("rn,rn->r", margins, margins) + 1e-30)
    share[rows] -= slope * (mean - (known[rival, at] - known[own, at]))
    return np.clip(share, 0, 1)


def _central_interval(proba: Array, replicates: Array, mass: float) -> tuple[Array, Array, Array]:
    """Quantiles of the replicates, and how many of those each row needs for its ends to be steady.

    The ends are widened to hold the mean, where a skewed posterior leaves that outside.
    """
    replicates.sort(axis=-1)
    size, tail = replicates.shape[-1], (1 - mass) / 2
    outside = max(round((size + 1) * tail) - 1, 0)
    # An end's rank is binomial, so the values two standard deviations either way lie four standard errors apart.
    reach = round(2 * np.sqrt(size * tail * (1 - tail)))
    outer, inner = max(outside - reach, 0), min(outside + reach, size - 1)
    gaps = replicates[..., [inner, -1 - outer]] - replicates[..., [outer, -1 - inner]]
    needed = size * EVENNESS * np.mean((gaps / 4 / END_NOISE) ** 2, axis=2).max(axis=0)
    return np.fmin(replicates[..., outside], proba), np.fmax(replicates[..., -1 - outside], proba), needed
