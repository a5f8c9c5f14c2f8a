"""Learn the prior strengths: score a grid of settings by exact leave-one-out, then keep a few.

Averaging over settings decides better than choosing one. Each is weighted by how well the conjugate model
predicts the class of each left-out row, a little by how well it predicts the row's features (which keeps the
fitted means and tails faithful where the classes are easy to tell apart), and by a weak hyperprior.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from bayesdecide.arrays import Array, log_sum_exp, softmax
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments
from bayesdecide.inference.left_out import Departures, downdated_student
from bayesdecide.inference.means import MeanPosterior
from bayesdecide.inference.priors import Prior, Setting, borrowed_share, class_dofs
from bayesdecide.preparation.space import Space
from bayesdecide.preparation.transform import PowerTransform, transformed_rows
from bayesdecide.threads import in_threads

BORROWED_SHARES = np.array([0.3, 0.06, 0.0])  # Between the two ends, after sharing everything.
RIDGES_PER_FEATURE = np.array([0.002, 0.02, 0.1, 0.4, 1.6, 6.4])
MEAN_WEIGHTS = np.array([0.01, 0.1, 1, 6, 30, 120, 1000])
TAIL_DOFS = np.array([np.inf, 5])
# The inverse-Wishart prior has these degrees of freedom beyond its ridge, so that its mean is the target.
PRIOR_DOF = 2

# Powers of the two leave-one-out likelihoods. That of the features is divided by their number, down to a least.
CLASS_SCORE_POWER, FEATURE_SCORE_POWER, LEAST_FEATURE_POWER = 0.6, 0.15, 0.01
# One mislabelled row may cost a setting no more than this log probability.
WORST_LOG_PROBA = -20.0


def learn_settings(
    sample: Dataset,
    transform: PowerTransform | None,
    prior: Prior,
    covariance: str,
    heavy_tails: bool,
    n_settings: int,
    n_imputations: int,
) -> list[Setting]:
    """Up to `n_settings` settings that stand for the whole weighted grid. `sample` has no holes."""
    n, p = sample.counts.sum(), sample.values.shape[1]
    transforms = [None] if transform is None or transform.is_identity else [None, transform]
    poolings = {"shared": [np.inf], "separate": [0.0]}.get(covariance) or (
        [np.inf, *(n * (1 - 1 / sample.n_classes) * BORROWED_SHARES / (1 - BORROWED_SHARES))]
        if prior.pooling is None
        else [prior.pooling]
    )
    ridges = RIDGES_PER_FEATURE * p if prior.eta is None else np.array([2.0 * prior.eta])
    # Noise in the means adds up over features, so wide tables need stronger pulls.
    strengthened = MEAN_WEIGHTS * np.sqrt(max(1, p / 60))
    mean_weights = strengthened if prior.mean_weight is None else np.array([float(prior.mean_weight)])
    tail_dofs = TAIL_DOFS if heavy_tails else TAIL_DOFS[:1]
    axes = [np.arange(len(transforms)) > 0, np.array(poolings), ridges, mean_weights, tail_dofs]

    scores = np.zeros([len(axis) for axis in axes])
    if scores.size > 1:
        scores += [_grid_scores(sample, each, prior, *axes[1:]) for each in transforms]
        scores -= (np.log(ridges / (0.7 * p)) ** 2 / 8)[:, None, None]
        scores -= (np.log(mean_weights * n / p) ** 2 / 18)[:, None]
        # With more features than rows, a class's own covariance can tell a left-out row by its mere absence.
        scores -= 0.1 * n * max(np.log(p / n), 0) * np.isfinite(axes[1])[:, None, None, None]
    cells = np.sort(_representatives(softmax(scores.ravel(), axis=0), scores.shape, n_settings))
    copies = Counter((cell, i % n_imputations) for i, cell in enumerate(cells))
    settings = []
    for (cell, imputation), count in copies.items():
        place = np.unravel_index(cell, scores.shape)
        transformed, pooling, ridge, mean_weight, tail_dof = (
            axis[i].item() for axis, i in zip(axes, place, strict=True)
        )
        settings.append(Setting(count / n_settings, transformed, pooling, ridge, mean_weight, tail_dof, imputation))
    return settings


def _grid_scores(
    sample: Dataset,
    transform: PowerTransform | None,
    prior: Prior,
    poolings: Array,
    ridges: Array,
    mean_weights: Array,
    tail_dofs: Array,
) -> Array:
    """Log weights as (pooling, ridge, mean weight, tail)."""
    bent = transformed_rows(sample, transform)
    space = Space.of(bent.moments(), None, prior.sd)
    departures = Departures(space.moments, bent.with_values(space.project(bent.values)))
    means = [MeanPosterior.of(space.moments, weight, prior.centres(space)) for weight in mean_weights]
    log_jacobians = -np.log(space.scale).sum() + (
        0 if transform is None else transform.log_slope(sample.values).sum(axis=1)
    )

    # Classes count equally, whatever their share of the sample, scaled to the effective number of rows.
    weights = sample.frequencies / sample.counts[sample.codes]
    weights *= weights.sum() / (weights**2 / sample.frequencies).sum()
    feature_power = max(FEATURE_SCORE_POWER / space.n_features, LEAST_FEATURE_POWER)

    def score(pooling: float) -> Array:
        densities = _left_out_densities(space, departures, means, pooling, ridges, tail_dofs)
        own = np.take_along_axis(densities, sample.codes.reshape(1, 1, 1, 1, -1), axis=0)[0]
        log_proba = np.maximum(own - log_sum_exp(densities, axis=0)[0], WORST_LOG_PROBA)
        return (CLASS_SCORE_POWER * log_proba + feature_power * (own + log_jacobians)) @ weights

    is_large = len(sample) * sample.n_classes * (space.moments.n_features + 20) > 20_000
    scores = in_threads(score, poolings.tolist()) if is_large else [score(pooling) for pooling in poolings]
    support = _support_for_means(space.moments, space.n_features, mean_weights) if prior.mean is None else np.zeros(1)
    return np.transpose(scores, (0, 3, 2, 1)) + support[:, None]


def _support_for_means(moments: Moments, p: int, mean_weights: Array) -> Array:
    """The log likelihood against a prior that expects the class means further apart than they are.

    Among many features, chance alone often yields a good leave-one-out score, but not a large F ratio.
    """
    n, n_classes = moments.counts.sum(), moments.n_classes
    dof, within = max(n - n_classes, 1), moments.within()
    if not (spread := within.trace()):
        return np.zeros(1)
    independent_features = 1 / max((within**2).sum() / spread**2 - 1 / dof, 1 / p)
    f_ratio = (moments.between_factor() ** 2).sum() / (n_classes - 1) / (spread / dof)
    expected = 1 + (n - moments.counts @ moments.counts / n) / (n_classes - 1) / mean_weights
    shortfall = np.minimum(max(f_ratio, 1) / expected, 1)
    return independent_features * (n_classes - 1) / 2 * (np.log(shortfall) + 1 - shortfall)


def _left_out_densities(
    space: Space,
    departures: Departures,
    means: Sequence[MeanPosterior],
    pooling: float,
    ridges: Array,
    tail_dofs: Array,
) -> Array:
    """Log densities as (class, tail, mean weight, ridge, row). One eigenbasis serves every ridge."""
    moments, p, codes = space.moments, space.n_features, departures.rows.codes
    borrowed = borrowed_share(pooling, moments)
    spectra, bases = np.linalg.eigh(_class_scatters(moments, borrowed))
    densities = np.empty((moments.n_classes, len(tail_dofs), len(means), len(ridges), len(codes)))
    for k, dof in enumerate(class_dofs(moments, borrowed)):
        basis, inverse = bases[k % len(bases)], 1 / (np.maximum(spectra[k % len(bases)], 0) + ridges[:, None])
        log_det = (p - len(basis)) * np.log(ridges) - np.log(inverse).sum(axis=1)
        share = np.where(codes == k, 1, borrowed)
        residuals = basis.T @ departures.residuals.T * np.sqrt(share)
        offsets, variances = zip(*(departures.offsets(mean, k) for mean in means), strict=True)
        turned = basis.T @ np.array(offsets).mT
        deviances, log_peaks = downdated_student(
            (inverse @ turned**2, inverse @ (turned * residuals), inverse @ residuals**2),
            log_det[:, None],
            (dof + ridges + PRIOR_DOF)[:, None],
            share * departures.dof_losses,
            np.array(variances)[:, None],
            tail_dofs[:, None, None, None],
            p,
        )
        deviances *= -0.5
        np.add(log_peaks, deviances, out=densities[k])
    return densities


def _class_scatters(moments: Moments, borrowed: float) -> Array:
    """Each class's scatter with what it borrows, or just one where they share everything."""
    if borrowed == 1:
        return moments.within()[None]
    own = np.array([moments.scatter(k) for k in range(moments.n_classes)])
    return (1 - borrowed) * own + borrowed * own.sum(axis=0)


def _representatives(weights: Array, shape: tuple[int, ...], size: int) -> Array:
    """Grid cells, repeats allowed, whose plain mean is nearest to the weighted grid (kernel herding)."""
    similarity = _similarity(shape)
    wanted = np.where(weights > 1e-3 * weights.max(), similarity @ weights, -np.inf)
    chosen, covered = np.zeros(size, dtype=int), np.zeros(len(weights))
    for step in range(3 * size):  # One greedy round, then two in which each choice is reconsidered.
        slot = step % size
        if step >= size:
            covered -= similarity[chosen[slot]]
        chosen[slot] = (wanted - covered / min(step + 1, size)).round(10).argmax()
        covered += similarity[chosen[slot]]
    return chosen


@lru_cache(maxsize=8)
def _similarity(shape: tuple[int, ...]) -> Array:
    return reduce(np.kron, [np.exp(-np.abs(np.arange(n)[:, None] - np.arange(n)) / 3) for n in shape])
