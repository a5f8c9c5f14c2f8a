"""Draws of the parameters, labelled for ArviZ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesdecide.arrays import Array, diagonal, outer
from bayesdecide.estimators.generating import PosteriorRates
from bayesdecide.inference import Populations

if TYPE_CHECKING:
    import xarray as xr

EXACT_CHAINS, EXACT_DRAWS = 4, 240


class HasPosterior(PosteriorRates):
    """Adds `posterior_`."""

    @property
    def posterior_(self) -> xr.DataTree:
        """An ArviZ DataTree of ``mu``, ``sd`` and ``corr``, over all settings, in the features' own units.

        Under a power transform, ``mu`` is the class median and ``sd`` the spread at that point. Under heavy
        tails, ``sd`` is the scale of the Student-t.
        """
        cache = self._fitted().cache
        if "posterior" not in cache:
            self._check_narrow()
            cache["posterior"] = self._build_posterior()
        return cache["posterior"]

    def _build_posterior(self) -> xr.DataTree:
        import xarray as xr

        populations = self._fitted().fit.populations(EXACT_CHAINS * EXACT_DRAWS)
        return xr.DataTree.from_dict({"posterior": self._parameter_dataset(populations, EXACT_CHAINS)})

    def _parameter_dataset(self, populations: Sequence[Populations], chains: int) -> xr.Dataset:
        by_class = getattr(self, "covariance", None) != "shared"
        return parameter_dataset(populations, chains, by_class, self.classes_, self.features_)


def draw_places(sizes: Sequence[int]) -> list[Array]:
    """Where each setting's draws go along a chain: mixed, so that every stretch of it stands for all settings."""
    order = np.random.default_rng(0).permutation(sum(sizes)) if len(sizes) > 1 else np.arange(sizes[0])
    return [np.sort(places) for places in np.split(order, np.cumsum(sizes)[:-1])]


def parameter_dataset(
    populations: Sequence[Populations], chains: int, by_class: bool, classes: Array, features: Sequence[Any]
) -> xr.Dataset:
    """Each of `populations` holds its chains one after another."""
    import xarray as xr

    sizes, n_classes, p = [len(each.means) // chains for each in populations], len(classes), len(features)
    shape = (chains, sum(sizes), n_classes if by_class else 1)
    mu, sd, corr = np.empty((*shape[:2], n_classes, p)), np.empty((*shape, p)), np.empty((*shape, p, p))
    for each, places in zip(populations, draw_places(sizes), strict=True):
        means, covariances = (a.reshape(chains, -1, *a.shape[1:]) for a in each.in_own_units())
        spread = np.sqrt(diagonal(covariances))
        covariances /= outer(spread)
        mu[:, places], sd[:, places], corr[:, places] = means, spread, covariances
    corr[..., np.arange(p), np.arange(p)] = 1
    group = ["chain", "draw", "class"] if by_class else ["chain", "draw"]
    variables = {
        "mu": (["chain", "draw", "class", "feature"], mu),
        "sd": ([*group, "feature"], sd if by_class else sd[:, :, 0]),
        "corr": ([*group, "feature", "other_feature"], corr if by_class else corr[:, :, 0]),
    }
    names = _coordinate(features)
    labels = {"class": _coordinate(classes.tolist()), "feature": names, "other_feature": names}
    return xr.Dataset(variables, {"chain": np.arange(chains), "draw": np.arange(sum(sizes)), **labels})


def _coordinate(labels: Sequence[Any]) -> Array:
    """netCDF labels are all numbers or all text."""
    are_numbers = all(isinstance(label, int | float) for label in labels)
    return np.array(labels if are_numbers else [str(label) for label in labels])
