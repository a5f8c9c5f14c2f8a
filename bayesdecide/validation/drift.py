"""Which features lie differently in a new cohort than in training, class by class."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from bayesdecide.arrays import Array
from bayesdecide.data.categories import ColumnKind
from bayesdecide.data.dataset import Dataset
from bayesdecide.fitted.model import Model
from bayesdecide.preparation.summary import Summary
from bayesdecide.scoring.intervals import holm

# A large cohort shows moves that are too small to matter: these many standard deviations, or this factor on one.
LEAST_SHIFT, LEAST_RATIO = 0.2, 1.25


def feature_drift(model: Model, rows: Dataset, level: float) -> pd.DataFrame:
    """Comparing within classes keeps another prevalence from looking like a move.

    `shift` is the mean change in training standard deviations, and `spread_ratio` the new one over the old.
    """
    old, (counts, means, squares) = model.moments, Summary.of(rows).observed_moments()
    old_counts, old_dof = old.counts[:, None], max(old.counts.sum() - old.n_classes, 1)
    new_dof = np.maximum(counts - 1, 0).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        old_variance, new_variance = old.squares().sum(axis=0) / old_dof, squares.sum(axis=0) / new_dof
        weights = counts * old_counts / (counts + old_counts)
        weights /= weights.sum(axis=0)
        shift = (weights * (means - old.means)).sum(axis=0)
        # Where a flag is all but constant in one sample, the other's variance is the safer one.
        variances = np.fmax(
            (old.squares() / np.maximum(old_counts - 1, 1) + squares / np.maximum(counts - 1, 1)) / 2,
            np.fmax(old_variance, new_variance) / 2,
        )
        error = np.sqrt(np.nansum(weights**2 * variances * (1 / old_counts + 1 / counts), axis=0))
        p_shift = 2 * stdtr(old_dof + new_dof, -np.abs(shift) / error)
        ratio = np.sqrt(new_variance / old_variance)
        is_measured = model.kinds == ColumnKind.MEASUREMENT
        p_ratio = np.where(is_measured, _spread_p_values(rows.values - means[rows.codes], ratio, old_dof, new_dof), 1)
        shift = shift / np.sqrt(old_variance)
    p_shift, p_ratio = np.split(holm(np.nan_to_num(np.concatenate([p_shift, p_ratio]), nan=1)), 2)
    has_shifted = (p_shift < 1 - level) & (np.abs(shift) > LEAST_SHIFT)
    has_spread = (p_ratio < 1 - level) & ((ratio > LEAST_RATIO) | (ratio < 1 / LEAST_RATIO))
    table = {
        "shift": shift,
        "spread_ratio": ratio,
        "missing": np.isnan(rows.values).mean(axis=0),
        "p_adjusted": np.minimum(p_shift, p_ratio),
        "moved": has_shifted | has_spread,
    }
    return pd.DataFrame(table, index=pd.Index(model.features, name="feature")).sort_values("p_adjusted", kind="stable")


def _spread_p_values(residuals: Array, ratio: Array, old_dof: float, new_dof: Array) -> Array:
    """A normal test of the log ratio that allows for long tails.

    A model keeps no kurtosis, and the wider sample may be so for one far value, so the cohort's is doubled.
    """
    n = np.count_nonzero(~np.isnan(residuals), axis=0)
    kurtosis = n * np.nansum(residuals**4, axis=0) / np.nansum(residuals**2, axis=0) ** 2
    error = np.sqrt((2 * np.fmax(kurtosis, 3) - 1) * (1 / old_dof + 1 / new_dof))
    return 2 * ndtr(-np.abs(2 * np.log(ratio)) / error)
