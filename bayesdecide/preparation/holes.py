"""Steps that EM and imputation share. Holes are assumed missing at random; a limit is a hole with one known side."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesdecide.arrays import Array, blocks, outer
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments
from bayesdecide.preparation.summary import Summary


def standardise(summary: Summary, centre: Array, scale: Array) -> tuple[Moments, Dataset, Array]:
    """Complete moments, holed rows, and those rows filled with class means, all standardised."""
    counts, means, _ = summary.observed_moments()
    rows = summary.holed.mapped(lambda values: (values - centre) / scale)
    if rows.sides is not None:  # A negative scale turns a limit round.
        rows = replace(rows, sides=rows.sides * np.sign(scale).astype(np.int8))
    start = np.where(counts > 0, (means - centre) / scale, 0)
    filled = np.where(np.isnan(rows.values), start[rows.codes], rows.values)
    if rows.sides is not None:
        filled = np.where(rows.sides * (filled - rows.stated) < 0, rows.stated, filled)
    return summary.complete.rescaled(centre, scale), rows, filled


def with_filled_rows(complete: Moments, rows: Dataset, filled: Array) -> tuple[Array, Array]:
    members = rows.class_weights
    counts = np.maximum(complete.counts + members.sum(axis=1), 1e-300)
    means = (complete.counts[:, None] * complete.means + members @ filled) / counts[:, None]
    scatters = complete.counts[:, None, None] * outer(complete.means - means)
    for k, weights in enumerate(members):
        offsets = filled[weights > 0] - means[k]
        scatters[k] += complete.scatter(k) + offsets.T * weights[weights > 0] @ offsets
    return means, scatters


def conditionals(rows: Dataset, means: Array, precisions: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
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
