"""Point estimates from rows with holes or limits, by expectation and maximisation."""

import numpy as np

from bayesdecide.arrays import Array, diagonal
from bayesdecide.data.moments import Moments, rowless
from bayesdecide.messages import TooLittleDataError, estimator_named
from bayesdecide.preparation.holes import Holes, standardise, with_filled_rows
from bayesdecide.preparation.summary import Summary
from bayesdecide.truncation import truncated

# Steps go on until nothing moves by this much.
SETTLED, MOST_STEPS = 1e-11, 2000
# After the last step, the least variance may still move by this share of itself.
UNSETTLED = 1e-4
# Standardised moments that move by this much have no maximum to reach.
RUNAWAY = 1e8
# A standardised variance below this is on its way to 0. It is looked for once in so many steps.
COLLAPSED, STEPS_BETWEEN_LOOKS = 1e-7, 20


def expected_moments(summary: Summary, shared: bool) -> Moments:
    """The moments expected of the full table at the maximum-likelihood estimate."""
    if not len(summary.holed):
        return summary.complete
    centre, scale = summary.observed_spread()
    complete, rows, filled = standardise(summary, centre, scale)
    counts, all_holes = summary.counts, Holes(rows)
    means, scatters = with_filled_rows(complete, rows, filled)
    for step in range(1, MOST_STEPS + 1):
        covariances = scatters / counts[:, None, None]
        if shared:
            covariances[:] = scatters.sum(axis=0) / counts.sum()
        unseen = _fill_with_expectations(all_holes, filled, means, covariances)
        old_means, old_scatters = means, scatters
        means, scatters = with_filled_rows(complete, rows, filled)
        scatters += unseen
        movement = max(np.abs(means - old_means).max(), np.abs(scatters - old_scatters).max() / counts.sum())
        if movement > RUNAWAY:
            raise _no_maximum()
        if movement < SETTLED or step % STEPS_BETWEEN_LOOKS == 0:
            least = _least_variance(summary, covariances, shared)
            if least < COLLAPSED or (step == MOST_STEPS and movement > UNSETTLED * min(least, 1)):
                raise _no_maximum()
        if movement < SETTLED:
            break
    seen = complete.merged(rows.with_values(filled).moments())
    factors = tuple(rowless(np.vstack(pair)) * scale for pair in zip(seen.factors, _roots(unseen), strict=True))
    return Moments(counts, centre + scale * seen.means, factors)


def _least_variance(summary: Summary, covariances: Array, shared: bool) -> float:
    """The least variance along any direction, but for those in which the rows themselves show that there is none.

    Any m rows of a class lie exactly on some plane through m columns. So where few rows hold all of some columns,
    the likelihood grows without end as the covariance collapses onto that plane.
    """
    holed, least = summary.holed, np.inf
    for k, covariance in enumerate(covariances[:1] if shared else covariances):
        variances, directions = np.linalg.eigh(covariance)
        flat = directions[:, variances < COLLAPSED]
        involved = (flat**2).sum(axis=1) > COLLAPSED
        witnesses = summary.complete.counts + holed.take(~np.isnan(holed.values[:, involved]).any(axis=1)).counts
        spare = np.maximum(witnesses - 1, 0)
        is_real = (spare.sum() if shared else spare[k]) >= np.count_nonzero(involved)
        least = min(least, variances[flat.shape[1] if is_real else 0 :].min(initial=np.inf))
    return least


def _no_maximum() -> TooLittleDataError:
    return TooLittleDataError(
        "Too few cells are observed together to estimate a covariance: the likelihood has no maximum. Leave out "
        f"the columns with the most holes, or use {estimator_named('conjugate')}."
    )


def _fill_with_expectations(all_holes: Holes, filled: Array, means: Array, covariances: Array) -> Array:
    """Returns the scatter that each class's holes are expected to add."""
    rows, p, unseen = all_holes.rows, filled.shape[1], np.zeros(covariances.size)
    # The nudge keeps a degenerate class invertible; the plug-in fit then names the column at fault.
    nudge = (1e-12 * diagonal(covariances) + 1e-26)[:, :, None] * np.eye(p)
    for at, holes, mean, covariance in all_holes.conditionals(means, np.linalg.inv(covariances + nudge)):
        if rows.limits is not None and rows.sides is not None:
            _, mean, covariance = truncated(
                mean, covariance, rows.limits[at[:, None], holes], rows.sides[at[:, None], holes]
            )
        filled[at[:, None], holes] = mean
        cells = (rows.codes[at, None, None] * p + holes[:, :, None]) * p + holes[:, None, :]
        unseen += np.bincount(cells.ravel(), (covariance * rows.frequencies[at, None, None]).ravel(), unseen.size)
    return unseen.reshape(covariances.shape)


def _roots(scatters: Array) -> Array:
    """Square roots of singular matrices, exactly 0 in the columns that are."""
    values, vectors = np.linalg.eigh(scatters)
    return np.sqrt(np.maximum(values, 0))[:, :, None] * vectors.mT * (diagonal(scatters) > 0)[:, None, :]
