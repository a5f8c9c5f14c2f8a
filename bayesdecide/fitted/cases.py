"""New cases: single rows, or the means of a subject's rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bayesdecide.arrays import Array, equal_groups
from bayesdecide.data.cells import Cells
from bayesdecide.fitted.model import Model
from bayesdecide.inference import Posterior


def alike_cases(model: Model, cells: Cells, subjects: Array | None) -> Iterator[tuple[Array, Cells, Posterior]]:
    """Cases that rest on equally many rows: their positions, their cells, and the posterior that suits them."""
    if subjects is None:
        yield np.arange(len(cells)), cells, model.posterior
        return
    means, known = cells.means_of(subjects, np.ones(len(cells)))
    sizes = np.maximum(known.sum(axis=1) // np.maximum(np.count_nonzero(known, axis=1), 1), 1).astype(int)
    sizes = np.minimum(sizes, model.posterior.most_rows_credited)
    for cases in equal_groups(sizes):
        yield cases, means.take(cases), model.posterior.for_subjects(int(sizes[cases[0]]))


def count_cases(cells: Cells, subjects: Array | None) -> int:
    return len(cells) if subjects is None else int(subjects.max(initial=-1)) + 1
