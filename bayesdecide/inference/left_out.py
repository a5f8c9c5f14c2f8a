"""Exact leave-one-out updates of means and scatter, shared by the Bayesian paths."""

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.predictive.student import combined_dof, log_constant
from bayesdecide.preparation.space import Space

# A row whose removal leaves less than this share of a determinant loses digits in a downdate.
UNSTABLE_BELOW = 1e-5


def removed_weights(rows: Dataset) -> Array:
    """A row of weight 3 stands for three rows, of which one leaves."""
    return np.minimum(rows.frequencies, 1)


class Departures:
    """What changes when each row leaves its class. Cells that are not `observed` are put at 0.

    Attributes
    ----------
    standard, rows : Dataset
        The rows standardised, and in the coordinates of the space. They differ where it is wide.
    mean_shifts : (row,)
        The class's mean moves away from each row by this share of their distance.
    residuals : (row, dimension)
        The class's scatter loses each one's outer product.
    dof_losses : (row,)
    """

    def __init__(self, space: Space, rows: Dataset, observed: Array | None = None) -> None:
        values = space.standardise_observed(rows.values, observed)
        self.space, self.removed = space, removed_weights(rows)
        self.standard, self.rows = (
            Dataset(each, rows.codes, rows.n_classes, rows.weights) for each in (values, space.rotate(values))
        )
        moments, counts = space.moments, space.moments.counts[rows.codes]
        self.is_last = counts - self.removed < 1e-9
        self.mean_shifts = self.removed / np.where(self.is_last, np.inf, counts - self.removed)
        self.residuals = np.sqrt(self.mean_shifts * counts)[:, None] * (self.rows.values - moments.means[rows.codes])
        if space.is_wide:
            self.residuals[:, -1] = 0  # The scatter has nothing outside the span of the rows.
        self.dof_losses = np.minimum(self.removed, np.maximum(counts - 1, 0))

    def count_prior_mean(self, locations: Array, variance: Array) -> None:
        """Switch to a scatter that includes the gap between each class's mean and its prior mean."""
        codes = self.rows.codes
        factors = self.removed / (1 - self.removed * variance[codes])
        self.residuals = np.sqrt(factors)[:, None] * (self.rows.values - locations[codes])
        self.dof_losses = self.removed


def downdated_student(
    forms: tuple[Array, Array, Array],
    log_det: Array,
    dof: Array,
    dof_losses: Array,
    mean_variance: Array,
    tail_dof: Array,
    p: int,
) -> tuple[Array, Array]:
    """The deviance and log peak of each row's Student-t, once the scatter has lost a residual.

    `forms` are the offset with itself, offset with residual and residual with itself, under the inverse
    scatter; `log_det` is the scatter's. Rows lie along the last axis, and all else broadcasts.
    """
    offset, cross, residual = forms
    kept = np.maximum(1 - residual, 1e-100)
    losses, which = np.unique(dof_losses, return_inverse=True)  # Few values, and gamma functions are slow.
    scale_dof = np.maximum(dof - losses, 1e-9)
    full_dof = combined_dof(scale_dof, tail_dof)
    constant = (log_constant(full_dof, p) + p / 2 * np.log(scale_dof))[..., which]
    log_peaks = constant - (log_det + np.log(kept) + p * np.log1p(mean_variance)) / 2
    deviances = (offset + cross**2 / kept) / (1 + mean_variance) * (scale_dof / full_dof)[..., which]
    np.log1p(deviances, out=deviances)
    deviances *= (full_dof + p)[..., which]
    return deviances, log_peaks
