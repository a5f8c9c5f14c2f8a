"""The estimator of the predictive against exact values, and its stated error against its spread."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_wine

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, CustomDiscriminant, PluginDiscriminant, Prior
from bayesdecide.inference.lkj.engine import covariance_problems
from bayesdecide.inference.lkj.sampler import Job, sample_jobs
from bayesdecide.predictive import averaging
from bayesdecide.predictive.batches import ROWS_FOR_A_PATTERN
from bayesdecide.predictive.precisions import unpack
from bayesdecide.progress import Progress


def wine_sample(per_class, p=13):
    X, y = load_wine(return_X_y=True)
    train = np.concatenate([np.flatnonzero(y == k)[:per_class] for k in range(3)])
    return X[train, :p], y[train], np.delete(X[:, :p], train, axis=0)


def leave_out_the_bias(monkeypatch):
    monkeypatch.setattr(averaging, "COMMON_BIAS", 0)
    monkeypatch.setattr(averaging, "OWN_BIAS", 0)


def reference_draws(X, y, n, rng):
    """Exact draws under the reference prior with a shared covariance."""
    means = np.array([X[y == k].mean(axis=0) for k in range(3)])
    covariances = stats.invwishart.rvs(len(X) - 3, (X - means[y]).T @ (X - means[y]), n, rng)
    noise = rng.normal(size=(n, 3, X.shape[1])) @ np.linalg.cholesky(covariances).mT
    return means + noise / np.sqrt(len(X) / 3), covariances


def test_it_beats_the_plain_mean_and_converges_to_the_closed_form():
    X, y, new = wine_sample(8, p=8)
    exact = ConjugateDiscriminant("shared", prior="reference").fit(X, y).predict_proba(new)
    means, covariances = reference_draws(X, y, 40_000, np.random.default_rng(0))

    def error(n):
        return np.abs(
            CustomDiscriminant.from_draws(means[:n], covariances[:n], [8] * 3).predict_proba(new) - exact
        ).mean()

    logs = [
        [stats.multivariate_normal(m, c).logpdf(new) for m in ms]
        for ms, c in zip(means[:2000], covariances, strict=False)
    ]
    plain = softmax(np.logaddexp.reduce(logs, axis=0), axis=0).T
    assert error(2000) < np.abs(plain - exact).mean()
    assert error(40_000) < min(error(2000), 0.01)


def test_typicality_from_draws_is_the_closed_form():
    X, y, new = wine_sample(8, p=8)
    exact = ConjugateDiscriminant("shared", prior="reference").fit(X, y)
    sampled = CustomDiscriminant.from_draws(*reference_draws(X, y, 4000, np.random.default_rng(0)), [8] * 3)
    new[::2, 3] = np.nan
    np.testing.assert_allclose(sampled.decide(new)["typicality"], exact.decide(new)["typicality"], atol=0.04)


def test_the_lkj_predictive_matches_path_sampling_with_few_rows():
    """log f(x) is the integral over w of the mean log density under the posterior that gives x the weight w."""
    X, y, new = wine_sample(5, p=9)
    X, new = X[:, 1:], new[:, 1:]  # The first column has a wild cell, whose imputations would split the draws.
    prior = Prior(eta=3, mean_weight=0.5)
    model = BayesianDiscriminant("shared", prior=prior, heavy_tails=False, power_transform=False, random_state=0)
    proba = model.fit(X, y).predict_proba(new)
    doubtful = np.argsort(proba.max(axis=1))[:24:4]
    fit = model.model_.posterior
    (part,), (nodes, weights) = fit.mixture.parts, np.polynomial.legendre.leggauss(3)
    (problem,) = covariance_problems(part.space, fit.settings[0], fit.prior, separate=False)
    offsets = (part.space.project(new[doubtful]) - part.draws.locations) / np.sqrt(1 + part.draws.mean_variance[0])
    logs = np.zeros(offsets.shape[:2])
    for cell in np.ndindex(logs.shape):
        for root, weight in zip((nodes + 1) / 2, weights, strict=True):  # w = root ** 2
            offset = offsets[cell]
            tilted = replace(
                problem, scatters=problem.scatters + root**2 * np.outer(offset, offset), counts=problem.counts + root**2
            )
            (run,), _ = sample_jobs([Job([tilted], 1000)], 2, sum(cell), Progress("", enabled=False))
            covariances = unpack(run.covariances)
            deviance = np.linalg.slogdet(covariances)[1] + np.linalg.inv(covariances) @ offset @ offset
            logs[cell] -= weight * root * deviance.mean() / 2
    gaps = np.abs(proba[doubtful] - softmax(logs, axis=0).T).max(axis=1)
    assert gaps.mean() < 0.04
    assert gaps.max() < 0.1
    reference_noise = 0.015
    assert (gaps < 3 * np.hypot(model.decide(new[doubtful])["mc_error"], reference_noise)).all()


def test_seeds_agree_and_the_noise_in_mc_error_matches_their_spread(monkeypatch):
    leave_out_the_bias(monkeypatch)
    gaps = []
    for per_class in (4, 15):  # Fewer rows than features, and more.
        X, y, new = wine_sample(per_class)
        tables = [BayesianDiscriminant(random_state=seed).fit(X, y).decide(new) for seed in range(5)]
        proba = np.array([table[["p_0", "p_1", "p_2"]] for table in tables])
        gaps.extend(np.abs(proba[1:] - proba[:-1]).max(axis=2).ravel())
        stated = np.mean([table["mc_error"] ** 2 for table in tables])
        assert 0.6 < np.sqrt(proba.var(axis=0, ddof=1).max(axis=1).mean() / stated) < 1.6
    assert np.mean(gaps) <= 0.005
    assert np.quantile(gaps, 0.99) <= 0.05
    assert np.max(gaps) <= 0.15


@pytest.mark.parametrize(("covariance", "p", "pull"), [("shared", 10, 20), ("separate", 5, 10), ("partial", 8, 10)])
def test_intervals_under_a_strong_pull_are_the_weighted_quantiles_of_the_parameters(covariance, p, pull):
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    X, new = rng.normal(size=(30, p)) * (1 + 0.3 * y[:, None]) + 0.7 * y[:, None], rng.normal(0.35, size=(20, p))
    prior = Prior(eta=10, mean_weight=pull, sd=1, pooling=20)
    model = ConjugateDiscriminant(covariance, prior=prior, heavy_tails=False, prevalence=[0.5, 0.5]).fit(X, y)
    densities = np.array(
        [
            [stats.multivariate_normal(*each).pdf(new) for each in zip(means, covariances, strict=True)]
            for means, covariances in zip(*model.parameter_draws(2000), strict=True)
        ]
    )
    totals = densities.sum(axis=1)
    exact = np.quantile(densities[:, 1] / totals, [0.05, 0.95], axis=0, weights=totals, method="inverted_cdf")
    assert np.abs(model.decide(new)[["p_1_low", "p_1_high"]] - exact.T).mean(axis=None) < 0.02


def test_mc_error_counts_the_bias_that_other_seeds_cannot_show(monkeypatch):
    """One class's variance is log-normal, which no gamma fits. Quadrature gives the exact density of far rows."""
    p, scores, radii = 10, np.linspace(-12, 12, 4001), np.linspace(10, 120, 60)
    log_variances = np.outer([0.4, 0.02], scores) + np.array([[0], [2]])
    logs = -radii[:, None, None] / 2 * np.exp(-log_variances) - p / 2 * log_variances - scores**2 / 2
    exact = softmax(logsumexp(logs, axis=2), axis=1)[:, 0]
    new = np.sqrt(radii)[:, None] * np.eye(p)[0]
    variances = np.exp(np.random.default_rng(0).normal([0, 2], [0.4, 0.02], (4000, 2)))
    model = CustomDiscriminant.from_draws(np.zeros((4000, 2, p)), variances[..., None, None] * np.eye(p), [9, 9])
    tables = [model.decide(new)]
    leave_out_the_bias(monkeypatch)
    tables.append(model.decide(new))
    counted, left_out = (np.sqrt(np.sum((each["p_0"] - exact) ** 2) / np.sum(each["mc_error"] ** 2)) for each in tables)
    assert counted < 1.5 < left_out


def test_the_ends_of_an_interval_move_by_a_hundredth_between_seeds():
    X, y, new = wine_sample(5)
    model, ends = ConjugateDiscriminant().fit(X, y), []
    for seed in range(6):
        model._model = replace(model.model_, posterior=replace(model.model_.posterior, seed=seed))
        ends.append(model.decide(new[::2]).filter(regex="_low|_high").to_numpy())
    is_open = np.abs(np.mean(ends, axis=0) - 0.5) < 0.48
    assert np.sqrt(np.var(ends, axis=0, ddof=1)[is_open].mean()) < 0.012


@pytest.mark.parametrize(
    "make",
    [
        PluginDiscriminant,
        partial(PluginDiscriminant, "separate"),
        ConjugateDiscriminant,
        partial(BayesianDiscriminant, draws=400, random_state=0),
    ],
)
def test_a_row_with_holes_is_decided_alike_alone_and_among_many_with_its_pattern(make):
    X, y, new = wine_sample(20, p=7)
    model, rows = make().fit(X, y), new[:5].astype(object)
    for i, holes in enumerate([[0], [1, 4], [0, 2, 3, 6], [0, 1, 2, 3, 4, 6], [5]]):
        rows[i, holes] = np.nan
    rows[2, 1], rows[4, :2] = "<2", [">13", "<3"]
    together = model.decide(np.repeat(rows, ROWS_FOR_A_PATTERN, axis=0))[::ROWS_FOR_A_PATTERN].to_numpy()
    np.testing.assert_allclose(model.decide(rows), together, atol=5e-3)
    np.testing.assert_allclose(model.predict_proba(rows), together[:, 2:5], atol=1e-9)
