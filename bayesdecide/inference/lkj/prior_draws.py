"""Draws from the LKJ models' priors, which need no sampler."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesdecide.arrays import Array, bartlett, invert_lower
from bayesdecide.inference.lkj.engine import eta_of, pooling_of, sd_spread_of
from bayesdecide.inference.means import MeanPosterior
from bayesdecide.inference.planning import Plan
from bayesdecide.inference.populations import Populations, draw_places, parameter_dataset
from bayesdecide.inference.priors import Prior, Setting, shares_of
from bayesdecide.preparation.space import Space

if TYPE_CHECKING:
    import xarray as xr


def prior_trace(
    plan: Plan, covariance: str, draws: int, seed: int, classes: Array, features: list[Any]
) -> "xr.DataTree":
    """Parameters from the prior, and a row of each class from each."""
    import xarray as xr

    rng, shares = np.random.default_rng([seed, 2]), shares_of(plan.settings, draws)
    populations = [
        _populations(plan.spaces[setting.view], setting, plan.prior, covariance == "separate", size, rng)
        for setting, size in zip(plan.settings, shares, strict=True)
    ]
    prior = parameter_dataset(populations, 1, covariance != "shared", classes, features)
    values = np.empty(prior["mu"].shape)
    for each, places in zip(populations, draw_places(shares.tolist()), strict=True):
        for draw, k in np.ndindex(each.means.shape[:2]):
            values[0, places[draw], k] = each.rows_from_uniforms(draw, k, rng.random((1, len(features) + 1)))[0]
    return xr.DataTree.from_dict(
        {"prior": prior, "prior_predictive": prior["mu"].copy(data=values).to_dataset(name="x")}
    )


def _populations(
    space: Space, setting: Setting, prior: Prior, separate: bool, size: int, rng: np.random.Generator
) -> Populations:
    """Parameters under one setting. A centre of the means that was left open is put at its estimate."""
    n_classes, p = space.source.n_classes, space.n_features
    # The correlations of a Wishart draw on these degrees of freedom follow the LKJ law.
    roots = bartlett(np.full((size, n_classes if separate else 1), 2 * eta_of(setting, prior, space) + p - 1), p, rng)
    sd = np.exp(sd_spread_of(setting, prior) * rng.standard_normal((*roots.shape[:-1], 1)))
    roots *= sd / np.linalg.norm(roots, axis=-1, keepdims=True)
    if not separate and np.isfinite(pooling := pooling_of(setting, prior, space)):
        roots = (
            np.sqrt(pooling) * roots @ invert_lower(bartlett(np.full((size, n_classes), pooling + p + 1), p, rng)).mT
        )
    centres = prior.centres(space)
    if centres is None:
        centres = MeanPosterior.of(space.moments, setting.mean_weight, None).locations.mean(axis=0)
    gaps = (roots @ rng.standard_normal((size, n_classes, p, 1)))[..., 0] / np.sqrt(setting.mean_weight)
    means = centres + np.where(rng.random((size, 1, p)) < setting.useful_share, gaps, 0)
    tail_dof = np.full(size, setting.tail_dof)
    return Populations(space.centre + space.scale * means, space.scale[:, None] * roots, tail_dof, space.transform)
