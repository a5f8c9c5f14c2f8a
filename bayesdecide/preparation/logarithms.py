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
EM_STEPS = 40


def best_logarithm(column: Dataset, skews: tuple[int, ...] = (1, -1), trusts_zero: bool = False) -> PowerTransform:
    """The shifted logarithm, or else the identity, under which one column's classes look most normal.

    `column` has no holes, but may have limits. `skews` are the sides on which the long tail may lie.
    With `trusts_zero`, the plain logarithm of amounts is chosen unless the values speak against it.
    """
    stated, sides, weights = column.stated, column.all_sides(), column.frequencies
    spread = np.sqrt(np.cov(stated[:, 0], aweights=weights, ddof=0)) or 1.0
    ends = {1: stated.min(), -1: stated.max()}
    grid = [(ends[skew], origin * spread, 1 - skew) for skew in skews for origin in ORIGINS]
    amounts = skews[0] * stated
    has_zero_origin = trusts_zero and amounts.min() >= 0 and amounts.any()
    if has_zero_origin:
        grid.append((ends[skews[0]], amounts[amounts > 0].min(), 1 - skews[0]))
    candidates = PowerTransform(*np.transpose([(ends[1], spread, 1), *grid]))
    stated = np.repeat(stated, len(candidates.power), axis=1)
    bent = candidates.apply(stated)
    members = (column.codes == np.unique(column.codes)[:, None]).astype(float)
    shares = members * weights / (members @ weights)[:, None]

    expected, unseen = bent, np.zeros(bent.shape)
    for _ in range(1 if column.sides is None else EM_STEPS):
        means = members.T @ (shares @ expected)
        sd = np.sqrt(weights @ ((expected - means) ** 2 + unseen) / weights.sum()) + 1e-12 * spread
        scores = (means - bent) / sd
        pull, kept = tail_moments(sides * scores)
        expected, unseen = np.where(sides == 0, bent, means + sides * sd * pull), np.where(sides == 0, 0, kept * sd**2)
    densities = candidates.log_slope(stated) - np.log(sd) - scores**2 / 2
    fits = weights @ np.where(sides == 0, densities, log_ndtr(sides * scores))
    fits[0] += NEEDED_GAIN
    if has_zero_origin:
        fits[-1] += ZERO_ORIGIN_GAIN
    return candidates.select(fits.argmax(keepdims=True))


def limit_logarithms(rows: Dataset) -> tuple[Array, PowerTransform]:
    """The skewed columns among those with limits, and their logarithms."""
    found = {}
    for j in np.flatnonzero(rows.all_sides().any(axis=0)).tolist():
        column = rows.select(np.array([j]))
        logarithm = best_logarithm(column.take(~np.isnan(column.stated[:, 0])))
        if not logarithm.is_identity:
            found[j] = logarithm.centre[0], logarithm.scale[0], logarithm.power[0]
    return np.array(list(found), dtype=int), PowerTransform(*np.reshape(list(found.values()), (-1, 3)).T)
