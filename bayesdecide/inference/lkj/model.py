"""The PyMC model of one covariance matrix with an LKJ prior, tuned for speed.

The means (and, under partial pooling, the class covariances) are integrated out, so the likelihood sees
only scatter matrices. Every size comes from the data, so one compiled function serves all tables.
`coordinates.py` explains the parameterisation; `models/` holds the same models written plainly.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayesdecide.inference.lkj import linear_algebra as matrix
from bayesdecide.inference.lkj.coordinates import DATA_RANKS


def build_model() -> pm.Model:
    """The posterior of a covariance: that of the rows, or under partial pooling the centre of the classes' own.

    Each term is a vector, mostly with an entry for each feature, and holds up to a constant.
    """
    with pm.Model() as model:
        data = {name: pm.Data(name, np.ones((2,) * rank)) for name, rank in DATA_RANKS.items()}
        p = data["n_features"]
        point = pm.Flat("point", shape=data["step"].shape)
        stretch, log_diagonal, below = matrix.parts(point * data["step"])

        bartlett = matrix.with_diagonal(below, pt.exp(log_diagonal))
        root = matrix.scale_columns(matrix.solve_lower(bartlett, data["colouring"]), pt.exp(stretch))
        log_sd = pt.log(matrix.column_squares(root)) / 2  # The covariance is root.T @ root.
        log_det = 2 * (stretch - log_diagonal)

        pm.Potential("lkj", (data["eta"] - 1) * (log_det - 2 * log_sd))
        pm.Potential("sd", _normal(log_sd, 0, data["log_sd_spread"]) - log_sd)
        pm.Potential("sd_and_correlation_jacobian", -p * log_sd)
        pm.Potential("bartlett_jacobian", (p + 1) * log_det + data["diagonal_power"] * log_diagonal)
        pm.Potential("stretch_jacobian", -(p + 1) * stretch)
        expected_stretch = data["stretch_share"] * (log_sd - data["log_sd_mode"])
        pm.Potential("stretch", _normal(stretch, expected_stretch, data["stretch_spread"]))

        whitener = matrix.scale_columns(
            matrix.product(matrix.transposed(bartlett), data["whitening"]), pt.exp(-stretch)
        )
        pm.Potential("determinant", data["determinant_power"] * log_det / 2)
        pm.Potential("distances", -matrix.trace_of_form(whitener, data["scatter"]) / 2)
        pm.Potential("classes", -data["class_dofs"] * matrix.log_determinants(root, data["class_scatters"]) / 2)
    return model


def _normal(value: TensorVariable, centre: TensorVariable | float, spread: TensorVariable) -> TensorVariable:
    return -(((value - centre) / spread) ** 2) / 2
