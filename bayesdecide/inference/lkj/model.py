"""The PyMC model of one covariance matrix with an LKJ prior, tuned for speed.

The means (and, under partial pooling, the class covariances) are integrated out, so the likelihood sees
only scatter matrices. Every size comes from the data, so one compiled function serves all tables.
`coordinates.py` explains the parameterisation; `models/` holds the same models written plainly.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesdecide.inference.lkj.coordinates import DATA_RANKS
from bayesdecide.inference.lkj.linear_algebra import log_determinants, product, solve_lower


def build_model(partial: bool) -> pm.Model:
    """The posterior of a covariance: that of the rows, or with `partial` the centre of the classes' own."""
    with pm.Model() as model:
        data = {name: pm.Data(name, np.ones((2,) * rank)) for name, rank in DATA_RANKS.items()}
        p = data["colouring"].shape[0]
        point = pm.Flat("point", shape=data["step"].shape)
        scaled = point * data["step"]
        stretch, log_diagonal, below = scaled[:p], scaled[p : 2 * p], scaled[2 * p :]

        cells = pt.zeros(p * p)[data["cells"].astype("int64")].set(pt.join(0, pt.exp(log_diagonal), below))
        bartlett = cells.reshape((p, p))
        root = solve_lower(bartlett, data["colouring"]) * pt.exp(stretch)
        log_sd = pt.log((root**2).sum(axis=0)) / 2  # The covariance is root.T @ root.
        log_det = 2 * (stretch - log_diagonal).sum()  # Up to a constant, as are the terms below.

        pm.Potential("lkj", (data["eta"] - 1) * (log_det - 2 * log_sd.sum()))
        pm.Potential("sd", _normal(log_sd, 0, data["log_sd_spread"]) - log_sd.sum())
        pm.Potential("sd_and_correlation_jacobian", -p * log_sd.sum())
        pm.Potential("bartlett_jacobian", (p + 1) * log_det + (data["diagonal_power"] * log_diagonal).sum())
        pm.Potential("stretch_jacobian", -(p + 1) * stretch.sum())
        expected_stretch = data["stretch_share"] * (log_sd - data["log_sd_mode"])
        pm.Potential("stretch", _normal(stretch, expected_stretch, data["stretch_spread"]))

        precision_root = pt.exp(-stretch)[:, None] * product(data["whitening"], bartlett)
        pm.Potential("noise_floor", -data["floor"] * (precision_root**2).sum() / 2)
        if partial:
            prior_dof = data["pooling"] + p + 1
            sums = data["pooling"] * product(root.T, root) + data["scatters"]
            terms = prior_dof * log_det - (prior_dof + data["counts"]) * log_determinants(sums)
            pm.Potential("rows", terms.sum() / 2)
        else:
            distances = (product(data["scatters"][0], precision_root) * precision_root).sum()
            pm.Potential("rows", -(data["counts"][0] * log_det + distances) / 2)
    return model


def _normal(value: TensorVariable, centre: TensorVariable | float, spread: TensorVariable) -> TensorVariable:
    return -(((value - centre) / spread) ** 2).sum() / 2
