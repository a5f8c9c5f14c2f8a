"""The costs and prevalence at which a table is scored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from bayesdecide.arrays import Array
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

    def describe(self) -> str:
        """The prevalence, where it came from, and the costs in words."""
        shares = zip(self.costs.classes, self.prevalence, strict=True)
        words = ", ".join(f"{quoted(label)}: {share:.3g}" for label, share in shares)
        return f"Prevalence, {self.prevalence_source} ({words}).\n{self.costs.describe()}"
