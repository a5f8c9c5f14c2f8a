"""Draws from the LKJ models' priors, which need no sampler."""

import numpy as np

from bayesdecide.arrays import bartlett, invert_lower
from bayesdecide.inference import Populations
from bayesdecide.inference.lkj.fit import eta_of, pooling_of
from bayesdecide.inference.means import MeanPosterior
from bayesdecide.inference.priors import Prior, Setting
from bayesdecide.preparation.space import Space


def prior_populations(
    space: Space, setting: Setting, prior: Prior, separate: bool, size: int, rng: np.random.Generator
) -> Populations:
    """Parameters under one setting. A centre of the means that was left open is put at its estimate."""
    n_classes, p = space.source.n_classes, space.n_features
    # The correlations of a Wishart draw on these degrees of freedom follow the LKJ law.
    roots = bartlett(np.full((size, n_classes if separate else 1), 2 * eta_of(setting, prior, space) + p - 1), p, rng)
    sd = np.exp(prior.sd_spread * rng.standard_normal((*roots.shape[:-1], 1)))
    roots *= sd / np.linalg.norm(roots, axis=-1, keepdims=True)
    if not separate and np.isfinite(pooling := pooling_of(setting, prior, space)):
        roots = (
            np.sqrt(pooling) * roots @ invert_lower(bartlett(np.full((size, n_classes), pooling + p + 1), p, rng)).mT
        )
    centres = prior.centres(space)
    if centres is None:
        centres = MeanPosterior.of(space.moments, setting.mean_weight, None).locations.mean(axis=0)
    means = centres + (roots @ rng.standard_normal((size, n_classes, p, 1)))[..., 0] / np.sqrt(setting.mean_weight)
    tail_dof = np.full(size, setting.tail_dof)
    return Populations(space.centre + space.scale * means, space.scale[:, None] * roots, tail_dof, space.transform)
