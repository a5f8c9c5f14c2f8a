"""Order columns by what each adds, for its price, to those before it."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from bayesdecide.arrays import Array
from bayesdecide.data.moments import Moments
from bayesdecide.preparation.space import standard_scale

# Correlations are trusted as far as the rows outnumber this many.
DOUBTING_ROWS = 20
# Even a free column takes a place in a panel: it counts as this share of the mean price.
PLACE_PRICE = 0.05


def forward_order(moments: Moments, owners: Array, stakes: Array, prices: Array, most: int) -> list[int]:
    """Up to `most` columns, each time the one that most lowers the errors of LDA between pairs of classes.

    `owners` is each feature's column, `stakes` weighs each class's errors, and `prices` are by column. Time and
    memory grow as rows times features, so thousands of features are no trouble.
    """
    standard = moments.rescaled(moments.grand_mean, standard_scale(moments))
    factor, n = np.concatenate(standard.factors), moments.counts.sum()
    factor = factor / np.sqrt(max(n - moments.n_classes, 1) + DOUBTING_ROWS)
    ridge = DOUBTING_ROWS / (n + DOUBTING_ROWS)
    first, second = np.triu_indices(moments.n_classes, 1)
    gaps, variances = standard.means[first] - standard.means[second], (factor**2).sum(axis=0) + ridge
    weights, distances = np.sqrt(stakes[first] * stakes[second]), np.zeros(len(first))
    chance = 1 / moments.counts[first] + 1 / moments.counts[second]  # What a useless feature seems to add.
    columns, members = np.unique(owners, return_inverse=True)
    dearness = prices[columns] + PLACE_PRICE * (prices[columns].mean() or 1)
    order, loadings = list[int](), np.empty((0, len(owners)))
    for _ in range(min(most, len(columns))):
        seen = gaps**2 / variances
        added = np.array([np.bincount(members, each) for each in seen**2 / (seen + chance[:, None])])
        gains = weights @ (ndtr(-np.sqrt(distances) / 2)[:, None] - ndtr(-np.sqrt(distances[:, None] + added) / 2))
        gains[order] = -np.inf
        order.append(int((gains / dearness).argmax()))
        distances += added[:, order[-1]]
        for j in np.flatnonzero(members == order[-1]):  # A step of Cholesky's factorisation takes the feature out.
            loading = (factor[:, j] @ factor - loadings[:, j] @ loadings) / np.sqrt(variances[j])
            gaps = gaps - np.outer(gaps[:, j] / np.sqrt(variances[j]), loading)
            variances, loadings = np.maximum(variances - loading**2, ridge), np.vstack([loadings, loading])
    return columns[order].tolist()


def class_stakes(costs: Array, prevalence: Array) -> Array:
    """Each class's prevalence times the mean cost of missing it."""
    among_classes = costs[:, : len(costs)]
    return prevalence * (among_classes - among_classes.min(axis=1, keepdims=True)).sum(axis=1) / (len(costs) - 1)
