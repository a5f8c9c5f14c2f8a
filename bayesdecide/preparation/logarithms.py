"""Shifted logarithms of single columns. They tell a long tail from a typo, and carry a tail on past a limit."""

import numpy as np
from scipy.special import log_ndtr

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.preparation.transform import PowerTransform
from bayesdecide.truncation import tail_moments

# How far a logarithm's origin lies outside the values, in their standard deviations: from nearly straight to sharp.
ORIGINS = 4.0 / 2.0 ** np.arange(8)
# A logarithm must gain this much log likelihood over no transform, which chance alone seldom does.
NEEDED_GAIN = 1.0
# Amounts are so often log-normal that a few rows should not rule it out.
ZERO_ORIGIN_GAIN = 4.0
# Enough steps of EM to rank the candidates when most cells are past a limit.
EM_STEPS, SETTLED = 40, 1e-3


def best_logarithm(column: Dataset, skews: tuple[int, ...] = (1, -1), trusts_zero: bool = False) -> PowerTransform:
    """The shifted logarithm, or else the identity, under which one column's classes look most normal.

    `column` has no holes, but may have limits. `skews` are the sides on which the long tail may lie.
    With `trusts_zero`, the plain logarithm of amounts is chosen unless the values speak against it.
    """
    stated, weights = column.stated, column.frequencies
    spread = np.sqrt(np.cov(stated[:, 0], aweights=weights, ddof=0)) or 1.0
    ends = {1: stated.min(), -1: stated.max()}
    grid = [(ends[skew], origin * spread, 1 - skew) for skew in skews for origin in ORIGINS]
    amounts = skews[0] * stated
    has_zero_origin = trusts_zero and amounts.min() >= 0 and amounts.any()
    if has_zero_origin:
        grid.append((ends[skews[0]], amounts[amounts > 0].min(), 1 - skews[0]))
    candidates = PowerTransform(*np.transpose([(ends[1], spread, 1), *grid]))
    fits = _log_likelihoods(column, candidates, 1e-12 * float(spread))
    fits[0] += NEEDED_GAIN
    if has_zero_origin:
        fits[-1] += ZERO_ORIGIN_GAIN
    return candidates.select(fits.argmax(keepdims=True))


def _log_likelihoods(column: Dataset, candidates: PowerTransform, least_sd: float) -> Array:
    """Of normal classes with one spread, under each candidate."""
    sides, weights, codes = (
        column.all_sides()[:, 0],
        column.frequencies,
        np.unique(column.codes, return_inverse=True)[1],
    )
    is_known, n_candidates, classes = sides == 0, len(candidates.power), np.arange(codes.max() + 1)[:, None]
    known, members = column.stated[is_known].repeat(n_candidates, axis=1), (codes == classes) * weights
    bent, sizes = candidates.apply(known), members.sum(axis=1)[:, None]
    counts, totals = members[:, is_known].sum(axis=1)[:, None], members[:, is_known] @ bent
    centres = totals / np.maximum(counts, 1e-300)
    squares = weights[is_known] @ (bent - centres[codes[is_known]]) ** 2
    # The cells of a class that lie past one limit are all alike.
    alike, which = np.unique(np.column_stack([codes, sides, column.stated])[~is_known], axis=0, return_inverse=True)
    own, side, shares = alike[:, 0].astype(int), alike[:, [1]], np.bincount(which, weights[~is_known])
    expected = limits = candidates.apply(alike[:, [2]].repeat(n_candidates, axis=1))
    unseen = np.zeros(limits.shape)
    for _ in range(EM_STEPS):
        means = (totals + (own == classes) * shares @ expected) / sizes
        known_squares = squares + (counts * (centres - means) ** 2).sum(axis=0)
        sd = np.sqrt((known_squares + shares @ ((expected - means[own]) ** 2 + unseen)) / sizes.sum()) + least_sd
        scores = side * (means[own] - limits) / sd
        pull, kept = tail_moments(scores)
        before, expected, unseen = expected, means[own] + side * sd * pull, kept * sd**2
        if (np.abs(expected - before) <= SETTLED * sd).all():
            break
    densities = weights[is_known] @ candidates.log_slope(known) - counts.sum() * np.log(sd) - known_squares / sd**2 / 2
    return densities + shares @ log_ndtr(scores)


def limit_logarithms(rows: Dataset) -> tuple[Array, PowerTransform]:
    """The skewed columns among those with limits, and their logarithms."""
    found = {}
    for j in np.flatnonzero(rows.all_sides().any(axis=0)).tolist():
        column = rows.select(np.array([j]))
        logarithm = best_logarithm(column.take(~np.isnan(column.stated[:, 0])))
        if not logarithm.is_identity:
            found[j] = logarithm.centre[0], logarithm.scale[0], logarithm.power[0]
    return np.array(list(found), dtype=int), PowerTransform(*np.reshape(list(found.values()), (-1, 3)).T)
