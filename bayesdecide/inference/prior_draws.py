"""Draws from the priors of a fit, and their densities. Neither needs a sampler."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.inference.means import MeanPosterior
from bayesdecide.inference.planning import Plan
from bayesdecide.inference.populations import Populations, along_chains, parameter_dataset
from bayesdecide.inference.priors import Prior, Setting, shares_of
from bayesdecide.preparation.space import Space

if TYPE_CHECKING:
    import xarray as xr

# Standardised covariance roots (draw, class or 1, feature, feature) from one setting's prior.
type RootDraws = Callable[[Space, Setting, Prior, int, np.random.Generator], Array]


def prior_populations(plan: Plan, roots_of: RootDraws, draws: int, rng: np.random.Generator) -> list[Populations]:
    """A centre of the means that was left open is put at its estimate."""
    found = []
    for setting, size in zip(plan.settings, shares_of(plan.settings, draws).tolist(), strict=True):
        space = plan.spaces[setting.view]
        roots, shape = roots_of(space, setting, plan.prior, size, rng), (size, *space.source.means.shape)
        gaps = (roots @ rng.standard_normal((*shape, 1)))[..., 0] / np.sqrt(setting.mean_weight)
        is_useful = rng.random((size, 1, space.n_features)) < setting.useful_share
        means = space.centre + space.scale * (_centres(space, setting, plan.prior) + np.where(is_useful, gaps, 0))
        found.append(Populations(means, space.scale[:, None] * roots, np.full(size, setting.tail_dof), space.transform))
    return found


def prior_trace(
    plan: Plan, roots_of: RootDraws, by_class: bool, draws: int, seed: int, classes: Array, features: list[Any]
) -> xr.DataTree:
    """Parameters from the prior, and a row of each class from each."""
    import xarray as xr

    rng = np.random.default_rng([seed, 2])
    populations = prior_populations(plan, roots_of, draws, rng)
    prior = parameter_dataset(populations, 1, by_class, classes, features)
    rows = along_chains([each.new_rows(np.arange(len(classes)), rng) for each in populations], 1)
    return xr.DataTree.from_dict({"prior": prior, "prior_predictive": prior["mu"].copy(data=rows).to_dataset(name="x")})


def log_prior_of_means(drawn: Populations, space: Space, setting: Setting, prior: Prior) -> Array:
    """For each draw, up to a constant. A centre that was left open is integrated out."""
    if not setting.mean_weight:
        return np.zeros(len(drawn.means))
    gaps = drawn.means - (drawn.means.mean(axis=1, keepdims=True) if prior.mean is None else prior.mean)
    log_dets = np.linalg.slogdet(drawn.roots / space.scale[:, None]).logabsdet.mean(axis=1)
    n_free = gaps.shape[1] - (1 if prior.mean is None else 0)
    squares = (np.linalg.solve(drawn.roots, gaps[..., None]) ** 2).sum(axis=(1, 2, 3))
    return -setting.mean_weight * squares / 2 - setting.useful_share * n_free * log_dets


def _centres(space: Space, setting: Setting, prior: Prior) -> Array:
    given = prior.centres(space)
    return MeanPosterior.of(space.moments, setting.mean_weight, None).locations.mean(axis=0) if given is None else given
