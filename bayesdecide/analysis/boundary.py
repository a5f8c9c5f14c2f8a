"""The boundary between two Gaussian classes, as a formula in the features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix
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
    """

    first: Any
    second: Any
    quadratic: pd.DataFrame | None
    linear: pd.Series
    constant: float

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
        return cls(*labels, None if model.is_shared else quadratic, linear, float(levels[1] - levels[0]))

    @property
    def cut_points(self) -> list[float]:
        """With one feature, the values at which the decision changes."""
        if len(self.linear) != 1:
            raise AttributeError("Only a model of one feature has cut points.")
        curve = 0 if self.quadratic is None else self.quadratic.iloc[0, 0]
        roots = np.roots([curve, self.linear.iloc[0], self.constant])
        return sorted(roots[np.isreal(roots)].real.tolist())

    def __str__(self) -> str:
        return f"Decide {quoted(self.second)} rather than {quoted(self.first)} where {self._condition()}"

    def _condition(self) -> str:
        names = self.linear.index
        if len(names) == 1 and len(cuts := self.cut_points) == 1:
            return f"{names[0]} {'>' if self.linear.iloc[0] > 0 else '<'} {cuts[0]:.5g}"
        terms = [(weight, f" {name}") for name, weight in self.linear.items()]
        if self.quadratic is not None:
            cells = self.quadratic.to_numpy()
            pairs = zip(*np.triu_indices(len(names)), strict=True)
            terms[:0] = [(cells[i, j] * (1 + (i != j)), f" {names[i]}*{names[j]}") for i, j in pairs]
        text = " ".join(
            f"{'-' if weight < 0 else '+'} {abs(weight):.6g}{name}" for weight, name in [*terms, (self.constant, "")]
        )
        return f"{text.removeprefix('+ ')} > 0"
