"""What a fitted model says of the population: new rows, and its own error rates."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, blocks
from bayesdecide.data.cells import Cells
from bayesdecide.decision import CostMatrix, best_action
from bayesdecide.error_rates import gaussian_action_rates, simulated_rates
from bayesdecide.fitted.actions import quick_probabilities, with_close_calls_in_full
from bayesdecide.fitted.model import Model
from bayesdecide.inference.populations import Populations
from bayesdecide.predictive.gaussian import Gaussians
from bayesdecide.progress import tracked

# Simulated rows are scored in batches of this many cells: enough for threads to pay, and small in memory.
ROWS_TIMES_FEATURES = 2**19
# The accuracy of a rate. A posterior is dearer to simulate, and its few rows tell far less than this.
PLUGIN_TOLERANCE, BAYESIAN_TOLERANCE = 0.001, 0.003
# Rows under all the draws are far dearer than others, so they may use up most of it.
CORRECTION_SHARE = 0.8


def new_rows(model: Model, sizes: Array, rng: np.random.Generator) -> Any:
    """So many rows of each class from the predictive, with the training columns."""
    model.check_narrow()
    schema, predictive = model.evidence.schema, model.posterior.predictive()
    uniforms = [np.maximum(rng.random((size, len(model.features) + 2)), 1e-300) for size in sizes]
    return schema.decode(
        model.as_encoded(np.concatenate([predictive.rows_from_uniforms(*pair) for pair in enumerate(uniforms)]))
    )


def action_rates(model: Model, costs: CostMatrix, prevalence: Array, tolerance: float | None) -> Array:
    """P(action given truth) for rows from the predictive."""
    model.check_narrow()
    mixture, (n_classes, n_actions) = model.posterior.predictive(), costs.values.shape
    if isinstance(mixture, Gaussians):
        rule = mixture.means, mixture.covariances, prevalence, costs.values
        return gaussian_action_rates(*rule, tolerance=PLUGIN_TOLERANCE if tolerance is None else tolerance)

    def tally(uniforms: Array, is_correction: bool) -> tuple[Array, Array]:
        rows, origins = mixture.rows_with_origins(uniforms)
        cells = Cells(model.as_real_rows(np.vstack(rows)), is_complete=True)
        quick = quick_probabilities(model, cells, prevalence)
        taken = _taken(quick, costs)
        if is_correction:
            taken = _taken(with_close_calls_in_full(model, cells, prevalence, costs.values, quick), costs) - taken
        return origins, taken.reshape(n_classes, -1, n_actions)

    def rates_of(is_correction: bool, error: float) -> tuple[Array, float]:
        return simulated_rates(partial(tally, is_correction=is_correction), n_classes, len(model.features) + 2, error)

    tolerance = BAYESIAN_TOLERANCE if tolerance is None else tolerance
    if not mixture.is_sampled:
        return rates_of(False, tolerance)[0]
    # The quick rule takes the many rows. It seldom differs from the full one, so few rows correct it.
    correction, error = rates_of(True, CORRECTION_SHARE * tolerance)
    rates = np.maximum(rates_of(False, np.sqrt(tolerance**2 - error**2))[0] + correction, 0)
    return rates / rates.sum(axis=1, keepdims=True)


def action_rate_draws(model: Model, matrix: CostMatrix, shares: Array, draws: int, rows: int) -> pd.DataFrame:
    """The rates and risk of the fitted rule in each of some populations from the posterior."""

    def taken(sample: Array) -> Array:
        # The quick rule differs from the full one by less than the noise of so few rows.
        proba = quick_probabilities(model, Cells(model.as_real_rows(sample), is_complete=True), shares)
        return _taken(proba, matrix)

    rates = class_means(model.populations(draws), taken, rows)
    pairs = pd.MultiIndex.from_product([matrix.classes, matrix.actions], names=["truth", "action"])
    table = pd.DataFrame(np.reshape(rates, (len(rates), -1)), columns=pairs).rename_axis("draw")
    table["risk", ""] = (matrix.values * rates).sum(axis=2) @ shares
    return table


def class_means(drawn: Sequence[Populations], statistic: Callable[[Array], Array], rows: int) -> Array:
    """The mean of a statistic (row, part) over quasi-random rows of each class, as (population, class, part)."""
    from scipy.stats.qmc import Sobol

    _, n_classes, n_features = drawn[0].means.shape
    sequence, size = Sobol(n_features + 1, rng=0), 2 ** int(np.ceil(np.log2(rows)))
    populations = [(each, draw) for each in drawn for draw in range(len(each.means))]

    def means_of(block: slice) -> Array:
        samples = []
        for each, draw in populations[block]:
            uniforms = sequence.random(size) + 2.0**-31
            samples += [each.rows_from_uniforms(draw, k, uniforms) for k in range(n_classes)]
        values = statistic(np.concatenate(samples))
        return values.reshape(-1, n_classes, size, values.shape[1]).mean(axis=2)

    some_at_a_time = blocks(len(populations), n_classes * size * n_features, ROWS_TIMES_FEATURES)
    return np.concatenate(tracked("Simulating populations", means_of, some_at_a_time))


def _taken(proba: Array, costs: CostMatrix) -> Array:
    """As (row, action): 1 for the action of least expected cost, and 0 for the others."""
    return np.eye(len(costs.actions))[best_action(proba, costs.values)[0]]
