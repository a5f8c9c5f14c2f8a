"""Point estimates from rows with holes or limits, by expectation and maximisation."""

import numpy as np

from bayesdecide.arrays import Array, diagonal
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments, rowless
from bayesdecide.messages import TooLittleDataError, estimator_named, warn
from bayesdecide.preparation.holes import conditionals, standardise, with_filled_rows
from bayesdecide.preparation.summary import Summary
from bayesdecide.truncation import truncated

# Steps go on until nothing moves by the first amount. After the last, only the second is worth a warning.
SETTLED, UNSETTLED, MOST_STEPS = 1e-11, 1e-5, 2000
# Standardised moments that move by this much have no maximum to reach.
RUNAWAY = 1e8


def expected_moments(summary: Summary, shared: bool) -> Moments:
    """The moments expected of the full table at the maximum-likelihood estimate."""
    if not len(summary.holed):
        return summary.complete
    centre, scale = summary.observed_spread()
    complete, rows, filled = standardise(summary, centre, scale)
    counts = summary.counts
    means, scatters = with_filled_rows(complete, rows, filled)
    for _ in range(MOST_STEPS):
        covariances = scatters / counts[:, None, None]
        if shared:
            covariances[:] = scatters.sum(axis=0) / counts.sum()
        unseen = _fill_with_expectations(rows, filled, means, covariances)
        old_means, old_scatters = means, scatters
        means, scatters = with_filled_rows(complete, rows, filled)
        scatters += unseen
        movement = max(np.abs(means - old_means).max(), np.abs(scatters - old_scatters).max() / counts.sum())
        if movement < SETTLED:
            break
        if movement > RUNAWAY:
            raise TooLittleDataError(
                "Too few cells are observed together to estimate a covariance. Leave out the columns with the "
                f"most holes, or use {estimator_named('conjugate')}."
            )
    if movement > UNSETTLED:
        warn("The estimates with missing cells are still moving after many steps: too few cells are observed.")
    seen = complete.merged(rows.with_values(filled).moments())
    factors = tuple(rowless(np.vstack(pair)) * scale for pair in zip(seen.factors, _roots(unseen), strict=True))
    return Moments(counts, centre + scale * seen.means, factors)


def _fill_with_expectations(rows: Dataset, filled: Array, means: Array, covariances: Array) -> Array:
    """Returns the scatter that each class's holes are expected to add."""
    p, unseen = filled.shape[1], np.zeros(covariances.size)
    # The nudge keeps a degenerate class invertible; the plug-in fit then names the column at fault.
    nudge = (1e-12 * diagonal(covariances) + 1e-26)[:, :, None] * np.eye(p)
    for at, holes, mean, covariance in conditionals(rows, means, np.linalg.inv(covariances + nudge)):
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
