"""What a fitted model says of the population: new rows, and its own error rates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, blocks
from bayesdecide.data.cells import Cells
from bayesdecide.decision import CostMatrix, best_action
from bayesdecide.error_rates import gaussian_action_rates, simulated_action_rates
from bayesdecide.fitted.model import Model
from bayesdecide.inference.populations import Populations
from bayesdecide.predictive import Predictive
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.predictive.gaussian import Gaussians

# Simulated rows are scored in batches of this many cells: enough for threads to pay, and small in memory.
ROWS_TIMES_FEATURES = 2**19


def new_rows(model: Model, sizes: Array, rng: np.random.Generator) -> Any:
    """So many rows of each class from the predictive, with the training columns."""
    model.check_narrow()
    schema, predictive = model.evidence.schema, model.posterior.predictive()
    uniforms = [np.maximum(rng.random((size, len(model.features) + 2)), 1e-300) for size in sizes]
    return schema.decode(
        model.as_encoded(np.concatenate([predictive.rows_from_uniforms(*pair) for pair in enumerate(uniforms)]))
    )


def action_rates(model: Model, costs: CostMatrix, prevalence: Array, tolerance: float) -> Array:
    """P(action given truth) for rows from the predictive."""
    model.check_narrow()
    mixture = model.posterior.predictive()
    if isinstance(mixture, Gaussians):
        return gaussian_action_rates(mixture.means, mixture.covariances, prevalence, costs.values, tolerance=tolerance)
    (n_classes, n_actions), size = costs.values.shape, len(model.features) + 2
    exact, rough = (_rule(model, costs, prevalence, each) for each in (mixture, mixture.matched))

    def rates_of(choose: Callable[[Array], Array], n_outcomes: int, error: float) -> Array:
        return simulated_action_rates(mixture.rows_from_uniforms, choose, n_classes, n_outcomes, size, tolerance=error)

    def change(rows: Array) -> Array:
        before, after = rough(rows), exact(rows)
        return np.where(before == after, 0, before * n_actions + after)

    if not mixture.is_sampled:
        return rates_of(exact, n_actions, tolerance)
    # The cheap rule takes the many rows. It seldom differs from the exact one, so few rows correct it.
    moves = rates_of(change, n_actions**2, 0.7 * tolerance).reshape(n_classes, n_actions, n_actions)
    rates = np.maximum(rates_of(rough, n_actions, 0.7 * tolerance) + moves.sum(axis=1) - moves.sum(axis=2), 0)
    return rates / rates.sum(axis=1, keepdims=True)


def action_rate_draws(model: Model, matrix: CostMatrix, shares: Array, draws: int, rows: int) -> pd.DataFrame:
    """The rates and risk of the fitted rule in each of some populations from the posterior."""
    choose, n_actions = _rule(model, matrix, shares, model.posterior.predictive()), len(matrix.actions)
    rates = class_means(model.populations(draws), lambda sample: np.eye(n_actions)[choose(sample)], rows)
    pairs = pd.MultiIndex.from_product([matrix.classes, matrix.actions], names=["truth", "action"])
    table = pd.DataFrame(np.reshape(rates, (len(rates), -1)), columns=pairs).rename_axis("draw")
    return table.assign(risk=(matrix.values * rates).sum(axis=2) @ shares)


def class_means(drawn: Sequence[Populations], statistic: Callable[[Array], Array], rows: int) -> Array:
    """The mean of a statistic (row, part) over quasi-random rows of each class, as (population, class, part)."""
    from scipy.stats.qmc import Sobol

    _, n_classes, n_features = drawn[0].means.shape
    sequence, size, means = Sobol(n_features + 1, rng=0), 2 ** int(np.ceil(np.log2(rows))), []
    populations = [(each, draw) for each in drawn for draw in range(len(each.means))]
    for block in blocks(len(populations), n_classes * size * n_features, ROWS_TIMES_FEATURES):
        samples = []
        for each, draw in populations[block]:
            uniforms = sequence.random(size) + 2.0**-31
            samples += [each.rows_from_uniforms(draw, k, uniforms) for k in range(n_classes)]
        values = statistic(np.concatenate(samples))
        means.append(values.reshape(-1, n_classes, size, values.shape[1]).mean(axis=2))
    return np.concatenate(means)


def _rule(model: Model, costs: CostMatrix, prevalence: Array, predictive: Predictive) -> Callable[[Array], Array]:
    """The action on simulated rows."""

    def choose(rows: Array) -> Array:
        proba = class_probabilities(lambda _: predictive, Cells(model.as_real_rows(rows), is_complete=True), prevalence)
        return best_action(proba, costs.values)[0]

    return choose
