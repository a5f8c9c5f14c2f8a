"""A paragraph for the methods section of a paper."""

from importlib.metadata import version
from platform import python_version

import numpy as np

from bayesdecide import __version__
from bayesdecide.estimators import BayesianDiscriminant
from bayesdecide.evaluation import METHODS, PROBABILITY_FLOOR, Comparison
from bayesdecide.messages import counted, listed, quoted

_LIBRARIES = ["NumPy", "SciPy", "scikit-learn"]
_SAMPLING_LIBRARIES = ["PyMC", "nutpie"]


def methods_paragraph(comparison: Comparison) -> str:
    """What was done, with the versions and the seed that repeat it."""
    design, names = comparison.design, [*comparison.results, *comparison.failures]
    labels = design.labels
    methods = "; ".join(f"{name}, {METHODS[name].description}" if name in METHODS else name for name in names)
    shares = ", ".join(
        f"{share:.3g} for {quoted(label)}"
        for label, share in zip(labels.classes, design.stakes.prevalence, strict=True)
    )
    is_sampled = any(METHODS[name].estimator is BayesianDiscriminant for name in names if name in METHODS)
    covariates = [] if comparison.covariates is None else np.atleast_1d(comparison.covariates).tolist()
    sentences = [
        f"We evaluated {counted(len(names), 'classifier')} ({methods}) on {counted(len(labels.rows), 'row')} "
        f"in {len(labels.classes)} classes, by {design.description}.",
        f"Not all could be fitted in every fold, which excluded {', '.join(comparison.failures)}."
        if comparison.failures
        else "",
        f"Features were adjusted for {listed(covariates)} by regression within classes." if covariates else "",
        "Any priors and transforms were learned within each training fold.",
        "LKJ models were sampled with the No-U-Turn sampler." if is_sampled else "",
        f"Each held-out case was assigned the action of least expected cost, at prevalences of {shares} "
        f"({design.stakes.prevalence_source}).",
        design.stakes.costs.describe(between=" "),
        comparison.testing_method,
        f"For log loss, probabilities were floored at {PROBABILITY_FLOOR:g}.",
        f"{software(is_sampled)} with random seed {comparison.seed}.",
    ]
    return " ".join(filter(None, sentences))


def software(is_sampled: bool) -> str:
    libraries = [*_LIBRARIES, *(_SAMPLING_LIBRARIES if is_sampled else ())]
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    return f"The analysis used bayesdecide {__version__} (Python {python_version()}, {versions})"
