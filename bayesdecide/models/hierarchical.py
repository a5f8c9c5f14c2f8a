"""Repeated measures: a row is its class's mean, plus the effect of its covariates and of its subject, plus noise.

Subject effects sample badly where each has few rows, so they are integrated out. The rows then fall into two
independent parts: each subject's mean, and contrasts among its rows.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import null_space

from bayesdecide.models.priors import lkj_root


def hierarchical_model(X: np.ndarray, codes: np.ndarray, covariates: np.ndarray, subjects: np.ndarray) -> pm.Model:
    """`codes` and `subjects` number each row's class and subject from 0. `covariates` are centred, and may be none."""
    n_classes, p, sd, sizes = codes.max() + 1, X.shape[1], X.std(axis=0), np.bincount(subjects)
    averages = np.eye(len(sizes))[:, subjects] / sizes[:, None]
    contrasts = null_space(averages).T
    with pm.Model() as model:
        between, within = lkj_root("between", 2, sd / 2, 0.7), lkj_root("within", 2, sd / 2, 0.7)
        effect_cov, noise = between @ between.T, pm.Deterministic("noise_cov", within @ within.T)
        pm.Deterministic("cov", effect_cov + noise)  # Of one row of a new subject.
        means = pm.Normal("mu", X.mean(axis=0), sd, shape=(n_classes, p))[codes]
        if covariates.shape[1]:
            means += covariates @ pm.Normal("beta", 0, sd / (covariates.std(axis=0)[:, None] + 1e-12))
        if len(contrasts):
            pm.MvNormal("contrasts", contrasts @ means, chol=within, observed=contrasts @ X)
        effects = pt.zeros((len(sizes), p))
        for size in np.unique(sizes):  # The mean of several rows keeps only a share of the noise.
            own, total = averages[sizes == size], effect_cov + noise / size
            pm.MvNormal(f"means_of_{size}", own @ means, total, observed=own @ X)
            effects = effects[sizes == size].set(own @ (X - means) @ pt.linalg.solve(total, effect_cov))
        pm.Deterministic("subject_effect", effects)  # Its mean, given the other parameters.
    return model
