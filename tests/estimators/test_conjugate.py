import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.datasets import load_wine

from bayesdecide import ConjugateDiscriminant, PluginDiscriminant, Prior
from bayesdecide.preparation import space

PLAIN = {"power_transform": False, "heavy_tails": False}


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_the_reference_prior_gives_scipys_student_t(covariance):
    X, y = load_wine(return_X_y=True)
    groups, p = [X[y == k] for k in range(3)], X.shape[1]
    scatters = [np.cov(rows.T) * (len(rows) - 1) for rows in groups]
    logs, tails = [], []
    for rows, own in zip(groups, scatters, strict=True):
        scatter, dof = (sum(scatters), len(X) - 3 - p + 1) if covariance == "shared" else (own, len(rows) - p)
        shape, offsets = scatter * (1 + 1 / len(rows)) / dof, X - rows.mean(axis=0)
        logs.append(stats.multivariate_t(rows.mean(axis=0), shape, dof).logpdf(X) + np.log(len(rows)))
        tails.append(stats.f(p, dof).sf((offsets @ np.linalg.inv(shape) * offsets).sum(axis=1) / p))
    model = ConjugateDiscriminant(covariance, prior="reference").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), softmax(np.transpose(logs), axis=1), atol=1e-9, rtol=0)
    np.testing.assert_allclose(model.decide(X)["typicality"], np.max(tails, axis=0), atol=1e-6)


def test_a_fixed_prior_gives_scipys_student_t():
    X, y = load_wine(return_X_y=True)
    X, sd, centre = X[:, :3], np.array([1, 2, 0.5]), np.array([13, 2, 2])
    prior = Prior(eta=1.5, sd=sd, mean=centre, mean_weight=2, pooling=30)
    groups, borrowed = [X[y == k] for k in range(3)], 30 / (30 + len(X) * 2 / 3)
    scatters, logs = [np.cov(rows.T) * (len(rows) - 1) for rows in groups], []
    for rows, own in zip(groups, scatters, strict=True):
        n = len(rows)
        dof = n - 1 + borrowed * (len(X) - 2 - n) + 3 + 2
        shape = (own + borrowed * (sum(scatters) - own) + 3 * np.diag(sd**2)) * (1 + 1 / (n + 2)) / dof
        logs.append(stats.multivariate_t((rows.sum(axis=0) + 2 * centre) / (n + 2), shape, dof).logpdf(X) + np.log(n))
    proba = ConjugateDiscriminant(prior=prior, heavy_tails=False).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(proba, softmax(np.transpose(logs), axis=1), atol=1e-9, rtol=0)


def test_cushings_fifth_unknown_patient(dataset, shared):
    X, y = dataset("cushings")
    patient = pd.read_csv(shared / "data" / "cushings_unknown.csv").iloc[[4]]
    plugin = PluginDiscriminant("separate").fit(X, y).predict_proba(patient)
    predictive = ConjugateDiscriminant("separate", prior="reference").fit(X, y).predict_proba(patient)
    np.testing.assert_allclose(plugin, [[0.9996, 0, 0.0004]], atol=5e-5)
    np.testing.assert_allclose(predictive, [[0.3538, 0.0242, 0.6220]], atol=5e-5)


@pytest.mark.parametrize(("name", "errors"), [("vowel", 233), ("pima", 76)])
def test_published_test_errors(dataset, name, errors):
    X, y = dataset(f"{name}_test")
    model = ConjugateDiscriminant("separate", prior="reference").fit(*dataset(f"{name}_train"))
    assert (model.predict(X) != y).sum() == errors


def test_the_reference_prior_needs_a_plain_covariance(iris):
    with pytest.raises(ValueError, match='covariance="shared"'):
        ConjugateDiscriminant(prior="reference").fit(*iris)


@pytest.mark.parametrize("p", [200, 2000])
@pytest.mark.parametrize("seed", range(10))
def test_noise_in_many_features_is_not_mistaken_for_signal(seed, p):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(450, p)), np.arange(450) % 2
    proba = ConjugateDiscriminant().fit(X[:50], y[:50]).predict_proba(X[50:])
    assert -np.log(proba[np.arange(400), y[50:]]).mean() <= 0.75


def test_the_span_of_a_wide_table_loses_nothing(monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    X = rng.normal(size=(60, 230)) + 0.15 * y[:, None]
    X[50:, :5] = X[0, 7] = np.nan

    def results():
        model = ConjugateDiscriminant().fit(X[1:30], y[1:30])
        return np.vstack([model.predict_proba(X), model.loo_proba(X[1:30], y[1:30])]), model.decide(X)["typicality"]

    reduced = results()
    monkeypatch.setattr(space, "WIDE_FEATURES", 1000)
    for one, other in zip(reduced, results(), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-7)
    assert (reduced[0][30:60].argmax(axis=1) == y[30:]).mean() > 0.5


@pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
def test_of_a_wide_table_only_true_copies_are_left_out():
    X = np.random.default_rng(0).normal(size=(20, 20_000))
    X[:, -1] = 3 - 2 * X[:, 7]
    assert len(ConjugateDiscriminant().fit(X, np.arange(20) % 2).features_) == 19_999


def test_the_data_ask_for_tails_and_transform_only_where_they_need_them():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    normal = rng.normal(size=(600, 4)) + y[:, None]
    heavy = (normal - y[:, None]) / np.sqrt(rng.chisquare(3, (600, 1)) / 3) + 2 * y[:, None]

    def shares(X, **options):
        table = ConjugateDiscriminant(**options).fit(X, y).settings_
        return table["weight"] @ np.isfinite(table["tail_dof"]), table["weight"] @ table["transformed"]

    assert shares(normal)[0] < 0.3
    assert shares(heavy)[0] > 0.9
    assert shares(np.exp(normal))[1] > 0.9
    assert shares(np.exp(heavy / 5), **PLAIN) == (0, 0)
    assert shares(np.exp(normal), prior=Prior(sd=1))[1] == 0


def test_pooling_follows_the_data():
    rng, y = np.random.default_rng(1), np.arange(200) % 2
    X = rng.normal(size=(200, 6))

    def shared_weight(rows):
        table = ConjugateDiscriminant(**PLAIN).fit(rows, y).settings_
        return table["weight"] @ np.isinf(table["pooling"])

    assert shared_weight(X + y[:, None]) > 0.3
    assert shared_weight(X * (1 + 2 * y[:, None])) == 0


def test_too_many_rows_and_features_are_refused():
    with pytest.raises(ValueError, match="at most 282"):
        ConjugateDiscriminant().fit(np.random.default_rng(0).normal(size=(300, 400)), np.arange(300) % 100)


def test_priors_are_learned_from_how_well_they_tell_the_classes_apart():
    """The classes differ only across a strong correlation, where the means look alike and the ridge must be weak."""
    losses = []
    for seed in range(10):
        rng, y = np.random.default_rng(seed), np.arange(1060) % 2
        X = rng.normal(size=(1060, 1)) + 0.1 * rng.normal(size=(1060, 6))
        X[:, 0] += 0.4 * y
        proba = ConjugateDiscriminant().fit(X[:60], y[:60]).predict_proba(X[60:])
        losses.append(-np.log(proba[np.arange(1000), y[60:]]).mean())
    assert np.mean(losses) < 0.15
