"""Rows with cells that are known only to lie past a limit.

Each such cell is given a likely value, so that the row is scored as a complete one. A correction then swaps the
density of those values, given the row's other cells, for the probability of lying past the limits.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from bayesdecide.arrays import Array, blocks, diagonal, outer
from bayesdecide.predictive.student import GAUSSIAN_DOF, deviance, log_constant
from bayesdecide.truncation import truncated


class Students(NamedTuple):
    """One Student-t per class: locations (class, p), precisions (class, p, p) and degrees of freedom (class,).

    A dimension that is integrated out has zeros in the precisions, and does not count in `n_features`.
    """

    locations: Array
    precisions: Array
    dof: Array
    n_features: int


class _Conditional(NamedTuple):
    """Some rows' limited cells given their other cells, each array led by (class, row)."""

    cells: tuple[Array, Array]
    log_mass: Array
    likely: Array
    known_distance: Array
    centre: Array
    precision: Array
    dof: Array


def likely_values(students: Students, stated: Array, sides: Array) -> Array:
    """The rows with each limit replaced by the cell's mean past it, in the class that suits the row best."""
    values = stated.copy()
    for found in _conditionals(students, stated, sides):
        best = (found.known_distance - 2 * found.log_mass).argmin(axis=0)
        values[found.cells] = found.likely[best, np.arange(len(best))]
    return values


def corrections(students: Students, stated: Array, sides: Array, values: Array) -> Array:
    """What to add to the log density (class, row) at `values`."""
    added = np.zeros((len(students.locations), len(values)))
    for found in _conditionals(students, stated, sides):
        offsets, size = values[found.cells] - found.centre, found.centre.shape[-1]
        distances = np.einsum("kri,krij,krj->kr", offsets, found.precision, offsets)
        log_det = np.linalg.slogdet(found.precision).logabsdet
        log_density = log_constant(found.dof, size) + (log_det - deviance(distances, found.dof, size)) / 2
        added[:, found.cells[0][:, 0]] = found.log_mass - log_density
    return added


def _conditionals(students: Students, stated: Array, sides: Array) -> Iterator[_Conditional]:
    """For rows with equally many limits and holes. Exact for one limit; several share a Gaussian copula."""
    n_limits, n_classes = np.count_nonzero(sides, axis=1), len(students.locations)
    for size in np.unique(n_limits[n_limits > 0]).tolist():
        alike = np.flatnonzero(n_limits == size)
        for block in blocks(len(alike), n_classes * (size**2 + stated.shape[1])):
            rows = alike[block]
            columns = sides[rows].nonzero()[1].reshape(len(rows), size)
            cells, holes = (rows[:, None], columns), np.isnan(stated[rows])
            unknown = np.hstack([columns, holes.nonzero()[1].reshape(len(rows), -1)])
            offsets = np.where(holes, 0, stated[rows] - students.locations[:, None])
            pulls = offsets @ students.precisions
            own_pulls = np.take_along_axis(pulls, unknown[None], axis=-1)
            precision = students.precisions[:, unknown[:, :, None], unknown[:, None, :]]
            covariance = np.linalg.inv(precision)
            excess = np.einsum("krij,krj->kri", covariance, own_pulls)  # Of the limit over the cell's centre.
            known_distance = np.maximum((pulls * offsets).sum(axis=-1) - (own_pulls * excess).sum(axis=-1), 0)
            if holes.any():
                covariance, excess = covariance[..., :size, :size], excess[..., :size]
                precision = np.linalg.inv(covariance)
            dof = students.dof[:, None] + students.n_features - unknown.shape[1]
            widening = (students.dof[:, None] + known_distance) / dof
            spread = np.sqrt(diagonal(covariance))
            sd = spread * np.sqrt(widening)[..., None]
            scores = _normal_scores(excess / sd, dof[..., None]).reshape(-1, size)
            correlation = (covariance / outer(spread)).reshape(-1, size, size)
            past = truncated(np.zeros(scores.shape), correlation, scores, np.tile(sides[cells], (n_classes, 1)))
            # Measured from the centre where the limit leaves that in, since under heavy tails it may lie far out.
            start = np.where(sides[cells] * excess < 0, -excess, -sd * scores.reshape(sd.shape))
            likely = stated[cells] + start + sd * past.mean.reshape(sd.shape)
            yield _Conditional(
                cells,
                past.log_mass.reshape(n_classes, -1),
                likely,
                known_distance,
                stated[cells] - excess,
                precision / widening[..., None, None],
                dof,
            )


def _normal_scores(scores: Array, dof: Array) -> Array:
    """The standard normal values that cut off the same tails as these Student-t ones."""
    if dof.min() >= GAUSSIAN_DOF / 2:
        return scores
    normal = -np.sign(scores) * ndtri(stdtr(dof, -np.abs(scores)))
    return np.where(np.isfinite(normal), normal, scores)
