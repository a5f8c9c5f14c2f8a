"""Bayesian QDA: a covariance for each class, with an LKJ prior on its correlations."""

import numpy as np
import pymc as pm

from bayesdecide.models.priors import lkj_root


def separate_model(
    X: np.ndarray,
    codes: np.ndarray,
    eta: float = 2.0,
    mean: np.ndarray | None = None,
    sd: np.ndarray | None = None,
    mean_weight: float = 0.1,
    sd_spread: float = 0.5,
) -> pm.Model:
    """`codes` numbers the classes from 0. The priors are those of `bayesdecide.Prior`."""
    means, covariances = [], []
    mean = X.mean(axis=0) if mean is None else mean
    sd = X.std(axis=0) if sd is None else sd
    with pm.Model() as model:
        for k in range(codes.max() + 1):  # LKJCholeskyCov takes one matrix at a time.
            chol = lkj_root(f"packed_{k}", eta, sd, sd_spread)
            covariances.append(chol @ chol.T)
            means.append(pm.MvNormal(f"mu_{k}", mean, chol=chol / np.sqrt(mean_weight)))
            pm.MvNormal(f"x_{k}", means[k], chol=chol, observed=X[codes == k])
        pm.Deterministic("mu", pm.math.stack(means))
        pm.Deterministic("cov", pm.math.stack(covariances))
    return model
