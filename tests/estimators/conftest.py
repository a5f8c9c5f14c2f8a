import pytest

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant

MAKERS = {
    "lda": PluginDiscriminant,
    "qda": lambda **options: PluginDiscriminant("separate", **options),
    "conjugate": ConjugateDiscriminant,
    "lkj": lambda **options: BayesianDiscriminant(**{"random_state": 0, "draws": 400} | options),
}


@pytest.fixture(params=MAKERS)
def make(request):
    """Each kind of estimator in turn."""
    return MAKERS[request.param]


@pytest.fixture(params=["conjugate", "lkj"])
def make_bayesian(request):
    return MAKERS[request.param]


@pytest.fixture
def tolerance(make):
    """How far apart two fits of the same data may be: rounding, or Monte Carlo error."""
    return 0.04 if make is MAKERS["lkj"] else 1e-7
