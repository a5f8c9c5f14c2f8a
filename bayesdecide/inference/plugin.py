"""Classical LDA and QDA: estimates of the means and covariances, taken as the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.inference import Populations
from bayesdecide.inference.left_out import UNSTABLE_BELOW, removed_weights
from bayesdecide.messages import TooLittleDataError, counted, quoted
from bayesdecide.moments import Moments, triangular
from bayesdecide.predictive.gaussian import Gaussians
from bayesdecide.preparation.rows import Rows

# A column that keeps less than this share of its length, given the earlier ones, depends on them.
SINGULAR_BELOW = 1e-9
# Where classes never vary along some direction, they get this share of its total spread.
GIVEAWAY_SPREAD = 1e-6
REMEDY = "ConjugateDiscriminant with its default prior (--method conjugate)"


class SingularClassError(TooLittleDataError):
    """One class's own covariance has no inverse."""


def check_enough_rows(counts: Array, p: int, n_distinct: float = np.inf) -> None:
    """Refuse more features than even a pooled covariance can have."""
    if min(counts.sum() - len(counts), n_distinct) < p:
        raise TooLittleDataError(
            f"{counted(counts.sum(), 'row')} in {len(counts)} classes cannot give a covariance of "
            f"{counted(p, 'feature')}: that takes {p + len(counts)} different rows. Use {REMEDY}."
        )


def scatter_roots(
    moments: Moments, shared: bool, classes: Sequence[Any], features: Sequence[Any]
) -> tuple[Array, int | None]:
    """Invertible triangular roots of the pooled scatter or of each class's, or an error that says why not.

    Also returns the position of a column that, alone or with earlier ones, gives the class away.
    """
    p = moments.n_features
    if not shared:
        spread = np.linalg.norm(moments.between_factor(), axis=0)
        return np.array([_class_root(moments, k, spread, classes[k], features) for k in range(len(classes))]), None
    check_enough_rows(moments.counts, p, sum(map(len, moments.factors)))
    root = triangular(np.concatenate(moments.factors))
    culprit = _first_dependent(root, np.linalg.norm(moments.between_factor(), axis=0))
    if culprit is not None:
        root = np.linalg.qr(np.vstack([root, GIVEAWAY_SPREAD * moments.between_factor()]), mode="r")
        if _first_dependent(root, np.zeros(p)) is not None:
            raise TooLittleDataError(f"The rows repeat too much to give a covariance of {p} features. Use {REMEDY}.")
    return root[None], culprit


def _class_root(moments: Moments, k: int, spread: Array, label: Any, features: Sequence[Any]) -> Array:
    count, p = moments.counts[k], moments.n_features
    can_share = moments.counts.sum() - moments.n_classes >= p
    remedy = f'Use covariance="shared", or {REMEDY}.' if can_share else f"Use {REMEDY}."
    if count <= p or len(moments.factors[k]) < p:
        raise SingularClassError(
            f"Class {quoted(label)} has {counted(count, 'row')}, but a covariance of its own for "
            f"{counted(p, 'feature')} takes {p + 1} different rows. {remedy}"
        )
    root = triangular(moments.factors[k])
    if (j := _first_dependent(root, spread)) is not None:
        raise SingularClassError(
            f"Within class {quoted(label)}, column {quoted(features[j])} is constant or a linear function "
            f"of other columns, so that class's covariance is singular. Leave the column out. Or: {remedy}"
        )
    return root


def _first_dependent(root: Array, between_spread: Array) -> int | None:
    lengths = np.sqrt((root * root).sum(axis=0))
    dependent = np.abs(root.diagonal()) <= SINGULAR_BELOW * lengths + 1e-12 * between_spread
    return int(dependent.argmax()) if dependent.any() else None


@dataclass(frozen=True, eq=False)
class PluginFit:
    """Class counts and means, with the result of `scatter_roots`."""

    counts: Array
    means: Array
    scatter_roots: Array
    unbiased: bool

    @cached_property
    def divisors(self) -> Array:
        dof = np.maximum(self.counts - self.unbiased, 0)
        return dof.sum(keepdims=True) if len(self.scatter_roots) == 1 else dof

    @cached_property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means, self.scatter_roots / np.sqrt(self.divisors)[:, None, None])

    def predictive(self, observed: Array | None = None) -> Gaussians:
        return self.gaussians if observed is None else self.gaussians.marginal(observed)

    def populations(self, n_draws: int) -> list[Populations]:
        return [Populations(self.means[None], self.gaussians.roots.mT[None], np.array([np.inf]))]

    def left_out(self, rows: Rows, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """Removing a row takes a rank-one term from one scatter (Sherman and Morrison)."""
        model, codes, at = self.predictive(observed), rows.codes, np.arange(len(rows))
        distances = model.distances(rows.values)
        own, removed = distances[codes, at], removed_weights(rows)
        remaining = self.counts[codes] - removed
        retreat = self.counts[codes] / np.maximum(remaining, 1e-9)  # The mean moves away from the row.
        divisor = self.divisors[codes % len(self.divisors)]
        shrinkage = np.maximum(divisor - removed, 1e-9) / divisor
        kept = 1 - removed * retreat * own / divisor  # The share of the determinant that remains.
        unreliable = (kept < UNSTABLE_BELOW) | (remaining < 1e-6)
        kept[unreliable] = 1

        log_dets = np.zeros_like(distances)
        if model.is_shared:
            cross = (distances + own - model.distances(self.means)[:, codes]) / 2
            distances = shrinkage * (distances + cross**2 * (removed * retreat / divisor / kept))
        else:
            log_dets += model.log_dets[:, None]
            log_dets[codes, at] += np.log(kept) - model.means.shape[1] * np.log(shrinkage)
        distances[codes, at] = shrinkage * retreat**2 * own / kept
        return log_prevalence[:, None] - (distances + log_dets) / 2, unreliable
