import arviz as az
import matplotlib
import numpy as np
import pytest
from scipy import stats
from scipy.integrate import trapezoid

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, Prior, load

FIXED = {"prior": Prior(eta=2, sd=0.4, mean=[6, 3], mean_weight=0.2), "heavy_tails": False}


def log_density(model, row, k):
    """In the features' own units, as the mean over draws."""
    draws = zip(*model.parameter_draws(1000), strict=True)
    return np.log(
        np.mean([stats.multivariate_normal(means[k], covariances[k]).pdf(row) for means, covariances in draws])
    )


@pytest.mark.parametrize(
    "model", [BayesianDiscriminant("shared", random_state=0, **FIXED), ConjugateDiscriminant("separate", **FIXED)]
)
def test_loo_agrees_with_exact_refits(iris, model):
    X, y = iris[0].to_numpy()[50::5, :2], np.repeat([0, 1], 10)
    loo = az.loo(model.fit(X, y).inference_data(X, y), pointwise=True)
    refits = np.array([log_density(model.fit(np.delete(X, i, 0), np.delete(y, i)), X[i], y[i]) for i in range(len(y))])
    assert abs(loo.elpd - refits.sum()) < min(loo.se, 1)
    assert np.abs(loo.elpd_i - refits).mean() < 0.07


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_whole_workflow_runs_on_a_loaded_default_fit(iris, tmp_path):
    matplotlib.use("Agg")
    X, y = np.exp(iris[0].iloc[50::2, 2:]), iris[1][50::2]
    BayesianDiscriminant(random_state=0).fit(X, y).save(tmp_path / "model.nc")
    model = load(tmp_path / "model.nc")
    data, plain = (
        model.inference_data(X, y),
        ConjugateDiscriminant("shared", prior="reference").fit(X, y).inference_data(X, y),
    )
    np.testing.assert_allclose(data["posterior"]["mu"], model.posterior_["posterior"]["mu"])
    assert "observed_data" not in model.posterior_ and "prior" not in plain
    assert az.compare({"plain": plain, "learned": data}).index[0] == "learned"
    assert np.isfinite(az.psense_summary(data, var_names=["mu", "sd"])[["prior", "likelihood"]]).all(axis=None)
    assert 0.3 < az.bfmi(data)["energy"].min() < 1.5
    for plot in (az.plot_ppc_dist, az.plot_energy, az.plot_prior_posterior):
        plot(data, backend="matplotlib")
    replicated = data["posterior_predictive"]["x"].median(["chain", "draw", "row"])
    np.testing.assert_allclose(replicated, X.median(), rtol=0.15)
    matplotlib.pyplot.close("all")


def test_the_likelihood_is_a_density_on_the_features_own_scale_with_holes_and_limits():
    y = np.arange(60) % 2
    X = np.exp(0.7 * np.random.default_rng(0).normal(size=(60, 2)) + y[:, None])
    model, grid = ConjugateDiscriminant(heavy_tails=False).fit(X, y), np.sinh(np.linspace(-5, 9, 1401))
    assert model.settings_["transformed"].any()
    rows = np.column_stack([np.full(len(grid) + 2, 1.5, dtype=object), np.array([*grid, np.nan, "<1.2"], dtype=object)])
    densities = np.exp(
        model.inference_data(rows, np.zeros(len(rows), dtype=int))["log_likelihood"]["x"][0, :20].to_numpy()
    )
    np.testing.assert_allclose(trapezoid(densities[:, :-2], grid), densities[:, -2], rtol=0.005)
    np.testing.assert_allclose(trapezoid(densities[:, :-2] * (grid < 1.2), grid), densities[:, -1], rtol=0.04)


@pytest.mark.parametrize("estimator", [BayesianDiscriminant, ConjugateDiscriminant])
def test_the_log_prior_is_scipys_up_to_a_constant(iris, estimator):
    X, y = iris[0].to_numpy()[50::10, :2], np.repeat([0, 1], 5)
    model = estimator("shared", prior=Prior(eta=2, sd=0.4, mean=5, mean_weight=0.5), heavy_tails=False)
    data = model.fit(X, y).inference_data(X, y)
    mu, sd, corr = (data["posterior"][name].to_numpy()[0, :50] for name in ("mu", "sd", "corr"))
    laws = [stats.multivariate_normal([5, 5], c * np.outer(s, s) / 0.5) for s, c in zip(sd, corr, strict=True)]
    expected = [law.logpdf(means).sum() for law, means in zip(laws, mu, strict=True)]
    assert np.ptp(data["log_prior"]["mu"].to_numpy()[0, :50] - expected) < 1e-8
    if estimator is ConjugateDiscriminant:
        expected = [stats.invwishart(7, 4 * 0.4**2 * np.eye(2)).logpdf(0.5 * law.cov) for law in laws]
    else:
        expected = np.log(1 - corr[:, 0, 1] ** 2) + stats.norm(np.log(0.4), 0.5).logpdf(np.log(sd)).sum(axis=1)
    assert np.ptp(data["log_prior"]["cov"].to_numpy()[0, :50] - expected) < 1e-8
