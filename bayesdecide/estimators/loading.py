"""An estimator from a model file."""

import os

from bayesdecide.estimators.base import Discriminant
from bayesdecide.estimators.bayesian import BayesianDiscriminant
from bayesdecide.estimators.conjugate import ConjugateDiscriminant
from bayesdecide.estimators.custom import CustomDiscriminant
from bayesdecide.estimators.plugin import PluginDiscriminant
from bayesdecide.persistence.layout import load_model
from bayesdecide.progress import shows_progress

_ESTIMATORS = (PluginDiscriminant, ConjugateDiscriminant, BayesianDiscriminant, CustomDiscriminant)


@shows_progress("Loading")
def load(path: str | os.PathLike[str]) -> Discriminant:
    """Read a model that `save` wrote. It decides exactly as the saved one did, and loading runs no code."""
    model, stakes, metadata = load_model(path)
    (estimator,) = (each for each in _ESTIMATORS if each.engine_type is type(model.engine))
    schema = model.evidence.schema
    covariates = [schema.names[j] if schema.named else j for j in schema.covariates] or None
    return estimator(**vars(model.engine), **stakes, covariates=covariates)._adopt(model, metadata)
