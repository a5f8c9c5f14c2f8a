"""Whether the rows give a covariance without any prior, and if not, why."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.moments import Moments, triangular
from bayesdecide.messages import TooLittleDataError, counted, estimator_named, option, quoted
from bayesdecide.preparation.summary import Summary

# A column that keeps less than this share of its length, given the earlier ones, depends on them.
SINGULAR_BELOW = 1e-9
# Where classes never vary along some direction, they get this share of its total spread.
GIVEAWAY_SPREAD = 1e-6


class SingularClassError(TooLittleDataError):
    """One class's own covariance has no inverse."""


def check_enough_rows(counts: Array, p: int, n_distinct: float = np.inf) -> None:
    """Refuse more features than even a pooled covariance can have."""
    if min(counts.sum() - len(counts), n_distinct) < p:
        raise TooLittleDataError(
            f"{counted(counts.sum(), 'row')} in {len(counts)} classes cannot give a covariance of "
            f"{counted(p, 'feature')}: that takes {p + len(counts)} different rows. Use {_remedy()}."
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
            raise TooLittleDataError(f"The rows repeat too much to give a covariance of {p} features. Use {_remedy()}.")
    return root[None], culprit


def _class_root(moments: Moments, k: int, spread: Array, label: Any, features: Sequence[Any]) -> Array:
    count, p = moments.counts[k], moments.n_features
    can_share = moments.counts.sum() - moments.n_classes >= p
    remedy = f"Use {option('covariance', 'shared')}, or {_remedy()}." if can_share else f"Use {_remedy()}."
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


def check_enough_cells(summary: Summary, shared: bool, classes: list[Any], features: list[Any]) -> None:
    """EM needs each mean and each pair of features to be observed, and more rows than features."""
    counts, _, _ = summary.observed_moments()
    if not counts.all():
        k, j = np.argwhere(counts == 0)[0]
        raise TooLittleDataError(
            f"Class {quoted(classes[k])} has no value in column {quoted(features[j])}, only holes or limits. "
            f"Leave the column out, or use {_remedy()}."
        )
    check_enough_rows(summary.counts, len(features))
    holed, groups = (
        summary.holed,
        np.ones((1, len(classes)), dtype=bool) if shared else np.eye(len(classes), dtype=bool),
    )
    for members in groups:
        seen = np.where(np.isnan(holed.stated[members[holed.codes]]), 0.0, 1.0)
        if not summary.complete.counts[members].any() and not (together := seen.T @ seen).all():
            first, second = (quoted(features[j]) for j in np.argwhere(together == 0)[0])
            whose = "" if shared else f" of class {quoted(classes[members.argmax()])}"
            raise TooLittleDataError(
                f"No row{whose} has a value in both column {first} and column {second}, so nothing tells their "
                f"correlation. Leave one of them out, or use {_remedy()}."
            )


def _remedy() -> str:
    return f"{estimator_named('conjugate')} with its default prior"
