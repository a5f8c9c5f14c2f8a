"""Between LDA and QDA: class covariances drawn towards a common one, which has an LKJ prior."""

import numpy as np
import pymc as pm

from bayesdecide.models.priors import lkj_root, pooled_root


def partial_model(
    X: np.ndarray,
    codes: np.ndarray,
    eta: float = 2.0,
    mean: np.ndarray | None = None,
    sd: np.ndarray | None = None,
    mean_weight: float = 0.1,
    sd_spread: float = 0.5,
    pooling: float = 10.0,
) -> pm.Model:
    """`codes` numbers the classes from 0. The priors are those of `bayesdecide.Prior`."""
    p, means, covariances = X.shape[1], [], []
    mean = X.mean(axis=0) if mean is None else mean
    sd = X.std(axis=0) if sd is None else sd
    with pm.Model() as model:
        common = lkj_root("packed", eta, sd, sd_spread)
        for k in range(codes.max() + 1):
            chol = pooled_root(str(k), common, p, pooling)
            covariances.append(chol @ chol.T)
            means.append(pm.MvNormal(f"mu_{k}", mean, chol=chol / np.sqrt(mean_weight)))
            pm.MvNormal(f"x_{k}", means[k], chol=chol, observed=X[codes == k])
        pm.Deterministic("mu", pm.math.stack(means))
        pm.Deterministic("cov", pm.math.stack(covariances))
    return model
