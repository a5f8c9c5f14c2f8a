"""Take the effect of covariates, such as age or batch, out of the features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.cells import Cells, patterns
from bayesdecide.data.dataset import Dataset
from bayesdecide.messages import TooLittleDataError, listed
from bayesdecide.preparation.units import Units

# A combination of covariates with less than this share of its spread within classes has none there.
NO_SPREAD = 1e-6


@dataclass(frozen=True)
class Adjustment:
    """Each feature's regression on the covariates within classes, so that a gap between classes is no slope.

    Attributes
    ----------
    centre : (covariate,)
        Adjusted features are as they would be here. A missing covariate is taken to lie here too.
    slopes : (covariate, feature)
    """

    centre: Array
    slopes: Array

    @classmethod
    def learn(cls, rows: Dataset, n_features: int, names: list[Any]) -> Adjustment:
        """The covariates are the columns after the features. A limit counts as its value here."""
        stated = rows.stated
        usable = rows.with_values(stated).take(~np.isnan(stated[:, n_features:]).any(axis=1))
        if not len(usable):
            raise TooLittleDataError(f"No row has a value for every covariate ({listed(names)}). Leave one out.")
        covariates = usable.select(slice(n_features, None))
        moments = covariates.moments()
        scale = np.linalg.norm(moments.total_factor(), axis=0)
        scale[scale == 0] = 1
        within, total = (
            np.linalg.matrix_rank(each / scale, NO_SPREAD)
            for each in (np.concatenate(moments.factors), moments.total_factor())
        )
        if within < total:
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
        return cls(moments.grand_mean, slopes)

    def apply[Table: Cells](self, cells: Table) -> Table:
        """The adjusted features, without the covariates."""
        n_features = self.slopes.shape[1]
        shifts = np.nan_to_num(cells.stated[:, n_features:] - self.centre) @ self.slopes
        return cells.select(slice(n_features)).mapped(lambda stated: stated - shifts)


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
