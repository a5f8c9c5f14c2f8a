"""The priors on covariances that the plain models share. Call them inside a `pm.Model`."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def lkj_root(name: str, eta: float, sd: np.ndarray, sd_spread: float) -> pt.TensorVariable:
    """The Cholesky factor of a covariance with LKJ correlations and log-normal standard deviations."""
    scale = pm.LogNormal.dist(np.log(sd), sd_spread, shape=len(sd))
    if len(sd) > 1:
        packed = pm.LKJCholeskyCov(name, n=len(sd), eta=eta, sd_dist=scale, compute_corr=False)
    else:  # LKJCholeskyCov needs two features.
        packed = pm.modelcontext(None).register_rv(scale, name)
    return pm.math.expand_packed_triangular(len(sd), packed)


def pooled_root(name: str, common: pt.TensorVariable, p: int, pooling: float) -> pt.TensorVariable:
    """The Cholesky factor of an inverse-Wishart covariance whose mean has the factor `common`, by Bartlett's form."""
    squares = pm.ChiSquared(f"diagonal_{name}", pooling + 2 + np.arange(p))
    below = pm.Normal(f"below_{name}", shape=(p, p))
    bartlett = pt.diag(pt.sqrt(squares)) + pt.tril(below, -1)
    return np.sqrt(pooling) * common @ pt.linalg.solve_triangular(bartlett, pt.eye(p), lower=True)
