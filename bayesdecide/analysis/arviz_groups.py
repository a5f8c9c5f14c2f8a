"""A posterior with all the groups that ArviZ's checks need."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.fitted.model import Model
from bayesdecide.inference.averaged import AveragedPosterior
from bayesdecide.inference.planning import AveragingEngine, Plan
from bayesdecide.inference.populations import Populations, along_chains, labelled_axes, parameter_dataset
from bayesdecide.inference.prior_draws import log_prior_of_means, prior_populations

if TYPE_CHECKING:
    import xarray as xr

PRIOR_DRAWS = 1000
# The replicated rows of all draws are held at once.
MOST_CELLS = 2**28


def inference_data(model: Model, rows: Dataset, names: pd.Index, own_groups: dict[str, Any]) -> xr.DataTree:
    """`rows` have the features in use. `own_groups` are those that a user's own PyMC model supplies."""
    import xarray as xr

    model.check_narrow()
    posterior, classes, rng = model.posterior, model.evidence.classes, np.random.default_rng(0)
    populations, trace = posterior.chained_populations()[0], model.trace()
    chains = trace["posterior"].sizes["chain"]
    if (size := sum(len(each.means) for each in populations) * rows.values.size) > MOST_CELLS:
        raise ValueError(f"Replicating these rows under every draw takes {size / 2**27:.0f} GB. Pass fewer rows.")
    labels = {"row": names.to_flat_index() if names.is_unique else np.arange(len(names))}
    labels |= {"feature": labelled_axes([], model.features)["feature"]}

    def by_draw(values: Array, *axes: str) -> xr.Dataset:
        places = {"chain": np.arange(values.shape[0]), "draw": np.arange(values.shape[1])}
        return xr.Dataset({"x": (["chain", "draw", *axes], values)}, places | {axis: labels[axis] for axis in axes})

    def replicated(drawn: list[Populations], n_chains: int) -> xr.Dataset:
        values = along_chains([each.new_rows(rows.codes, rng) for each in drawn], n_chains)
        return by_draw(model.as_real_rows(values.reshape(-1, values.shape[-1])).reshape(values.shape), "row", "feature")

    groups = {name: node.to_dataset() for name, node in trace.children.items() if not name.startswith("warmup")}
    fitted_to = populations
    if isinstance(posterior, AveragedPosterior) and isinstance(model.engine, AveragingEngine):
        groups["posterior"] = parameter_dataset(
            populations, chains, posterior.covariance != "shared", classes, model.features
        )
        groups["log_prior"] = xr.merge(
            by_draw(values).rename(x=name) for name, values in _log_priors(posterior, populations, chains).items()
        )
        # Heavy tails are for new rows. The posterior rests on Gaussian ones, as must the weights that leave one out.
        fitted_to = [replace(each, tail_dof=np.full(len(each.means), np.inf)) for each in populations]
        if posterior.settings[0].mean_weight:  # The reference prior has no draws.
            plan = Plan(posterior.spaces, posterior.settings, posterior.prior)
            drawn = prior_populations(plan, model.engine.prior_roots, PRIOR_DRAWS, rng)
            groups["prior"] = parameter_dataset(drawn, 1, posterior.covariance != "shared", classes, model.features)
            groups["prior_predictive"] = replicated(drawn, 1)
    groups |= own_groups | {
        "observed_data": xr.Dataset({"x": (["row", "feature"], rows.stated)}, labels),
        "constant_data": xr.Dataset(
            {"label": ("row", labelled_axes(classes.tolist(), [])["class"][rows.codes])}, {"row": labels["row"]}
        ),
        "log_likelihood": by_draw(along_chains([each.log_densities(rows) for each in fitted_to], chains), "row"),
        "posterior_predictive": replicated(populations, chains),
    }
    return xr.DataTree.from_dict(groups)


def _log_priors(posterior: AveragedPosterior, populations: list[Populations], chains: int) -> dict[str, Array]:
    """About their mean in each setting, so that scaling a prior leaves the settings' weights as they are."""
    found: dict[str, list[Array]] = {"mu": [], "cov": []}
    for index, (setting, drawn) in enumerate(zip(posterior.settings, populations, strict=True)):
        found["mu"].append(log_prior_of_means(drawn, posterior.spaces[setting.view], setting, posterior.prior))
        found["cov"].append(posterior.log_prior_of_covariances(index, drawn))
    return {name: along_chains([part - part.mean() for part in parts], chains) for name, parts in found.items()}
