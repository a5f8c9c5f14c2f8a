"""The boundary between two Gaussian classes, as a formula in the features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix
from bayesdecide.error_rates import action_intervals
from bayesdecide.messages import quoted
from bayesdecide.predictive.gaussian import Gaussians


@dataclass(frozen=True, eq=False)
class Boundary:
    """Prefer `second` to `first` where ``x @ quadratic @ x + linear @ x + constant > 0``.

    Attributes
    ----------
    quadratic : DataFrame, or None for a shared covariance
    linear : Series
    constant : float
        It includes the prevalences and costs.
    actions, cuts : lists
        The whole rule, with any action that is no class: each action in turn as the formula's value rises, and
        the values at which the next takes over. Without such actions, the one cut is 0.
    """

    first: Any
    second: Any
    quadratic: pd.DataFrame | None
    linear: pd.Series
    constant: float
    actions: list[Any]
    cuts: list[float]

    @classmethod
    def between(
        cls,
        pair: Sequence[int],
        model: Gaussians,
        features: Sequence[Any],
        prevalence: Array,
        costs: CostMatrix,
    ) -> Boundary:
        i, j = pair
        regrets = np.array([costs.values[i, j] - costs.values[i, i], costs.values[j, i] - costs.values[j, j]])
        stakes = prevalence[[i, j]] * regrets
        if (stakes <= 0).any():
            raise ValueError(
                f"There is no boundary between {quoted(costs.classes[i])} and {quoted(costs.classes[j])}: "
                "both need a positive prevalence, and an error must cost more than a right answer."
            )
        groups = np.array(pair) % len(model.roots)
        whiteners, means = model.whiteners[groups], model.means[[i, j]]
        precisions = whiteners.mT @ whiteners
        slopes = np.einsum("kij,kj->ki", precisions, means)
        levels = np.log(stakes) - ((slopes * means).sum(axis=1) + model.log_dets[groups]) / 2
        quadratic = pd.DataFrame((precisions[0] - precisions[1]) / 2, index=features, columns=features)
        linear = pd.Series(slopes[1] - slopes[0], index=features)
        labels = costs.classes[i], costs.classes[j]
        open_actions = [i, j, *range(len(costs.classes), len(costs.actions))]
        cuts, chosen = action_intervals(costs.values[np.ix_(pair, open_actions)])
        actions = [costs.actions[open_actions[action]] for action in chosen]
        values = [0.0] if actions == list(labels) else (logit(cuts) + np.log(regrets[1] / regrets[0])).tolist()
        constant = float(levels[1] - levels[0])
        return cls(*labels, None if model.is_shared else quadratic, linear, constant, actions, values)

    @property
    def cut_points(self) -> list[float]:
        """With one feature, the values at which the decision changes."""
        if len(self.linear) != 1:
            raise AttributeError("Only a model of one feature has cut points.")
        curve = 0 if self.quadratic is None else self.quadratic.iloc[0, 0]
        roots = (root for cut in self.cuts for root in np.roots([curve, self.linear.iloc[0], self.constant - cut]))
        return sorted(float(root.real) for root in roots if np.isreal(root))

    def __str__(self) -> str:
        if not self.cuts:
            return f"Decide {quoted(self.actions[0])} whatever the features are"
        name, cuts, rises = self._formula(), self.cuts, True
        if len(self.linear) == 1 and len(self.cut_points) == len(cuts) and self._is_straight:
            name, cuts, rises = self.linear.index[0], self.cut_points, self.linear.iloc[0] > 0
        if len(cuts) == 1:
            lower, upper = map(quoted, self.actions)
            return f"Decide {upper} rather than {lower} where {name} {'>' if rises else '<'} {cuts[0]:.5g}"
        *lower_actions, top = map(quoted, self.actions if rises else self.actions[::-1])
        steps = ", ".join(f"{action} up to {cut:.5g}" for action, cut in zip(lower_actions, cuts, strict=True))
        return f"By the value of {name}, decide {steps}, and {top} above that"

    @property
    def _is_straight(self) -> bool:
        return self.quadratic is None or not self.quadratic.to_numpy().any()

    def _formula(self) -> str:
        names = self.linear.index
        terms = [(weight, f" {name}") for name, weight in self.linear.items()]
        if self.quadratic is not None:
            cells = self.quadratic.to_numpy()
            pairs = zip(*np.triu_indices(len(names)), strict=True)
            terms[:0] = [(cells[i, j] * (1 + (i != j)), f" {names[i]}*{names[j]}") for i, j in pairs]
        text = " ".join(
            f"{'-' if weight < 0 else '+'} {abs(weight):.6g}{name}" for weight, name in [*terms, (self.constant, "")]
        )
        return text.removeprefix("+ ")
