"""Weigh the settings by exact leave-one-out, then keep the heaviest.

Averaging over settings decides better than choosing one. Each is weighted by its prior, by how well the conjugate
model predicts the class of each left-out row, and a little by two things that guard that score: how well it
predicts the row's features, and how well its prior on the gaps fits the class means.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesdecide.arrays import Array, log_softmax, softmax
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.left_out import Departures, downdated_student
from bayesdecide.inference.means import Means, gap_evidence, means_under
from bayesdecide.inference.priors import Prior, Setting, borrowed_share, class_dofs, indicator_floors, places_by
from bayesdecide.preparation.space import Indicators, Space
from bayesdecide.preparation.transform import PowerTransform, transformed_rows
from bayesdecide.threads import in_threads

# The inverse-Wishart prior has these degrees of freedom beyond its ridge, so that its mean is the target.
PRIOR_DOF = 2

# A setting's weight falls as its left-out log loss to this power per row: it is ratios of losses that count.
CLASS_SCORE_POWER = 0.2
# Added to that loss, summed over the rows, so that a few rows cannot push the weights to one end.
DOUBT = 6.0
# Two guards trust the normal model far more than it deserves, so only the root of a shortfall in each counts. The
# left-out likelihood per feature keeps the fitted covariances and tails faithful where the classes are easy to tell
# apart. The evidence for the gaps exposes a good left-out score that many features gave by chance, so its
# power is their share of features plus rows. Its least power keeps the means faithful where rows are many.
FEATURE_SCORE_POWER, LEAST_GAP_POWER = 0.6, 0.3
# One mislabelled row may cost a setting no more than this log probability.
WORST_LOG_PROBA = -14.0

# Weights are whole numbers of these parts, so that replicates and draws can be dealt out exactly.
WEIGHT_PARTS = 240
# Past this many cells of work for each setting, threads pay.
CELLS_FOR_THREADS = 50_000


def weighed(
    settings: Sequence[Setting],
    sample: Dataset,
    transform: PowerTransform | None,
    indicators: Indicators | None,
    prior: Prior,
) -> list[Setting]:
    """The settings with posterior weights in place of their prior ones. `sample` has no holes."""
    scores = np.log([setting.weight for setting in settings])

    def score(places: list[int]) -> Array:
        alike = [settings[place] for place in places]
        rows = transformed_rows(sample, transform if alike[0].transformed else None)
        space = Space.of(rows.moments(), None, prior.sd, indicators, alike[0].cautious)
        found = _left_out_scores(left_out_densities(space, rows, alike, prior), rows, space.n_features)
        return found + _gap_scores(space, settings)[places] if prior.mean is None else found

    if len(settings) > 1:
        views = places_by(settings, lambda setting: setting.view)
        is_large = sample.values.size * sample.n_classes > CELLS_FOR_THREADS
        for places, found in zip(views, in_threads(score, views) if is_large else map(score, views), strict=True):
            scores[places] += found
    return [replace(each, weight=weight) for each, weight in zip(settings, softmax(scores, 0).tolist(), strict=True)]


def heaviest(settings: Sequence[Setting], most: int, parts: int) -> list[Setting]:
    """At most `most` settings, with weights in whole `parts`. A dropped one's weight stays within its kind."""
    weights = np.array([setting.weight for setting in settings]).round(9)  # Rounding error must not break a tie.
    kinds, claims = places_by(settings, lambda setting: setting.kind), weights.copy()
    for places in kinds:
        claims[places[weights[places].argmax()]] = weights[places].sum()
    chosen = np.argsort(-claims, kind="stable")[:most]
    kept = np.zeros(len(settings))
    for places in kinds:
        own = np.intersect1d(places, chosen)
        if weights[own].any():
            kept[own] = weights[own] * weights[places].sum() / weights[own].sum()
    shares = _whole_shares(kept, parts)
    return [replace(each, weight=share / parts) for each, share in zip(settings, shares, strict=True) if share]


def spread_over(settings: Sequence[Setting], n_imputations: int) -> Sequence[Setting]:
    """The same strengths, with the heavy ones split so that each imputation gets about the same weight."""
    if n_imputations == 1 or any(setting.imputation for setting in settings):
        return settings
    loads, split = np.zeros(n_imputations), []
    for setting in sorted(settings, key=lambda setting: -setting.weight):
        copies = np.ones(max(1, round(setting.weight * n_imputations)))
        for share in _whole_shares(copies, round(setting.weight * WEIGHT_PARTS)):
            lightest = int(loads.argmin())
            loads[lightest] += share
            split.append(replace(setting, weight=share / WEIGHT_PARTS, imputation=lightest))
    return split


def left_out_densities(space: Space, rows: Dataset, settings: Sequence[Setting], prior: Prior) -> Array:
    """Each row's log density without it, as (class, setting, row)."""
    departures = Departures(space, rows)
    densities = np.empty((rows.n_classes, len(settings), len(rows)))
    means, which = list[Means](), np.empty(len(settings), dtype=int)
    for places in places_by(settings, _gap_prior):
        which[places] = len(means)
        means.append(means_under(settings[places[0]], prior, space))
    for places in places_by(settings, lambda setting: setting.pooling):
        used, own = np.unique(which[places], return_inverse=True)
        alike = [settings[place] for place in places]
        densities[:, places] = _at_one_pooling(departures, alike, [means[i] for i in used], own)
    return densities


def _at_one_pooling(departures: Departures, settings: Sequence[Setting], means: Sequence[Means], which: Array) -> Array:
    """`which` gives each setting's place in `means`. One eigenbasis serves every ridge."""
    space, codes, each = departures.space, departures.rows.codes, np.arange(len(settings))
    ridges, tail_dofs = np.transpose([(setting.ridge, setting.tail_dof) for setting in settings])
    borrowed, p = borrowed_share(settings[0].pooling, space.moments), space.n_features
    spectra, bases = np.linalg.eigh(_class_scatters(space, borrowed))
    densities = np.empty((space.moments.n_classes, len(settings), len(codes)))
    for k, dof in enumerate(class_dofs(space.moments, borrowed)):
        basis, inverse = bases[k % len(bases)], 1 / (np.maximum(spectra[k % len(bases)], 0) + ridges[:, None])
        log_det = (p - len(basis)) * np.log(ridges) - np.log(inverse).sum(axis=1)
        share = np.where(codes == k, 1, borrowed)
        residuals = basis.T @ departures.residuals.T * np.sqrt(share)
        offsets, variances = zip(*(mean.left_out(departures, k) for mean in means), strict=True)
        turned = basis.T @ np.array(offsets).mT
        deviances, log_peaks = downdated_student(
            ((inverse @ turned**2)[which, each], (inverse @ (turned * residuals))[which, each], inverse @ residuals**2),
            log_det[:, None],
            (dof + ridges + PRIOR_DOF)[:, None],
            share * departures.dof_losses,
            np.array(variances)[which],
            tail_dofs[:, None],
            p,
        )
        densities[k] = log_peaks - deviances / 2
    return densities


def _class_scatters(space: Space, borrowed: float) -> Array:
    """Each class's scatter with what it borrows, or just one where they share everything."""
    moments = space.moments
    if borrowed == 1:
        return moments.within()[None]
    own = np.array([moments.scatter(k) for k in range(moments.n_classes)])
    floors = indicator_floors(space, borrowed)[:, None] * np.eye(moments.n_features)
    return (1 - borrowed) * own + borrowed * own.sum(axis=0) + floors


def _left_out_scores(densities: Array, rows: Dataset, n_features: int) -> Array:
    """What the rows add to each setting's log weight. Densities compare only within one view."""
    # Classes count equally, whatever their share of the sample, scaled to the effective number of rows.
    weights = rows.frequencies / rows.counts[rows.codes]
    weights *= weights.sum() / (weights**2 / rows.frequencies).sum()
    n, own = weights.sum(), (rows.codes, slice(None), np.arange(len(rows)))
    losses = -weights @ np.maximum(log_softmax(densities, axis=0)[own], WORST_LOG_PROBA)
    fits = weights @ densities[own] / n_features
    return -CLASS_SCORE_POWER * n * np.log(DOUBT + losses) - FEATURE_SCORE_POWER * _root_shortfall(fits)


def _root_shortfall(scores: Array) -> Array:
    return np.sqrt((scores.max() - scores).round(8))  # A root would magnify rounding error.


def _gap_scores(space: Space, settings: Sequence[Setting]) -> Array:
    """What the evidence for its prior on the gaps adds to each setting's log weight."""
    n, p, evidence = space.source.counts.sum(), space.n_features, np.empty(len(settings))
    for places in places_by(settings, _gap_prior):
        evidence[places] = gap_evidence(space, *_gap_prior(settings[places[0]]))
    return -max(p / (p + n), LEAST_GAP_POWER) * _root_shortfall(evidence / _overlap(space))


def _overlap(space: Space) -> float:
    """How many times over correlated features count the same evidence."""
    within, dof = space.moments.within(), max(space.moments.counts.sum() - space.moments.n_classes, 1)
    return max(space.n_features * ((within**2).sum() / (within.trace() ** 2 or 1) - 1 / dof), 1)


def _gap_prior(setting: Setting) -> tuple[float, float]:
    return setting.mean_weight, setting.useful_share


def _whole_shares(weights: Array, total: int) -> list[int]:
    """Whole numbers in proportion to the weights that add up to `total`, by largest remainder."""
    shares, remainders = np.divmod((total * weights / weights.sum()).round(6), 1)
    shares[np.argsort(-remainders, kind="stable")[: total - int(shares.sum())]] += 1
    return shares.astype(int).tolist()
