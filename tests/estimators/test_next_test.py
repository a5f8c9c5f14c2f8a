import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_wine

from bayesdecide import ConjugateDiscriminant, PluginDiscriminant

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
COSTS = {0: {1: 10, 2: 10, "refer": 1.5}, 1: {0: 2, 2: 4, "refer": 1.5}, 2: {0: 3, 1: 6, "refer": 1.5}}


def scipy_laws(X, y, is_bayesian, kept):
    """Each class's Gaussian, or Geisser's Student-t, over some columns."""
    for k in range(3):
        rows, p = X[y == k], X.shape[1]
        n, mean, covariance = len(rows), rows.mean(axis=0)[kept], np.cov(rows.T)[np.ix_(kept, kept)]
        scale = covariance * (n - 1) * (n + 1) / (n * (n - p))
        yield stats.multivariate_t(mean, scale, n - p) if is_bayesian else stats.multivariate_normal(mean, covariance)


@pytest.mark.parametrize("is_bayesian", [False, True])
def test_savings_equal_numerical_integration(is_bayesian):
    X, y = load_wine(return_X_y=True)
    new, X, y = X[1::25, [0, 1, 6, 9]], X[::5, [0, 1, 6, 9]], y[::5]
    model = ConjugateDiscriminant("separate", prior="reference") if is_bayesian else PluginDiscriminant("separate")
    new[:, 2:], new[::2, 0] = np.nan, np.nan
    found, costs = model.set_params(costs=COSTS).fit(X, y).next_test(new).to_numpy(), model.costs_.values
    assert (np.isnan(found) == ~np.isnan(new)).all()
    for i, j in np.argwhere(np.isnan(new)):
        kept, grid = (
            [*np.flatnonzero(~np.isnan(new[i])), j],
            X[:, j].mean() + X[:, j].std() * np.linspace(-60, 60, 40_001),
        )
        rows = np.column_stack([np.tile(new[i, kept[:-1]], (len(grid), 1)), grid])
        joint = np.array([law.pdf(rows) for law in scipy_laws(X, y, is_bayesian, kept)]) * model.prevalence_[:, None]
        joint /= joint.sum()
        saving = (joint.sum(axis=1) @ costs).min() - (joint.T @ costs).min(axis=1).sum()
        assert found[i, j] == pytest.approx(saving, abs=0.005)


def test_savings_of_learned_models_equal_a_mean_over_their_own_cases(make_bayesian):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = np.exp(0.6 * rng.normal(size=(40, 3)) + 0.3 * rng.normal(size=(40, 1)) + np.outer(y, [0.8, 0.3, 0]))
    model = make_bayesian(costs=[1, 2]).fit(X, y)
    results, savings = model.sample(20_000, 0)[0], model.next_test(np.full((1, 3), np.nan)).iloc[0]
    for j in range(3):
        after = model.predict_proba(np.where(np.arange(3) == j, results, np.nan)) @ model.costs_.values
        assert savings.iloc[j] == pytest.approx((after[:, 1] - after.min(axis=1)).mean(), abs=0.005)


def test_a_flag_saves_what_its_two_by_two_table_says():
    y = np.repeat([0, 1], 200)
    X = pd.DataFrame({"sign": np.repeat(["no", "yes", "no", "yes"], [180, 20, 60, 140]), "x": np.cos(np.arange(400))})
    savings = PluginDiscriminant().fit(X, y).next_test(pd.DataFrame({"sign": [None], "x": [np.nan]}))
    assert savings.loc[0, "sign"] == pytest.approx(0.5 - (20 + 60) / 400, abs=0.05)
    assert savings.loc[0, "x"] < 0.01


def test_a_wide_table_names_its_one_useful_feature():
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    X = rng.normal(size=(24, 400))
    X[:, 7] += 4 * y
    new = np.where(np.arange(400) < 300, np.nan, X[:2])
    savings = ConjugateDiscriminant().fit(X, y).next_test(new)
    assert savings.idxmax(axis=1).tolist() == ["x7", "x7"]


def test_prices_limits_and_stakes(liver, make_bayesian):
    X, y = liver
    model, new = make_bayesian().fit(X[::4], y[::4]), X.iloc[[3, 7]].assign(hepato=np.nan, edema=None)
    free = model.next_test(new)
    assert new["bili"].iloc[1] == "<0.6"
    assert free.columns[free.notna().any()].tolist() == ["hepato", "edema"]
    assert (free.min(axis=None) >= 0) and free["hepato"].max() > 0.01
    pd.testing.assert_frame_equal(model.next_test(new, {"hepato": 0.3}), free.assign(hepato=free["hepato"] - 0.3))
    pd.testing.assert_frame_equal(model.next_test(new, costs=[7, 7]), 7 * free)
    assert model.next_test(new, prevalence=[1e-6, 1 - 1e-6]).max(axis=None) < 1e-4
    for prices, cause in [
        ({"liver": 1}, "prices name 'liver'"),
        ([1, 2], "2 prices for 9"),
        ({"age": -1}, "price of 'age'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.next_test(new, prices)
