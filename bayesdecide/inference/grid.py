"""The kinds of model that the Bayesian fits average over, and what each weighs before the data.

The numbers were chosen on public tables, and checked by leaving whole tables out. See docs/models.md.
"""

from collections import defaultdict
from dataclasses import replace
from enum import StrEnum
from itertools import product
from typing import NamedTuple

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.inference.priors import Prior, Setting


class Family(StrEnum):
    WEAK = "weak"
    FEW = "few"
    NONE = "none"
    STRONG = "strong"


class Candidate(NamedTuple):
    """A setting in terms that hold for any size of table.

    Attributes
    ----------
    cautious : bool
        Whether it reads the features after the transform, on the cautious scale.
    borrowed : float
        The weight of other classes' rows in a class's covariance: 1 is LDA, and 0 is QDA.
    ridge : float
        Rows without correlation, per feature.
    gap : float
        The expected squared Mahalanobis distance between two classes: in all, or on each useful feature.
    useful : float
        The expected number of useful features among many; infinite where all are.
    """

    kind: Family
    cautious: bool
    borrowed: float
    ridge: float
    gap: float
    useful: float = np.inf
    tail_dof: float = np.inf


HEAVY_TAIL_DOF = 5.0
# So wide a gap leaves the class means all but unshrunk.
FREE_GAP = 1000.0
CANDIDATES = [
    # Many features help a little. Under a ridge of 15 they are in effect independent.
    Candidate(Family.WEAK, cautious=True, borrowed=1, ridge=0.3, gap=1.2),
    Candidate(Family.WEAK, cautious=True, borrowed=1, ridge=2, gap=0.4),
    Candidate(Family.WEAK, cautious=True, borrowed=1, ridge=2, gap=1.2),
    Candidate(Family.WEAK, cautious=True, borrowed=1, ridge=15, gap=1.2),
    Candidate(Family.WEAK, cautious=True, borrowed=1, ridge=15, gap=4),
    Candidate(Family.WEAK, cautious=True, borrowed=0.25, ridge=2, gap=0.4),
    # No feature helps.
    Candidate(Family.NONE, cautious=True, borrowed=1, ridge=2, gap=0.01),
    # A few features carry all of the gap.
    Candidate(Family.FEW, cautious=True, borrowed=1, ridge=0.003, gap=4, useful=1),
    Candidate(Family.FEW, cautious=False, borrowed=1, ridge=0.03, gap=1.5, useful=4),
    Candidate(Family.FEW, cautious=False, borrowed=1, ridge=1, gap=1.5, useful=4),
    Candidate(Family.FEW, cautious=True, borrowed=0, ridge=1, gap=1.5, useful=4, tail_dof=HEAVY_TAIL_DOF),
    # The classes lie far apart: LDA and QDA with a ridge. A full product, as each part is the best on some table.
    *(
        Candidate(Family.STRONG, cautious, borrowed, ridge, FREE_GAP, tail_dof=tail_dof)
        for cautious, borrowed, ridge, tail_dof in product(
            (False, True), (1, 0), (0.003, 0.3, 2), (np.inf, HEAVY_TAIL_DOF)
        )
    ),
]

# Gaps and prior weights are stated for a table of this many features.
TYPICAL_FEATURES = 10
# The prior weight of one such candidate, beside a weak one's 1. Most real signals are weak.
FEW_WEIGHT, STRONG_WEIGHT = 0.1, 0.1
# Noise in unshrunk means adds up over features, so more of them shift the weight from strong to few.
FEW_BY_FEATURES, STRONG_BY_FEATURES = 0.5, -2.0
# A small ridge fits chance correlations, so it has more to prove.
STRONG_BY_RIDGE = 0.3
# Many classes are seldom all close together.
WEAK_BY_CLASSES, FEW_BY_CLASSES = -3.0, -1.0
# The more features, the likelier that one of them looks useful by chance.
NONE_WEIGHT, NONE_BY_FEATURES = 0.08, 1.2


def prior_settings(
    counts: Array, n_features: int, prior: Prior, covariance: str, heavy_tails: bool, has_transform: bool
) -> list[Setting]:
    """The candidates for one table, with their prior weights. Those that the options make equal are merged."""
    weights, kinds = defaultdict[Setting, float](float), dict[Setting, str]()
    for candidate in CANDIDATES:
        if np.isfinite(candidate.useful) and (prior.mean is not None or prior.mean_weight is not None):
            continue
        setting = Setting(
            weight=0.0,
            transformed=candidate.cautious and has_transform,
            pooling=_pooling(candidate, counts, prior, covariance),
            ridge=float(candidate.ridge * n_features if prior.eta is None else 2 * prior.eta),
            mean_weight=float(prior.mean_weight or _mean_weight(candidate, n_features)),
            tail_dof=candidate.tail_dof if heavy_tails else np.inf,
            # Where the strengths are given, no score needs guarding against a leak.
            cautious=candidate.cautious and prior.sd is None and None in (prior.eta, prior.mean_weight),
            useful_share=1 / (1 + n_features / candidate.useful),
        )
        weights[setting] += _prior_weight(candidate, n_features, len(counts))
        kinds.setdefault(setting, str(candidate.kind))
    return [replace(setting, weight=weight, kind=kinds[setting]) for setting, weight in weights.items()]


def _pooling(candidate: Candidate, counts: Array, prior: Prior, covariance: str) -> float:
    if covariance != "partial":
        return np.inf if covariance == "shared" else 0.0
    if prior.pooling is not None:
        return float(prior.pooling)
    others = float(counts.sum() - counts.mean())
    return np.inf if candidate.borrowed == 1 else others * candidate.borrowed / (1 - candidate.borrowed)


def _mean_weight(candidate: Candidate, n_features: int) -> float:
    """A gap over all features grows as the root of their number, which keeps the noise in the log odds level."""
    if np.isfinite(candidate.useful):
        return 2 / candidate.gap
    return 2 * n_features / (candidate.gap * np.sqrt(n_features / TYPICAL_FEATURES))


def _prior_weight(candidate: Candidate, n_features: int, n_classes: int) -> float:
    width = n_features / TYPICAL_FEATURES
    match candidate.kind:
        case Family.WEAK:
            return (n_classes / 2) ** WEAK_BY_CLASSES
        case Family.FEW:
            return FEW_WEIGHT * width**FEW_BY_FEATURES * (n_classes / 2) ** FEW_BY_CLASSES
        case Family.NONE:
            return NONE_WEIGHT * width**NONE_BY_FEATURES
        case Family.STRONG:
            return STRONG_WEIGHT * width**STRONG_BY_FEATURES * candidate.ridge**STRONG_BY_RIDGE
