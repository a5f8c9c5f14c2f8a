"""Gaussian classification when data are few and errors cost different amounts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesdecide.decision import CostMatrix, adjusted_prevalence, decide, threshold
    from bayesdecide.error_rates import lda_error_rates
    from bayesdecide.estimators import (
        BayesianDiscriminant,
        ConjugateDiscriminant,
        CustomDiscriminant,
        PluginDiscriminant,
        Prior,
        load,
    )
    from bayesdecide.evaluation import compare, cost_scorer
    from bayesdecide.messages import DataWarning, SamplingWarning
    from bayesdecide.tables import read_table

__version__ = "0.1.0"

# Names load on first use, so that the command line starts at once.
_MODULES = {
    "decision": ["CostMatrix", "adjusted_prevalence", "decide", "threshold"],
    "error_rates": ["lda_error_rates"],
    "estimators": [
        "BayesianDiscriminant",
        "ConjugateDiscriminant",
        "CustomDiscriminant",
        "PluginDiscriminant",
        "Prior",
        "load",
    ],
    "evaluation": ["compare", "cost_scorer"],
    "messages": ["DataWarning", "SamplingWarning"],
    "tables": ["read_table"],
}

__all__ = [
    "BayesianDiscriminant",
    "ConjugateDiscriminant",
    "CostMatrix",
    "CustomDiscriminant",
    "DataWarning",
    "PluginDiscriminant",
    "Prior",
    "SamplingWarning",
    "adjusted_prevalence",
    "compare",
    "cost_scorer",
    "decide",
    "lda_error_rates",
    "load",
    "read_table",
    "threshold",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
