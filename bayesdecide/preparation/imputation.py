"""Draws of the missing cells, which widen a posterior as they should."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesdecide.arrays import Array, bartlett, outer
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments
from bayesdecide.preparation.holes import Holes, standardise, with_filled_rows
from bayesdecide.preparation.space import WIDE_FEATURES
from bayesdecide.preparation.summary import Summary
from bayesdecide.truncation import truncated_draws

N_IMPUTATIONS = 8
# Draws are kept so many steps apart that this share of their likeness is left, within a bound on the time.
LIKENESS, MOST_THINNING = 0.05, 6
# So many draws are dropped first, for the chain to forget its start.
BURN_IN_DRAWS = 5
MOST_COPIES = 50
# Rows without correlation, per feature, where all the correlations look like chance.
MOST_DOUBT = 1.0


def imputations(summary: Summary) -> list[Dataset]:
    """Several completions of the rows with holes, drawn from a weakly regularised Gaussian posterior.

    The random numbers are fixed and dealt in an order that the data alone decide, so the result does not
    depend on units, on labels, or on the order of rows and columns.
    """
    if not np.isnan(summary.holed.values).any():
        return [summary.holed]
    summary = replace(summary, holed=spell_out_weights(summary.holed))
    centre, scale = summary.observed_spread()
    scale = np.where(scale > 0, scale, 1)
    complete, _, filled = standardise(summary, centre, scale)
    skew, size = (complete.counts @ complete.means**n + summary.holed.frequencies @ filled**n for n in (3, 4))
    scale, columns = np.where(skew < 0, -scale, scale), np.argsort(size.round(8), kind="stable")
    complete, rows, filled = standardise(summary, centre, scale)
    complete, filled = complete.select(columns), filled[:, columns]
    classes = np.lexsort(((summary.observed_moments()[1] - centre) / scale)[:, columns[:20]].round(8).T)
    complete = Moments(complete.counts[classes], complete.means[classes], tuple(complete.factors[k] for k in classes))
    rows = replace(rows.select(columns), codes=np.argsort(classes)[rows.codes])
    order = np.lexsort([*np.nan_to_num(rows.stated, nan=1e9)[:, :50].round(8).T, rows.codes])

    draw = _independent_draws if len(centre) > WIDE_FEATURES else _gibbs_draws
    back = np.ix_(np.argsort(order), np.argsort(columns))
    draws = draw(complete, rows.take(order), filled[order], np.random.default_rng(0))
    return [summary.holed.with_values(centre + scale * values[back]) for values in draws]


def spell_out_weights(rows: Dataset) -> Dataset:
    """A row of weight 3 stands for three rows, whose holes may differ."""
    copies = np.minimum(np.ceil(rows.frequencies), MOST_COPIES).astype(int)
    return replace(rows, weights=rows.frequencies / copies).take(np.repeat(np.arange(len(rows)), copies))


def _gibbs_draws(complete: Moments, rows: Dataset, filled: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Data augmentation: draw parameters given the filled table, then the holes given the parameters."""
    counts, p = complete.counts + rows.counts, filled.shape[1]
    n = counts.sum()
    borrowed = min(1, 5 * p / n)
    least_ridge = 0.05 + p * p / (2 * n + 2 * p) * min(1, p / n)
    # Where no row informs a parameter, its chain could wander without end.
    reach = np.abs(filled).max(axis=0) + np.abs(complete.means[complete.counts > 0]).max(axis=0, initial=0) + 6
    thinning, all_holes = _thinning(rows, counts), Holes(rows)
    for step in range(1 - thinning * BURN_IN_DRAWS, thinning * N_IMPUTATIONS + 1):
        means, scatters = with_filled_rows(complete, rows, filled)
        within = scatters.sum(axis=0)
        ridge = least_ridge + _doubt_of_correlations(within, n)
        scales = scatters + borrowed * (within - scatters) + ridge * np.diag(within.diagonal() / n + 1e-6)
        # The extra rows give the precision its usual size even where features outnumber rows.
        dof = counts - 1 + borrowed * (n - counts - len(counts) + 1) + ridge
        extra = np.maximum(p + 3 - dof, 0) * 2 + 1
        roots = np.linalg.cholesky(np.linalg.inv(scales * (1 + extra / np.maximum(dof, 1))[:, None, None]))
        roots = roots @ bartlett(np.maximum(dof, 1) + extra, p, rng)
        noise = np.linalg.solve(roots.mT, rng.standard_normal((*means.shape, 1)))[..., 0]
        # A trace of pull to the centre anchors a feature that some class never shows.
        means = (means * counts[:, None] + noise * np.sqrt(counts[:, None] + 0.01)) / (counts[:, None] + 0.01)
        for at, holes, mean, covariance in all_holes.conditionals(means, roots @ roots.mT):
            cells = at[:, None], holes
            if rows.limits is None or rows.sides is None:
                drawn = mean + np.einsum("rij,rj->ri", np.linalg.cholesky(covariance), rng.standard_normal(mean.shape))
            else:
                drawn = _redrawn_within_limits(
                    filled[cells], mean, covariance, rows.limits[cells], rows.sides[cells], rng
                )
            filled[cells] = np.clip(drawn, -reach[holes], reach[holes])
        if step > 0 and step % thinning == 0:
            yield filled.copy()


def _thinning(rows: Dataset, counts: Array) -> int:
    """One step keeps about the share of its likeness that the holes have of the information."""
    if rows.sides is not None:  # Cells past limits are redrawn one by one, which is slower.
        return MOST_THINNING
    holes = np.isnan(rows.values)
    by_class = rows.class_weights @ holes / counts[:, None]
    missing = np.clip(max(by_class.max(), holes.shape[1] / counts.sum()), 1e-3, 0.99)
    return min(int(np.ceil(np.log(LIKENESS) / np.log(missing))), MOST_THINNING)


def _doubt_of_correlations(within: Array, n: float) -> float:
    """Rows without correlation, for as much of the correlations as is sampling error (Ledoit and Wolf's share).

    Cells that were drawn along chance correlations would make those look real.
    """
    p, variances = len(within), within.diagonal() + 1e-6
    squares = (within**2 / outer(variances))[~np.eye(p, dtype=bool)]
    share = min(((1 - squares) ** 2).sum() / (n * squares.sum() + 1e-300), 1)
    return MOST_DOUBT * p * share


def _redrawn_within_limits(
    current: Array, mean: Array, covariance: Array, limits: Array, sides: Array, rng: np.random.Generator
) -> Array:
    """Each cell in turn, given the row's others."""
    precision, offsets = np.linalg.inv(covariance), current - mean
    for j in range(mean.shape[1]):
        centre = offsets[:, j] - np.einsum("ri,ri->r", precision[:, j], offsets) / precision[:, j, j]
        offsets[:, j] = truncated_draws(centre, precision[:, j, j] ** -0.5, limits[:, j] - mean[:, j], sides[:, j], rng)
    return mean + offsets


def _independent_draws(complete: Moments, rows: Dataset, filled: Array, rng: np.random.Generator) -> Iterator[Array]:
    """For wide tables: each hole from its own feature's class mean and pooled variance."""
    unknown, sides, seen = np.isnan(rows.values), rows.all_sides(), rows
    for step in range(0 if rows.sides is None else -MOST_THINNING, N_IMPUTATIONS):
        counts, means, squares = Summary(complete, seen, 0).observed_moments()
        variance = (squares.sum(axis=0) + 1) / (np.maximum(counts - 1, 0).sum(axis=0) + 1)
        means = np.where(counts > 0, means, 0)
        spread = np.sqrt(variance * (1 + 1 / np.maximum(counts, 1)))[rows.codes]
        drawn = filled.copy()
        centres, limits = means[rows.codes][unknown], rows.stated[unknown]
        drawn[unknown] = truncated_draws(centres, spread[unknown], limits, sides[unknown], rng)
        seen = rows.with_values(np.where(sides == 0, rows.values, drawn))  # Without them the means are biased.
        if step >= 0:
            yield drawn
