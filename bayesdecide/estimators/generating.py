"""What a fitted model says of the population: new rows, parameters and its own error rates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix, best_action
from bayesdecide.error_rates import simulated_action_rates
from bayesdecide.estimators.deciding import Deciding
from bayesdecide.predictive import Predictive
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.predictive.mixture import Mixture
from bayesdecide.preparation.space import WIDE_FEATURES


class Generating(Deciding):
    """Simulation from a fitted model."""

    def sample(self, n_per_class: Any, random_state: Any = None) -> tuple[Any, Array]:
        """Draw new rows and their labels from the predictive.

        `n_per_class` is one number, or one per class. The rows have the training columns, as a DataFrame if
        those had names; columns that the model left out are NaN.
        """
        self._check_narrow()
        state, rng = self._fitted(), np.random.default_rng(random_state)
        schema, sizes = state.training.schema, np.broadcast_to(n_per_class, len(self.classes_))
        uniforms = [np.maximum(rng.random((size, len(state.columns.kept) + 2)), 1e-300) for size in sizes]
        values = np.full((sizes.sum(), len(schema.names)), np.nan)
        predictive = state.fit.predictive()
        values[:, state.columns.kept] = np.concatenate(
            [predictive.rows_from_uniforms(*pair) for pair in enumerate(uniforms)]
        )
        return pd.DataFrame(values, columns=schema.names) if schema.named else values, self.classes_.repeat(sizes)

    def parameter_draws(self, n: int = 1000) -> tuple[Array, Array]:
        """About `n` draws of the means (draw, class, feature) and covariances (draw, class, feature, feature).

        They are in the features' own units; the plug-in path has just one.
        """
        self._check_narrow()
        means, covariances = zip(*(each.in_own_units() for each in self._fitted().fit.populations(n)), strict=True)
        full = [np.broadcast_to(c, (*m.shape, m.shape[-1])) for m, c in zip(means, covariances, strict=True)]
        return np.concatenate(means), np.concatenate(full)

    def error_rates(self, costs: Any = None, prevalence: Any = None, tolerance: float = 1e-3) -> pd.DataFrame:
        """The model's own P(action given truth), to within `tolerance`, with the truth in rows.

        These are the rates if new rows follow the model. Cross-validation does not assume that.
        """
        matrix = self._costs(costs)
        return matrix.label(self._action_rates(matrix, self._prevalence(prevalence), tolerance))

    def expected_cost(self, costs: Any = None, prevalence: Any = None) -> float:
        """The cost per case that follows from `error_rates` at the prevalence in force."""
        rates = self.error_rates(costs, prevalence).to_numpy()
        return float(self._prevalence(prevalence) @ (rates * self._costs(costs).values).sum(axis=1))

    def _action_rates(self, costs: CostMatrix, prevalence: Array, tolerance: float) -> Array:
        self._check_narrow()
        mixture = cast(Mixture, self._fitted().fit.predictive())
        (n_classes, n_actions), size = costs.values.shape, len(self.features_) + 2
        exact, rough = (_rule(costs, prevalence, each) for each in (mixture, mixture.matched))

        def rates_of(choose: Callable[[Array], Array], n_outcomes: int, error: float) -> Array:
            return simulated_action_rates(
                mixture.rows_from_uniforms, choose, n_classes, n_outcomes, size, tolerance=error
            )

        def change(rows: Array) -> Array:
            before, after = rough(rows), exact(rows)
            return np.where(before == after, 0, before * n_actions + after)

        if mixture.parts[0].draws.n_draws == 1:
            return rates_of(exact, n_actions, tolerance)
        # The cheap rule takes the many rows. It seldom differs from the exact one, so few rows correct it.
        moves = rates_of(change, n_actions**2, 0.7 * tolerance).reshape(n_classes, n_actions, n_actions)
        rates = np.maximum(rates_of(rough, n_actions, 0.7 * tolerance) + moves.sum(axis=1) - moves.sum(axis=2), 0)
        return rates / rates.sum(axis=1, keepdims=True)

    def _check_narrow(self) -> None:
        if self._has_posterior and len(self.features_) > WIDE_FEATURES:
            raise ValueError(
                f"Simulating from the posterior takes at most {WIDE_FEATURES} features, and this model has "
                f"{len(self.features_)}. Estimate error rates by cross-validation instead."
            )


class PosteriorRates(Generating):
    """For estimators with a posterior."""

    def error_rate_draws(
        self, costs: Any = None, prevalence: Any = None, draws: int = 240, rows: int = 1024
    ) -> pd.DataFrame:
        """The posterior of this rule's true error rates and risk.

        Each of about `draws` populations from the posterior supplies `rows` quasi-random rows per class,
        on which the fitted rule is scored.

        Returns
        -------
        DataFrame
            A row per draw, a column per (truth, action), and ``"risk"``: the expected cost per case.
        """
        from scipy.stats.qmc import Sobol

        self._check_narrow()
        matrix, shares = self._costs(costs), self._prevalence(prevalence)
        choose, (n_classes, n_actions) = _rule(matrix, shares, self._fitted().fit.predictive()), matrix.values.shape
        sequence, rates = Sobol(len(self.features_) + 1, rng=0), []
        for populations in self._fitted().fit.populations(draws):
            for draw in range(len(populations.means)):
                uniforms = sequence.random(2 ** int(np.ceil(np.log2(rows)))) + 2.0**-31
                chosen = [choose(populations.rows_from_uniforms(draw, k, uniforms)) for k in range(n_classes)]
                rates.append([np.bincount(each, minlength=n_actions) / len(each) for each in chosen])
        pairs = pd.MultiIndex.from_product([matrix.classes, matrix.actions], names=["truth", "action"])
        table = pd.DataFrame(np.reshape(rates, (len(rates), -1)), columns=pairs).rename_axis("draw")
        return table.assign(risk=(matrix.values * rates).sum(axis=2) @ shares)


def _rule(costs: CostMatrix, prevalence: Array, predictive: Predictive) -> Callable[[Array], Array]:
    return lambda rows: best_action(class_probabilities(lambda _: predictive, rows, False, prevalence), costs.values)[0]
