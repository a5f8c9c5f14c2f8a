"""The estimators: scikit-learn's interface over inference and decision."""

from bayesdecide.analysis.boundary import Boundary
from bayesdecide.estimators.bayesian import BayesianDiscriminant
from bayesdecide.estimators.conjugate import ConjugateDiscriminant
from bayesdecide.estimators.custom import CustomDiscriminant
from bayesdecide.estimators.loading import load
from bayesdecide.estimators.plugin import PluginDiscriminant
from bayesdecide.inference.priors import Prior

__all__ = [
    "BayesianDiscriminant",
    "Boundary",
    "ConjugateDiscriminant",
    "CustomDiscriminant",
    "PluginDiscriminant",
    "Prior",
    "load",
]
