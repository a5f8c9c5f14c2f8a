"""Bayesian LDA: one covariance for all classes, with an LKJ prior on its correlations."""

import numpy as np
import pymc as pm

from bayesdecide.models.priors import lkj_root


def shared_model(
    X: np.ndarray,
    codes: np.ndarray,
    eta: float = 2.0,
    mean: np.ndarray | None = None,
    sd: np.ndarray | None = None,
    mean_weight: float = 0.1,
    sd_spread: float = 0.5,
) -> pm.Model:
    """`codes` numbers the classes from 0. The priors are those of `bayesdecide.Prior`."""
    n_classes, p = codes.max() + 1, X.shape[1]
    mean = X.mean(axis=0) if mean is None else mean
    sd = X.std(axis=0) if sd is None else sd
    with pm.Model() as model:
        chol = lkj_root("packed", eta, sd, sd_spread)
        pm.Deterministic("cov", chol @ chol.T)
        mu = pm.MvNormal("mu", mean, chol=chol / np.sqrt(mean_weight), shape=(n_classes, p))
        pm.MvNormal("x", mu[codes], chol=chol, observed=X)
    return model
