"""The posterior of the class means given the covariance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.moments import Moments


@dataclass(frozen=True)
class MeanPosterior:
    """Locations (class, dimension), and their covariance (class, class) in multiples of the rows' covariance.

    The prior is worth `weight` rows at a centre. A centre that is not given has a flat prior, so the
    means shrink towards each other, and leaving out a row moves the centre too.
    """

    locations: Array
    covariance: Array
    centre_variance: Array

    @classmethod
    def of(cls, moments: Moments, weight: float, centres: Array | None) -> MeanPosterior:
        totals = moments.counts[:, None] * moments.means
        precision = np.diag(moments.counts + weight)
        if centres is None:
            precision -= weight / moments.n_classes
        else:
            totals = totals + weight * centres
        covariance = np.linalg.inv(precision)
        return cls(
            covariance @ totals,
            covariance,
            np.maximum(covariance.diagonal() - 1 / (moments.counts + weight), 0),
        )

    @property
    def variance(self) -> Array:
        return self.covariance.diagonal()
