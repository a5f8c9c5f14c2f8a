"""Take the effect of covariates, such as age or batch, out of the features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesdecide.arrays import Array, blocks
from bayesdecide.data.cells import Cells, patterns
from bayesdecide.data.dataset import Dataset
from bayesdecide.messages import TooLittleDataError, listed
from bayesdecide.preparation.summary import Summary
from bayesdecide.preparation.units import Units

# A combination of covariates with less than this share of its spread within classes has none there.
NO_SPREAD = 1e-6


@dataclass(frozen=True)
class Adjustment:
    """Each feature's regression on the covariates within classes, so that a gap between classes is no slope.

    Attributes
    ----------
    centre, spread : (covariate,) and (covariate, covariate)
        Their mean, at which adjusted features stand, and their covariance.
    slopes : (covariate, feature)
    levels, precisions : (feature,)
        The mean of each adjusted feature, and one over its variance within classes.
    """

    centre: Array
    spread: Array
    slopes: Array
    levels: Array
    precisions: Array

    @classmethod
    def learn(cls, rows: Dataset, n_features: int, names: list[Any]) -> Adjustment:
        """The covariates are the columns after the features. A limit counts as its value here."""
        stated = rows.stated
        usable = rows.with_values(stated).take(~np.isnan(stated[:, n_features:]).any(axis=1))
        if not len(usable):
            raise TooLittleDataError(f"No row has a value for every covariate ({listed(names)}). Leave one out.")
        covariates = usable.select(slice(n_features, None))
        moments = covariates.moments()
        total = moments.total_factor()
        scale = np.linalg.norm(total, axis=0)
        scale[scale == 0] = 1
        within, overall = (
            np.linalg.matrix_rank(each / scale, NO_SPREAD) for each in (np.concatenate(moments.factors), total)
        )
        if within < overall:
            raise TooLittleDataError(
                f"The covariates ({listed(names)}) tell the classes apart on their own, so their effect cannot be told "
                "from that of the class. Some level or range must hold more than one class: add rows, or merge levels."
            )
        slopes = np.zeros((len(scale), n_features))
        for features, known in patterns(usable.values[:, :n_features].T):
            both = np.concatenate(
                usable.take(known).select(np.r_[features, n_features : stated.shape[1]]).moments().factors
            )
            if len(both):
                found = np.linalg.lstsq(both[:, len(features) :] / scale, both[:, : len(features)], NO_SPREAD)[0]
                slopes[:, features] = found / scale[:, None]
        adjusted = usable.values[:, :n_features] - (covariates.values - moments.grand_mean) @ slopes
        counts, means, squares = Summary.of(usable.with_values(adjusted)).observed_moments()
        levels = (counts * means).sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
        dof = np.maximum(np.maximum(counts - 1, 0).sum(axis=0) - within, 1)
        variances = squares.sum(axis=0) / dof + NO_SPREAD * ((scale[:, None] * slopes) ** 2).sum(axis=0)
        precisions = np.divide(1, variances, out=np.zeros(n_features), where=variances > 0)
        return cls(moments.grand_mean, total.T @ total / moments.counts.sum(), slopes, levels, precisions)

    def apply[Table: Cells](self, cells: Table) -> Table:
        """The adjusted features, without the covariates."""
        features = cells.select(slice(len(self.levels)))
        offsets = cells.stated[:, len(self.levels) :] - self.centre
        unknown, offsets = np.isnan(offsets), np.nan_to_num(offsets)
        rows = np.flatnonzero(unknown.any(axis=1))
        for block in blocks(len(rows), self.slopes.size):
            at = rows[block]
            offsets[at] += self._guess(features.stated[at] - self.levels - offsets[at] @ self.slopes, unknown[at])
        return features.mapped(lambda stated: stated - offsets @ self.slopes)

    def _guess(self, residuals: Array, unknown: Array) -> Array:
        """The mean of the missing covariates given the features.

        What they could explain is then no evidence of class. For two classes and independent features, that
        gives the log odds with the covariates integrated out.
        """
        weighted = np.where(np.isnan(residuals), 0, self.precisions)[:, None] * self.slopes
        spread = np.where(unknown[:, :, None] & unknown[:, None], self.spread, 0)
        system = np.eye(len(self.centre)) + spread @ weighted @ self.slopes.T
        return np.linalg.solve(system, spread @ weighted @ np.nan_to_num(residuals)[..., None])[..., 0]


def allowing_for_slopes(units: Units, covariates: Dataset) -> Units:
    """Adjusted training rows that are no more certain than their estimated slopes allow.

    The slopes fit these rows better than new ones, so the rows are spread out. Where covariates differ between
    classes, an error in a slope also moves the class means, so each row counts for less.
    """
    moments = covariates.with_values(covariates.stated).complete().moments()
    scale = np.linalg.norm(moments.total_factor(), axis=0) + 1e-300
    _, lengths, axes = np.linalg.svd(np.concatenate(moments.factors) / scale, full_matrices=False)
    lengths, axes = lengths[lengths > NO_SPREAD], axes[lengths > NO_SPREAD]
    confounding = ((moments.between_factor() / scale @ axes.T / lengths) ** 2).sum() / (moments.n_classes - 1)
    adjusted, counts = units.means, units.means.counts
    worth = min(max(1 / (1 + confounding), 2 / counts.max()), 1)
    dof = max(counts.sum() - len(counts), len(lengths) + 1)
    spreading = np.sqrt((dof + len(lengths)) / (dof - len(lengths)))
    codes = np.unique(adjusted.codes, return_inverse=True)[1]
    means = adjusted.means_of(codes, adjusted.frequencies)[0].stated[codes]
    shifts = np.nan_to_num((spreading - 1) * (adjusted.stated - means))
    adjusted = replace(adjusted.mapped(lambda stated: stated + shifts), weights=worth * adjusted.frequencies)
    members = units.members and units.members.mapped(lambda stated: stated + shifts[units.unit_of])
    return replace(units, means=adjusted, members=members)
