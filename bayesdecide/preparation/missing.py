"""Training rows with holes, assumed missing at random: EM for point estimates, imputations for posteriors."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesdecide.arrays import Array, bartlett, blocks, diagonal, outer
from bayesdecide.messages import warn
from bayesdecide.moments import Moments, compact
from bayesdecide.preparation.rows import Rows, Summary
from bayesdecide.preparation.space import WIDE_FEATURES

EM_TOLERANCE, EM_ITERATIONS = 1e-11, 2000
N_IMPUTATIONS, BURN_IN, THINNING = 8, 30, 6
MOST_COPIES = 50


def expected_moments(summary: Summary, shared: bool) -> Moments:
    """The moments expected of the full table at the maximum-likelihood estimate."""
    if not len(summary.holed):
        return summary.complete
    centre, scale = summary.observed_spread()
    complete, rows, filled = _standardise(summary, centre, scale)
    counts, p = summary.counts, len(centre)
    means, scatters = _with_filled_rows(complete, rows, filled)
    for _ in range(EM_ITERATIONS):
        covariances = scatters / counts[:, None, None]
        if shared:
            covariances[:] = scatters.sum(axis=0) / counts.sum()
        # The nudge keeps a degenerate class invertible; the plug-in fit then names the column at fault.
        nudge = (1e-14 * diagonal(covariances) + 1e-26)[:, :, None] * np.eye(p)
        unseen = np.zeros(scatters.size)
        for at, holes, mean, covariance in _conditionals(rows, means, np.linalg.inv(covariances + nudge)):
            filled[at[:, None], holes] = mean
            cells = (rows.codes[at, None, None] * p + holes[:, :, None]) * p + holes[:, None, :]
            weighted = covariance * rows.frequencies[at, None, None]
            unseen += np.bincount(cells.ravel(), weighted.ravel(), scatters.size)
        previous = means, scatters
        means, scatters = _with_filled_rows(complete, rows, filled)
        scatters += unseen.reshape(scatters.shape)
        if max(np.abs(means - previous[0]).max(), np.abs(scatters - previous[1]).max() / counts.sum()) < EM_TOLERANCE:
            break
    else:
        warn("The estimates with missing cells are still moving after many steps: too few cells are observed.")
    values, vectors = np.linalg.eigh(unseen.reshape(scatters.shape))
    extras = (vectors * np.sqrt(np.maximum(values, 0))[:, None, :]).mT * (diagonal(unseen.reshape(scatters.shape)) > 0)[
        :, None
    ]
    seen = complete.merged(rows.with_values(filled).moments())
    factors = tuple(compact(np.vstack(pair)) * scale for pair in zip(seen.factors, extras, strict=True))
    return Moments(counts, centre + scale * seen.means, factors)


def imputations(summary: Summary) -> list[Rows]:
    """Several completions of the rows with holes, drawn from a weakly regularised Gaussian posterior.

    The random numbers are fixed and dealt in an order that the data alone decide, so the result does not
    depend on units, on labels, or on the order of rows and columns.
    """
    if not np.isnan(summary.holed.values).any():
        return [summary.holed]
    summary = replace(summary, holed=_spell_out_weights(summary.holed))
    centre, scale = summary.observed_spread()
    scale = np.where(scale > 0, scale, 1)
    complete, _, filled = _standardise(summary, centre, scale)
    skew, size = (complete.counts @ complete.means**n + summary.holed.frequencies @ filled**n for n in (3, 4))
    scale, columns = np.where(skew < 0, -scale, scale), np.argsort(size.round(8), kind="stable")
    complete, rows, filled = _standardise(summary, centre, scale)
    complete, filled = complete.select(columns), filled[:, columns]
    classes = np.lexsort(((summary.observed_moments()[1] - centre) / scale)[:, columns[:20]].round(8).T)
    complete = Moments(complete.counts[classes], complete.means[classes], tuple(complete.factors[k] for k in classes))
    rows = replace(rows, values=rows.values[:, columns], codes=np.argsort(classes)[rows.codes])
    order = np.lexsort([*np.nan_to_num(rows.values, nan=1e9)[:, :50].round(8).T, rows.codes])

    draw = _independent_draws if len(centre) > WIDE_FEATURES else _gibbs_draws
    back = np.ix_(np.argsort(order), np.argsort(columns))
    draws = draw(complete, rows.take(order), filled[order], np.random.default_rng(0))
    return [summary.holed.with_values(centre + scale * values[back]) for values in draws]


def _spell_out_weights(rows: Rows) -> Rows:
    """A row of weight 3 stands for three rows, whose holes may differ."""
    copies = np.minimum(np.ceil(rows.frequencies), MOST_COPIES).astype(int)
    return replace(rows, weights=rows.frequencies / copies).take(np.repeat(np.arange(len(rows)), copies))


def _standardise(summary: Summary, centre: Array, scale: Array) -> tuple[Moments, Rows, Array]:
    """Complete moments, holed rows, and those rows filled with class means, all standardised."""
    counts, means, _ = summary.observed_moments()
    rows = summary.holed.with_values((summary.holed.values - centre) / scale)
    start = np.where(counts > 0, (means - centre) / scale, 0)
    filled = np.where(np.isnan(rows.values), start[rows.codes], rows.values)
    return summary.complete.rescaled(centre, scale), rows, filled


def _with_filled_rows(complete: Moments, rows: Rows, filled: Array) -> tuple[Array, Array]:
    members = (rows.codes == np.arange(rows.n_classes)[:, None]) * rows.frequencies
    counts = np.maximum(complete.counts + members.sum(axis=1), 1e-300)
    means = (complete.counts[:, None] * complete.means + members @ filled) / counts[:, None]
    scatters = complete.counts[:, None, None] * outer(complete.means - means)
    for k, weights in enumerate(members):
        offsets = filled[weights > 0] - means[k]
        scatters[k] += complete.scatter(k) + offsets.T * weights[weights > 0] @ offsets
    return means, scatters


def _conditionals(rows: Rows, means: Array, precisions: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Yield rows with equally many holes: positions, hole columns, and the holes' mean and covariance."""
    missing = np.isnan(rows.values)
    offsets = np.where(missing, 0, rows.values - means[rows.codes])
    pulls = np.empty_like(offsets)
    for k, precision in enumerate(precisions):
        pulls[rows.codes == k] = offsets[rows.codes == k] @ precision
    n_holes = missing.sum(axis=1)
    for size in np.unique(n_holes[n_holes > 0]):
        alike = np.flatnonzero(n_holes == size)
        for block in blocks(len(alike), size**2):
            at = alike[block]
            holes, codes = missing[at].nonzero()[1].reshape(len(at), size), rows.codes[at, None]
            cells = precisions[codes[:, :, None], holes[:, :, None], holes[:, None, :]]
            covariance = 1 / cells if size == 1 else np.linalg.inv(cells)
            shift = np.einsum("rij,rj->ri", covariance, pulls[at[:, None], holes])
            yield at, holes, means[codes, holes] - shift, covariance


def _gibbs_draws(complete: Moments, rows: Rows, filled: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Data augmentation: draw parameters given the filled table, then the holes given the parameters."""
    counts, p = complete.counts + rows.counts, filled.shape[1]
    n = counts.sum()
    borrowed = min(1, 5 * p / n)
    ridge = 0.05 + p * p / (2 * n + 2 * p) * min(1, p / n)
    for step in range(1, BURN_IN + THINNING * N_IMPUTATIONS + 1):
        means, scatters = _with_filled_rows(complete, rows, filled)
        within = scatters.sum(axis=0)
        scales = scatters + borrowed * (within - scatters) + ridge * np.diag(within.diagonal() / n + 1e-6)
        # The extra rows give the precision its usual size even where features outnumber rows.
        dof = counts - 1 + borrowed * (n - counts - len(counts) + 1) + ridge
        extra = np.maximum(p + 3 - dof, 0) * 2 + 1
        roots = np.linalg.cholesky(np.linalg.inv(scales * (1 + extra / np.maximum(dof, 1))[:, None, None]))
        roots = roots @ bartlett(np.maximum(dof, 1) + extra, p, rng)
        noise = np.linalg.solve(roots.mT, rng.standard_normal((*means.shape, 1)))[..., 0]
        # A trace of pull to the centre anchors a feature that some class never shows.
        means = (means * counts[:, None] + noise * np.sqrt(counts[:, None] + 0.01)) / (counts[:, None] + 0.01)
        for at, holes, mean, covariance in _conditionals(rows, means, roots @ roots.mT):
            noise = np.einsum("rij,rj->ri", np.linalg.cholesky(covariance), rng.standard_normal(mean.shape))
            filled[at[:, None], holes] = mean + noise
        if step > BURN_IN and (step - BURN_IN) % THINNING == 0:
            yield filled.copy()


def _independent_draws(complete: Moments, rows: Rows, filled: Array, rng: np.random.Generator) -> Iterator[Array]:
    """For wide tables: each hole from its own feature's class mean and pooled variance."""
    counts, _, squares = Summary(complete, rows, 0).observed_moments()
    variance = (squares.sum(axis=0) + 1) / (np.maximum(counts - 1, 0).sum(axis=0) + 1)
    spread = np.isnan(rows.values) * np.sqrt(variance * (1 + 1 / np.maximum(counts, 1)))[rows.codes]
    for _ in range(N_IMPUTATIONS):
        yield filled + spread * rng.standard_normal(filled.shape)
