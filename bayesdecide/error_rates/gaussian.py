"""Action rates of the Bayes rule for Gaussian classes."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from bayesdecide.arrays import Array, log_or_minus_inf, softmax
from bayesdecide.decision import best_action
from bayesdecide.error_rates.quadratic_form import QuadraticForm
from bayesdecide.error_rates.simulation import simulated_rates
from bayesdecide.error_rates.two_class import two_class_action_rates
from bayesdecide.predictive.gaussian import Gaussians


def gaussian_action_rates(
    means: Array,
    covariances: Array,
    prevalence: Array,
    cost_values: Array,
    *,
    population: tuple[Array, Array] | None = None,
    tolerance: float = 1e-3,
) -> Array:
    """P(action | truth), [classes, actions], of the rule of least expected cost for Gaussian classes.

    Two classes with one covariance have a closed form, with or without reject actions. Two classes
    with two covariances are solved by numerical inversion, and more classes by quasi-Monte Carlo.

    Parameters
    ----------
    means, covariances : arrays [classes, features] and [classes, features, features]
        The Gaussians that the rule assumes.
    prevalence : array [classes]
    cost_values : array [classes, actions]
        Rows are the truth.
    population : (means, covariances), optional
        The Gaussians that the cases come from, if not those that the rule assumes.
    tolerance : float
        The accuracy of each rate where there is no closed form.
    """
    prevalence, cost_values = np.asarray(prevalence, dtype=float), np.asarray(cost_values, dtype=float)
    rule = Gaussians.from_covariances(means, covariances)
    truth = rule if population is None else Gaussians.from_covariances(*population)
    n_classes, n_actions = cost_values.shape
    if n_classes == 2:
        scores = [_log_density_ratio(rule, truth, k) for k in range(2)]
        return two_class_action_rates(scores, prevalence, cost_values, tolerance)

    log_densities, dimension = (_linear_scores if rule.is_shared else _quadratic_scores)(rule, truth)
    log_prevalence = log_or_minus_inf(prevalence)

    def tally(uniforms: Array) -> tuple[Array, Array]:
        normals = ndtri(uniforms)
        scores = np.array([log_densities(k, normals) for k in range(n_classes)])
        actions = best_action(softmax(scores + log_prevalence, axis=2).reshape(-1, n_classes), cost_values)[0]
        # The rule's densities say where a row came from only if they are the population's.
        sources = softmax(scores, axis=2) if population is None else np.eye(n_classes)[:, None].repeat(len(normals), 1)
        return np.moveaxis(sources, 2, 0), np.eye(n_actions)[actions.reshape(n_classes, -1)]

    return simulated_rates(tally, n_classes, dimension, tolerance)[0]


def _log_density_ratio(rule: Gaussians, truth: Gaussians, k: int) -> QuadraticForm:
    """The law of the rule's log f1(x) - log f0(x) when x comes from true class k."""
    shifts, maps = rule.residuals_of(truth, k)
    slopes = shifts[0] @ maps[0] - shifts[1] @ maps[1]
    constant = (shifts[0] @ shifts[0] - shifts[1] @ shifts[1]) / 2 + (rule.log_dets[0] - rule.log_dets[-1]) / 2
    if rule.is_shared:
        return QuadraticForm(np.zeros_like(slopes), slopes, constant)
    squares, axes = np.linalg.eigh((maps[0].T @ maps[0] - maps[1].T @ maps[1]) / 2)
    return QuadraticForm(squares, slopes @ axes, constant)


# Log densities [n, classes], up to a constant per row, of rows of class k made from normals [n, dimension].
_Scores = Callable[[int, Array], Array]


def _linear_scores(rule: Gaussians, truth: Gaussians) -> tuple[_Scores, int]:
    """With one covariance the scores are jointly normal in at most classes - 1 dimensions."""
    n_classes, n_features = rule.means.shape
    dimension = min(n_classes - 1, n_features)
    laws = []
    for k in range(n_classes):
        shifts, maps = rule.residuals_of(truth, k)
        _, lengths, axes = np.linalg.svd(((shifts[k] - shifts) @ maps[0]).T, full_matrices=False)
        laws.append((-(shifts**2).sum(axis=1) / 2, (lengths[:, None] * axes)[:dimension]))
    return lambda k, normals: laws[k][0] + normals @ laws[k][1], dimension


def _quadratic_scores(rule: Gaussians, truth: Gaussians) -> tuple[_Scores, int]:
    laws = [rule.residuals_of(truth, k) for k in range(len(rule.means))]

    def log_densities(k: int, normals: Array) -> Array:
        residuals = (shift + normals @ map_.T for shift, map_ in zip(*laws[k], strict=True))
        return -np.column_stack([np.einsum("ij,ij->i", r, r) for r in residuals]) / 2 - rule.log_dets / 2

    return log_densities, rule.means.shape[1]
