"""Robust Bayesian LDA: Student-t rows, so that outliers pull less on the means and the covariance."""

import numpy as np
import pymc as pm

from bayesdecide.models.priors import lkj_root


def student_t_model(X: np.ndarray, codes: np.ndarray) -> pm.Model:
    """`codes` numbers the classes from 0. Here `cov` is the scale matrix of the Student-t."""
    n_classes, p = codes.max() + 1, X.shape[1]
    with pm.Model() as model:
        nu = pm.Gamma("nu", alpha=2, beta=0.1)
        chol = lkj_root("packed", 2, X.std(axis=0), 1)
        pm.Deterministic("cov", chol @ chol.T)
        mu = pm.Normal("mu", X.mean(axis=0), 3 * X.std(axis=0), shape=(n_classes, p))
        pm.MvStudentT("x", nu, mu=mu[codes], chol=chol, observed=X)
    return model
