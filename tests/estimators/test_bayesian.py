import os
import signal
import subprocess
import sys
import threading

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError

from bayesdecide import BayesianDiscriminant, PluginDiscriminant, Prior, SamplingWarning
from bayesdecide.inference.lkj import diagnostics, sampler

PLAIN = {"power_transform": False, "heavy_tails": False, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("error::bayesdecide.SamplingWarning")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # ArviZ, on the constant diagonal of corr.
@pytest.mark.parametrize("covariance", ["shared", "separate", "partial"])
def test_the_posterior_is_labelled_in_own_units_and_works_with_arviz(iris, covariance):
    X, y = iris[0] * [1, 10, 100, 1000], iris[1]
    trace = BayesianDiscriminant(covariance, random_state=0).fit(X, y).posterior_
    posterior = trace["posterior"]
    assert posterior["mu"].sizes == {"chain": 4, "draw": 1000, "class": 3, "feature": 4}
    spread = X.groupby(y).std()
    gaps = posterior["mu"].mean(["chain", "draw"]).to_pandas() - X.groupby(y).mean()
    assert (gaps.abs() < 0.5 * spread.mean()).all(axis=None)
    ratios = posterior["sd"].mean(["chain", "draw"]).to_pandas() / (spread.mean() if covariance == "shared" else spread)
    assert 0.7 < ratios.to_numpy().min() <= ratios.to_numpy().max() < 1.4
    summary = az.summary(trace, round_to="none")
    assert summary["r_hat"].max() <= 1.01
    assert summary["ess_bulk"].min() > 1000


def test_arviz_plots_the_posterior(iris):
    import matplotlib.pyplot as plt

    trace = BayesianDiscriminant("shared", random_state=0, draws=200).fit(*iris).posterior_
    assert az.plot_forest(trace, var_names=["mu", "sd"], backend="matplotlib").viz["figure"].item().axes
    plt.close("all")


def test_a_seed_repeats_the_fit_and_a_drawn_seed_is_reported(iris):
    X, y = iris
    first = BayesianDiscriminant(draws=400).fit(X, y)
    again = BayesianDiscriminant(draws=400, random_state=first.seed_).fit(X, y)
    other = BayesianDiscriminant(draws=400, random_state=first.seed_ + 1).fit(X, y)
    pd.testing.assert_frame_equal(first.decide(X), again.decide(X), check_exact=True)
    assert not np.array_equal(first.predict_proba(X), other.predict_proba(X))


@pytest.mark.parametrize(("covariance", "classical"), [("shared",) * 2, ("separate",) * 2, ("partial", "separate")])
def test_with_much_data_full_bayes_is_plug_in(covariance, classical):
    rng, y = np.random.default_rng(0), np.arange(60_000) % 2
    X = rng.normal(size=(len(y), 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]] * (1 + 0.5 * y[:, None]) + y[:, None]
    bayes = BayesianDiscriminant(covariance, **PLAIN).fit(X, y).predict_proba(X[:500])
    np.testing.assert_allclose(bayes, PluginDiscriminant(classical).fit(X, y).predict_proba(X[:500]), atol=0.01)


def test_short_chains_are_lengthened(iris):
    model = BayesianDiscriminant("shared", draws=50, random_state=0).fit(*iris)
    assert model.diagnostics_.converged
    assert model.posterior_["posterior"].sizes["draw"] > 50


def test_chains_that_still_fall_short_bring_a_plain_warning(iris, monkeypatch):
    monkeypatch.setattr(diagnostics, "ESS_LIMIT", 10**6)
    with pytest.warns(SamplingWarning, match="worth fewer than"):
        model = BayesianDiscriminant("shared", draws=50, random_state=0).fit(*iris)
    assert "FAILED" in model.summary()


def test_divergences_are_met_with_more_care_and_then_a_warning(iris, monkeypatch):
    reckless = (75, 0.02)
    monkeypatch.setattr(sampler, "CARE", [reckless, *sampler.CARE])
    assert BayesianDiscriminant("shared", random_state=0).fit(*iris).diagnostics_.divergences == 0
    monkeypatch.setattr(sampler, "CARE", [reckless])
    with pytest.warns(SamplingWarning, match="could not follow"):
        BayesianDiscriminant("shared", draws=100, random_state=0).fit(*iris)


def test_priors_are_in_the_users_units_and_can_be_drawn_from(iris):
    X, y = iris
    centre, sd = {name: 10.0 * j for j, name in enumerate(X)}, dict(zip(X.columns[::-1], [4, 3, 2, 1], strict=True))
    model = BayesianDiscriminant("shared", prior=Prior(3, sd, 0.2, centre, 0.25), **PLAIN)
    trace = model.sample_prior_predictive(X, y, draws=4000)
    prior, rows = trace["prior"], trace["prior_predictive"]["x"][0, :, 0]
    assert stats.kstest(prior["sd"][0, :, 2], stats.lognorm(0.2, scale=3).cdf).pvalue > 0.001
    assert stats.kstest((prior["corr"][0, :, 3, 1] + 1) / 2, stats.beta(4, 4).cdf).pvalue > 0.001
    np.testing.assert_allclose(rows.mean("draw"), [0, 10, 20, 30], atol=0.6)
    np.testing.assert_allclose(rows.std("draw"), np.sqrt(5) * np.exp(0.04) * np.arange(1, 5), rtol=0.05)
    assert "mean as given" in model.fit(X, y).summary()


@pytest.mark.parametrize(
    ("prior", "message"),
    [(Prior(sd=[1, 2]), "each of the 4 features"), (Prior(mean={"typo": 1}), "'typo'"), (Prior(sd=0), "positive")],
)
def test_bad_priors_name_the_cause(iris, prior, message):
    with pytest.raises(ValueError, match=message):
        BayesianDiscriminant(prior=prior).fit(*iris)


def test_tables_past_the_limits_are_refused_before_sampling():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"at most 120 features.*ConjugateDiscriminant"):
        BayesianDiscriminant().fit(rng.normal(size=(50, 200)), np.arange(50) % 2)
    with pytest.raises(ValueError, match=r"GB of memory.*ConjugateDiscriminant"):
        BayesianDiscriminant().fit(rng.normal(size=(200, 100)), np.arange(200) % 40)


@pytest.mark.parametrize("refit", [False, True])
def test_an_interrupt_leaves_no_half_fitted_model(iris, monkeypatch, refit):
    model = BayesianDiscriminant(draws=400, random_state=0)
    before = model.fit(*iris).predict_proba(iris[0]) if refit else None
    run = sampler.run_nutpie
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.

    def interrupted(*arguments, **options):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        return run(*arguments, **options)

    monkeypatch.setattr(sampler, "run_nutpie", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(draws=100_000).fit(*load_wine(return_X_y=True))
    if refit:
        np.testing.assert_array_equal(model.predict_proba(iris[0]), before)
    else:
        with pytest.raises(NotFittedError):
            model.predict(iris[0])


def test_pymc_is_imported_only_to_compile(iris):
    BayesianDiscriminant("shared", draws=200, random_state=0).fit(*iris)
    script = (
        "import sys, numpy as np, bayesdecide as bd\n"
        "X, y = np.random.default_rng(0).normal(size=(30, 7)), [0, 1] * 15\n"
        "bd.ConjugateDiscriminant().fit(X, y).decide(X); assert 'nutpie' not in sys.modules\n"
        "bd.BayesianDiscriminant('shared', random_state=0).fit(X, y).decide(X); assert 'pymc' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
@pytest.mark.parametrize("name", ["biopsy", "cushings", "default", "fgl", "fish", "penguins", "wdbc"])
def test_awkward_real_tables_converge(dataset, name):
    X, y = dataset(name)
    model = BayesianDiscriminant(random_state=0).fit(X, y)
    assert model.diagnostics_.converged
    assert np.isfinite(model.decide(X[:200]).drop(columns="action")).all(axis=None)
