"""The costs and prevalence at which a table is scored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from bayesdecide.arrays import Array
from bayesdecide.data.labels import class_position
from bayesdecide.decision import CostMatrix, parse_prevalence
from bayesdecide.messages import quoted


@dataclass(frozen=True, eq=False)
class Stakes:
    """The costs and the prevalence at which rules decide and are scored."""

    costs: CostMatrix
    prevalence: Array
    prevalence_source: str
    is_stated: bool = False

    @classmethod
    def parse(cls, costs: Any, prevalence: Any, classes: Any, counts: Array) -> Stakes:
        """Without a stated prevalence, take the shares of `counts`."""
        matrix = CostMatrix.parse(costs, classes)
        if prevalence is None:
            return cls(matrix, counts / counts.sum(), "the sample's shares")
        return cls(matrix, parse_prevalence(prevalence, classes), "as stated", is_stated=True)

    @classmethod
    def of_model(cls, model: Any, costs: Any = None, prevalence: Any = None) -> Stakes:
        """Those of a fitted estimator, unless others are given."""
        costs, prevalence = (
            model.costs if costs is None else costs,
            model.prevalence if prevalence is None else prevalence,
        )
        stakes = cls.parse(costs, prevalence, model.classes_, model.class_counts_)
        return stakes if stakes.is_stated else replace(stakes, prevalence_source="the training shares")

    def describe(self) -> str:
        """The prevalence, where it came from, and the costs in words."""
        shares = zip(self.costs.classes, self.prevalence, strict=True)
        words = ", ".join(f"{quoted(label)}: {share:.3g}" for label, share in shares)
        return f"Prevalence, {self.prevalence_source} ({words}).\n{self.costs.describe()}"

    def positive_position(self, positive: Any) -> int | None:
        """That of the class named, or else of `class_of_interest`."""
        positive = class_of_interest(self.costs, self.prevalence) if positive is None else positive
        return None if positive is None else class_position(positive, self.costs.classes)


def class_of_interest(costs: CostMatrix, prevalence: Array) -> Any:
    """Of two classes, the costlier to miss; failing that the rarer, and then the second. Of more, None."""
    if len(costs.classes) > 2:
        return None
    misses = costs.values[[0, 1], [1, 0]] - costs.values.diagonal()
    return costs.classes[max((0, 1), key=lambda k: (misses[k], -prevalence[k], k))]
