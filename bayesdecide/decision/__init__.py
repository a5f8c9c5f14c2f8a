"""From class probabilities to the action of least expected cost, for any classifier."""

from bayesdecide.decision.costs import CostMatrix
from bayesdecide.decision.prevalence import parse_prevalence, reweight
from bayesdecide.decision.rules import adjusted_prevalence, best_action, threshold
from bayesdecide.decision.table import decide, decision_columns

__all__ = [
    "CostMatrix",
    "adjusted_prevalence",
    "best_action",
    "decide",
    "decision_columns",
    "parse_prevalence",
    "reweight",
    "threshold",
]
