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
    offsets = (filled - means[rows.codes]) * np.sqrt(rows.frequencies)[:, None]
    for k, factor in enumerate(complete.factors):
        stacked = np.concatenate([factor, offsets[rows.codes == k]])
        scatters[k] += stacked.T @ stacked
    return means, scatters


class Holes:
    """Where some rows' holes are, worked out once for the many steps that fill them."""

    def __init__(self, rows: Dataset) -> None:
        self.rows, self.missing = rows, np.isnan(rows.values)
        self.by_class = [np.flatnonzero(rows.codes == k) for k in range(rows.n_classes)]
        n_holes, self.batches = self.missing.sum(axis=1), []
        for size in np.unique(n_holes[n_holes > 0]):
            alike = np.flatnonzero(n_holes == size)
            for at in (alike[block] for block in blocks(len(alike), size**2)):
                self.batches.append((at, self.missing[at].nonzero()[1].reshape(len(at), size), rows.codes[at, None]))

    def conditionals(self, means: Array, precisions: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield rows with equally many holes: positions, hole columns, and the holes' mean and covariance."""
        pulls = np.where(self.missing, 0, self.rows.values - means[self.rows.codes])
        for members, precision in zip(self.by_class, precisions, strict=False):
            pulls[members] = pulls[members] @ precision
        for at, holes, codes in self.batches:
            cells = precisions[codes[:, :, None], holes[:, :, None], holes[:, None, :]]
            covariance = 1 / cells if holes.shape[1] == 1 else np.linalg.inv(cells)
            shift = np.einsum("rij,rj->ri", covariance, pulls[at[:, None], holes])
            yield at, holes, means[codes, holes] - shift, covariance
