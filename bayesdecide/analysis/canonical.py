"""Fisher's canonical variates: the directions that separate the classes most."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.cells import patterns
from bayesdecide.data.moments import Moments, compact
from bayesdecide.preparation.space import standard_scale


@dataclass(frozen=True)
class Canonical:
    """Canonical analysis of class moments.

    Attributes
    ----------
    eigenvalues : (variate,)
        Between-class over within-class sum of squares, largest first.
    scalings : (feature, variate)
        Scores are ``(X - centre) @ scalings``, with a pooled within-class variance of 1.
    """

    eigenvalues: Array
    scalings: Array
    centre: Array

    @classmethod
    def of(cls, all_moments: Moments, free: Array) -> Canonical:
        """Of the `free` features. A singular within-class scatter gains one row's worth of each one's variance."""
        moments = all_moments.select(free)
        scale = standard_scale(moments)
        standard = moments.rescaled(moments.grand_mean, scale)
        _, lengths, basis = np.linalg.svd(compact(np.concatenate(standard.factors)), full_matrices=False)
        is_singular = len(lengths) < len(scale) or lengths[-1] <= 1e-9 * lengths[0]
        gains = (lengths**2 + is_singular) ** -0.5 - is_singular

        def whiten(rows: Array) -> Array:
            return (rows @ basis.T * gains) @ basis + is_singular * rows

        _, spreads, directions = np.linalg.svd(whiten(standard.between_factor()), full_matrices=False)
        size = min(moments.n_classes - 1, moments.n_features)
        scalings = whiten(directions[:size]).T * np.sqrt(max(moments.counts.sum() - moments.n_classes, 1))
        scalings *= np.where(standard.means[0] @ scalings > 0, -1, 1)  # The first class scores low.
        all_scalings = np.zeros((all_moments.n_features, size))
        all_scalings[free] = scalings / scale[:, None]
        return cls(spreads[:size] ** 2, all_scalings, all_moments.grand_mean)

    def scores(self, values: Array, moments: Moments) -> Array:
        """A row with holes gets the scores that its observed cells predict."""
        offsets = values - self.centre
        scores = offsets @ self.scalings
        for rows, observed in patterns(values):
            if not observed.all():
                total = moments.total_factor()
                scale = np.linalg.norm(total[:, observed], axis=0)
                slopes = np.linalg.lstsq(total[:, observed] / scale, total @ self.scalings)[0]
                scores[rows] = offsets[np.ix_(rows, observed)] / scale @ slopes
        return scores
