"""One setting of a fit as a PyMC model of the rows, with named dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.lkj.engine import DEGENERATE_FLOOR, covariance_problems
from bayesdecide.inference.lkj.posterior import LKJPosterior, sd_spread_of
from bayesdecide.inference.means import MeanPosterior
from bayesdecide.inference.populations import labelled_axes
from bayesdecide.inference.priors import Setting, borrowed_share, indicator_floors
from bayesdecide.models.priors import lkj_root, pooled_root
from bayesdecide.preparation.space import Space


def plain_model(posterior: LKJPosterior, index: int, rows: Dataset, names: dict[str, Any]) -> pm.Model:
    """`rows` are complete, and as that setting sees them. `names` has the labels of "class", "feature" and "row"."""
    setting, prior, n_classes = posterior.settings[index], posterior.prior, rows.n_classes
    space, is_separate = posterior.spaces[setting.view], posterior.covariance == "separate"
    lkj = posterior.etas[index], space.scale, sd_spread_of(setting, prior)
    with pm.Model(coords=labelled_axes(names["class"], names["feature"]) | {"row": names["row"]}) as model:
        if is_separate:
            sampled = roots = [lkj_root(f"packed_{k}", *lkj) for k in range(n_classes)]
        else:
            sampled = [lkj_root("packed", *lkj)]
            roots = sampled * n_classes
            if np.isfinite(pooling := posterior.poolings[index]):
                roots = [pooled_root(str(k), sampled[0], space.n_features, pooling) for k in range(n_classes)]
        chol = pt.stack(roots)
        _name_covariances(roots[0] if posterior.covariance == "shared" else chol)
        if prior.mean is not None:
            mu = pm.MvNormal("mu", prior.mean, chol=chol / np.sqrt(setting.mean_weight), dims=("class", "feature"))
        else:
            mu = (_sparse_means if setting.useful_share < 1 else _pulled_means)(setting, space, rows, chol)
        row_roots = roots[0] if roots[0] is roots[-1] else chol[rows.codes]
        pm.MvNormal("x", mu[rows.codes], chol=row_roots, observed=rows.values, dims=("row", "feature"))
        floors = indicator_floors(space, borrowed_share(setting.pooling, space.moments))
        if floors.any():
            pm.Potential("least_spread_of_levels", sum(map(_floor, roots, floors * space.scale**2)))
        problems = covariance_problems(space, setting, prior, is_separate)
        if any(problem.floor == DEGENERATE_FLOOR for problem in problems):
            pm.Potential("noise_floor", sum(map(_floor, sampled, (each.floor * space.scale**2 for each in problems))))
    return model


def _name_covariances(chol: Any) -> None:
    by_class, cov = ("class",) if chol.ndim == 3 else (), chol @ chol.mT
    sd = pm.Deterministic("sd", pt.sqrt((chol**2).sum(axis=-1)), dims=(*by_class, "feature"))
    pm.Deterministic("corr", cov / (sd[..., :, None] * sd[..., None, :]), dims=(*by_class, "feature", "other_feature"))
    pm.Deterministic("cov", cov, dims=(*by_class, "feature", "other_feature"))


def _pulled_means(setting: Setting, space: Space, rows: Dataset, chol: Any) -> Any:
    """Means about an uncertain centre. As in the fit, how far they lie from it tells nothing of the covariance."""
    moments, weight = rows.moments(), setting.mean_weight
    fitted = MeanPosterior.of(moments, weight, None)
    centre_sd = np.sqrt(fitted.centre_variance) * (moments.counts + weight) / weight
    error = pm.Normal("centre_error", dims="feature")
    centres = fitted.locations.mean(axis=0) + centre_sd[:, None] * (chol * error).sum(axis=-1)
    spread = chol * np.sqrt(1 / weight + 1 / moments.counts)[:, None, None]
    pm.Potential("pull_leaves_covariance_alone", -pm.logp(pm.MvNormal.dist(centres, chol=spread), moments.means).sum())
    return pm.MvNormal("mu", centres, chol=chol / np.sqrt(weight), dims=("class", "feature"))


def _sparse_means(setting: Setting, space: Space, rows: Dataset, chol: Any) -> Any:
    """Spike and slab. The fit judges each feature by itself, so it only comes near to this model."""
    centre = pm.Normal("centre", space.centre, 10 * space.scale, dims="feature")
    is_useful = pm.Bernoulli("is_useful", setting.useful_share, dims="feature")
    gaps = pm.Normal("gap", 0, space.scale / np.sqrt(setting.mean_weight), dims=("class", "feature"))
    return pm.Deterministic("mu", centre + is_useful * gaps, dims=("class", "feature"))


def _floor(root: Any, squares: Array) -> Any:
    """The log likelihood of so much more scatter on the diagonal, which keeps a covariance from collapsing."""
    return -(pt.linalg.solve_triangular(root, pt.diag(np.sqrt(squares)), lower=True) ** 2).sum() / 2
