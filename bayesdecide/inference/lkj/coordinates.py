"""Coordinates in which the posterior of a covariance is close to a standard normal.

The precision is ``E^-1 C A A' C' E^-1``. `C` whitens at an approximate mode, and `A` is lower triangular
(Bartlett's form) with entries scaled by their approximate posterior spread. The diagonal stretch `E` is
redundant: it lets the standard deviations move freely while a strong LKJ prior holds the correlations, and
has its own normalised density given the covariance, so it leaves the posterior as it is. Nothing here changes
the posterior: a poor mode only slows the sampler.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesdecide.arrays import Array, diagonal, invert_lower

# The model's data, with the number of axes of each.
DATA_RANKS = {
    **dict.fromkeys(["n_features", "eta", "log_sd_spread", "determinant_power", "diagonal_power"], 1),
    **dict.fromkeys(["log_sd_mode", "stretch_share", "stretch_spread", "step", "class_dofs"], 1),
    **dict.fromkeys(["whitening", "colouring", "scatter"], 2),
    "class_scatters": 3,
}
MODE_ITERATIONS = 100


@dataclass(frozen=True)
class CovarianceProblem:
    """The data and prior of one covariance, on a scale where each sd has a prior median of 1.

    With a finite `pooling` there is a scatter and count per class, and the covariance is their common
    centre; otherwise there is one of each.
    """

    scatters: Array
    counts: Array
    eta: float
    log_sd_spread: float
    floor: float
    pooling: float = np.inf

    @property
    def is_partial(self) -> bool:
        return bool(np.isfinite(self.pooling))

    def as_data(self) -> dict[str, Array]:
        """The likelihood of a covariance C is, in these terms,

        |C|^(determinant_power / 2) exp(-trace(scatter / C) / 2) product(|C + class_scatters|^(-class_dofs / 2)).
        """
        p = self.scatters.shape[-1]
        if self.is_partial:
            prior_dof = self.pooling + p + 1
            power, scatter = len(self.counts) * prior_dof, np.zeros((p, p))
            classes = {"class_scatters": self.scatters / self.pooling, "class_dofs": prior_dof + self.counts}
        else:
            power, scatter = -self.counts[0], self.scatters[0]
            classes = {"class_scatters": self.scatters[:0], "class_dofs": self.counts[:0]}
        numbers = {"n_features": p, "eta": self.eta, "log_sd_spread": self.log_sd_spread, "determinant_power": power}
        by_feature = {name: np.full(p, value) for name, value in numbers.items()}
        return by_feature | classes | {"scatter": scatter + self.floor * np.eye(p)}


class Coordinates:
    """The model's data for one problem, and the map from sampled points back to matrices."""

    def __init__(self, problem: CovarianceProblem) -> None:
        p = self.n_features = problem.scatters.shape[-1]
        prior_dof = 2 * problem.eta + p - 1
        sd, basis, variances, scatter_values = _approximate_mode(problem, prior_dof)
        whitening = basis / np.sqrt(variances) / sd[:, None]
        colouring = (basis * np.sqrt(variances) * sd[:, None]).T

        rows, columns = np.tril_indices(p, -1)
        self.cells = np.concatenate([np.arange(p) * (p + 1), rows * p + columns])
        curvature = (scatter_values / variances)[:, None] + prior_dof * variances
        inflation = (basis**2 / variances).sum(axis=1) * (basis**2 * variances).sum(axis=1)
        sd_information = problem.counts.sum() * (1 + inflation) / 2 + 0.5 / problem.log_sd_spread**2
        share = prior_dof / (prior_dof + sd_information)
        steps = [
            np.sqrt(share / (2 * sd_information)),
            1 / np.sqrt(2 * curvature.diagonal()),
            1 / np.sqrt(curvature[rows, columns]),
        ]
        self.data: dict[str, Any] = problem.as_data() | {
            "log_sd_mode": np.log((colouring**2).sum(axis=0)) / 2,
            "stretch_share": share,
            "stretch_spread": np.sqrt(share / (2 * (sd_information + prior_dof))),
            "step": np.concatenate(steps),
            "diagonal_power": p + 1 - np.arange(p),
            "whitening": whitening.T,
            "colouring": colouring,
        }

    @property
    def size(self) -> int:
        return len(self.data["step"])

    def covariances(self, points: Array) -> Array:
        """The covariance at each point."""
        p = self.n_features
        scaled = points * self.data["step"]
        scaled[:, p : 2 * p] = np.exp(scaled[:, p : 2 * p])
        bartlett = np.zeros((len(points), p * p))
        bartlett[:, self.cells] = scaled[:, p:]
        roots = invert_lower(bartlett.reshape(-1, p, p)) @ self.data["colouring"] * np.exp(scaled[:, None, :p])
        return roots.mT @ roots


def _approximate_mode(problem: CovarianceProblem, prior_dof: float) -> tuple[Array, Array, Array, Array]:
    """Iterate to the mode under a Wishart stand-in for the LKJ prior, whose scale follows the estimate.

    Returns that scale, and on it the eigenvectors and eigenvalues of the mode and those of the scatter.
    """
    n, p = problem.counts.sum(), problem.scatters.shape[-1]
    floor = problem.floor * np.eye(p)
    scatter = problem.scatters.sum(axis=0) + floor
    sd = np.sqrt((scatter.diagonal() + 1) / (n + 1))
    for _ in range(MODE_ITERATIONS):
        values, basis = np.linalg.eigh(scatter / np.outer(sd, sd))
        values, basis = np.maximum(values[::-1], values[-1] * 1e-15), basis[:, ::-1]
        excess = prior_dof - n
        root = np.sqrt(excess**2 + 4 * prior_dof * values) + abs(excess)
        variances = root / (2 * prior_dof) if excess > 0 else 2 * values / root
        mode = (basis * variances) @ basis.T * np.outer(sd, sd)
        found = sd, basis, variances, values

        # At the mode the prior on each sd takes up what the stand-in's unit diagonal leaves over.
        pull = np.log(sd) / problem.log_sd_spread**2
        gradient = prior_dof * (diagonal(mode) / sd**2 - 1) - pull
        change = gradient / (2 * min(n, prior_dof) + 2 + 1 / problem.log_sd_spread**2)
        sd = sd * np.exp(np.clip(change / 2, -0.3, 0.3))
        if problem.is_partial:
            step = _equivalent_scatter(problem, mode) + floor - scatter
            whitening = basis / np.sqrt(values + variances) / found[0][:, None]
            change = np.append(change, diagonal(whitening.T @ step @ whitening))
            scatter = scatter + 0.8 * step
        if np.abs(change).max() < 0.005:
            break
    return found


def _equivalent_scatter(problem: CovarianceProblem, covariance: Array) -> Array:
    """The scatter whose plain Gaussian likelihood has the same gradient here as the partial one."""
    dof = problem.pooling + len(covariance) + 1 + problem.counts
    shares = np.linalg.solve(problem.pooling * covariance + problem.scatters, problem.scatters)
    scatter = covariance @ np.tensordot(dof, shares, axes=1)
    return (scatter + scatter.T) / 2
