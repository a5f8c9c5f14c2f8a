"""Exact leave-one-out updates of means and scatter, shared by the Bayesian paths."""

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments
from bayesdecide.inference.means import MeanPosterior
from bayesdecide.predictive.student import combined_dof, log_constant

# A row whose removal leaves less than this share of a determinant loses digits in a downdate.
UNSTABLE_BELOW = 1e-5


def removed_weights(rows: Dataset) -> Array:
    """A row of weight 3 stands for three rows, of which one leaves."""
    return np.minimum(rows.frequencies, 1)


class Departures:
    """What changes when each row, given in the coordinates of `moments`, leaves its class.

    Attributes
    ----------
    residuals : (row, dimension)
        The class's scatter loses each one's outer product.
    dof_losses : (row,)
    """

    def __init__(self, moments: Moments, rows: Dataset) -> None:
        self.rows, self.removed = rows, removed_weights(rows)
        counts = moments.counts[rows.codes]
        self.is_last = counts - self.removed < 1e-9
        factors = self.removed * counts / np.where(self.is_last, np.inf, counts - self.removed)
        self.residuals = np.sqrt(factors)[:, None] * (rows.values - moments.means[rows.codes])
        self.dof_losses = np.minimum(self.removed, np.maximum(counts - 1, 0))

    def count_prior_mean(self, means: MeanPosterior) -> None:
        """Switch to a scatter that includes the gap between each class's mean and its prior mean."""
        codes = self.rows.codes
        factors = self.removed / (1 - self.removed * means.variance[codes])
        self.residuals = np.sqrt(factors)[:, None] * (self.rows.values - means.locations[codes])
        self.dof_losses = self.removed

    def offsets(self, means: MeanPosterior, k: int) -> tuple[Array, Array]:
        """Each row's offset from the location of class `k` without it, and that mean's variance."""
        codes, values = self.rows.codes, self.rows.values
        link = means.covariance[k, codes]
        pull = self.removed * link / np.maximum(1 - self.removed * means.variance[codes], 1e-12)
        offsets = values - means.locations[codes]
        offsets *= pull[:, None]
        offsets += values
        offsets -= means.locations[k]
        return offsets, means.variance[k] + pull * link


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
