"""Repeated measures: a row is its class's mean, plus the effect of its covariates and of its subject, plus noise."""

import numpy as np
import pymc as pm

from bayesdecide.models.priors import lkj_root


def hierarchical_model(X: np.ndarray, codes: np.ndarray, covariates: np.ndarray, subjects: np.ndarray) -> pm.Model:
    """`codes` and `subjects` number each row's class and subject from 0. `covariates` are centred, and may be none."""
    n_classes, p, sd = codes.max() + 1, X.shape[1], X.std(axis=0)
    with pm.Model() as model:
        between, within = lkj_root("between", 2, sd / 2, 0.7), lkj_root("within", 2, sd / 2, 0.7)
        # A new subject's row varies by both. The mean of its rows keeps only a share of the noise.
        noise = pm.Deterministic("noise_cov", within @ within.T)
        pm.Deterministic("cov", between @ between.T + noise)
        mu = pm.Normal("mu", X.mean(axis=0), sd, shape=(n_classes, p))
        # With few rows for each subject, standard scores are easier to sample than the effects themselves.
        scores = pm.Normal("subject_score", shape=(subjects.max() + 1, p))
        effects = pm.Deterministic("subject_effect", scores @ between.T)
        means = mu[codes] + effects[subjects]
        if covariates.shape[1]:
            beta = pm.Normal("beta", 0, sd / (covariates.std(axis=0)[:, None] + 1e-12))
            means += covariates @ beta
        pm.MvNormal("x", means, chol=within, observed=X)
    return model
