"""The classifiers that `compare` and `study` know by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from bayesdecide.estimators import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant
from bayesdecide.messages import listed, quoted
from bayesdecide.validation.classifiers import last_step


class Method(NamedTuple):
    """A built-in method; `matches` is the plug-in method from which it differs only by averaging."""

    description: str
    estimator: type
    settings: dict[str, Any]
    matches: str | None = None


_GAUSSIAN_LKJ = {"power_transform": False, "heavy_tails": False, "progress": False}

METHODS = {
    "plugin-lda": Method("classical LDA", PluginDiscriminant, {"covariance": "shared"}),
    "plugin-qda": Method("classical QDA", PluginDiscriminant, {"covariance": "separate"}),
    "predictive-lda": Method(
        "LDA averaged over its parameters under the reference prior",
        ConjugateDiscriminant,
        {"covariance": "shared", "prior": "reference"},
        "plugin-lda",
    ),
    "predictive-qda": Method(
        "QDA averaged over its parameters under the reference prior",
        ConjugateDiscriminant,
        {"covariance": "separate", "prior": "reference"},
        "plugin-qda",
    ),
    "conjugate": Method("a Bayesian model in closed form, with learned priors", ConjugateDiscriminant, {}),
    "lkj": Method(
        "a Bayesian model that is sampled, with learned LKJ priors", BayesianDiscriminant, {"progress": False}
    ),
    "lkj-lda": Method(
        "Gaussian LDA under the LKJ prior",
        BayesianDiscriminant,
        {"covariance": "shared"} | _GAUSSIAN_LKJ,
        "plugin-lda",
    ),
    "lkj-qda": Method(
        "Gaussian QDA under the LKJ prior",
        BayesianDiscriminant,
        {"covariance": "separate"} | _GAUSSIAN_LKJ,
        "plugin-qda",
    ),
}

DEFAULT_METHODS = ("plugin-lda", "plugin-qda", "predictive-lda", "predictive-qda", "conjugate", "lkj")


def choose_methods(methods: Any, extra: Any = (), exclude: Any = (), covariates: Any = None) -> dict[str, Any]:
    """Built-in names and classifiers, by the name that each goes under. See `compare`."""
    chosen: dict[str, Any] = {}
    for name, method in [*_named(methods), *_named(extra)]:
        if name in chosen or (name in METHODS and method != name):
            raise ValueError(f"The name {quoted(name)} is taken; give classifiers names of their own in a mapping.")
        chosen[name] = method
    excluded = [exclude] if isinstance(exclude, str) else list(exclude or ())
    if unknown := [name for name in excluded if name not in chosen and name not in METHODS]:
        raise ValueError(f"Cannot exclude {listed(unknown)}: the methods are {listed(chosen)}.")
    if not (kept := {name: _build(method, covariates) for name, method in chosen.items() if name not in excluded}):
        raise ValueError(f"No method is left; choose among {listed(METHODS)}.")
    return kept


def matched_pairs(names: list[str]) -> list[tuple[str, str]]:
    """(Bayesian, plug-in) pairs among `names` that share likelihood and covariance structure."""
    matches = {name: METHODS[name].matches for name in names if name in METHODS}
    return [(name, match) for name, match in matches.items() if match is not None and match in names]


def _named(methods: Any) -> list[tuple[str, Any]]:
    if isinstance(methods, Mapping):
        return [(str(name), method) for name, method in methods.items()]
    if isinstance(methods, str) or hasattr(methods, "fit"):
        methods = [methods]
    return [(m if isinstance(m, str) else type(last_step(m)).__name__, m) for m in methods or ()]


def _build(method: Any, covariates: Any) -> Any:
    if hasattr(method, "fit") and not isinstance(method, type):
        return method
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"Unknown method {quoted(method)}. Give a classifier instance or one of {listed(METHODS)}.")
    return METHODS[method].estimator(**METHODS[method].settings, covariates=covariates)
