import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, CustomDiscriminant, PluginDiscriminant, Prior
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.learning import _left_out_densities
from bayesdecide.inference.left_out import Departures

EQUAL = {"prevalence": [1 / 3] * 3}
FIXED = {"eta": 2, "sd": 0.4, "mean_weight": 0.5}


def refitted(model, X, y, rows, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    return np.vstack([clone(model).fit(X, y, weights - (np.arange(len(y)) == i)).predict_proba(X[[i]]) for i in rows])


@pytest.mark.parametrize("outlier", [1, 1e3, 1e6])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        PluginDiscriminant(**EQUAL),
        PluginDiscriminant(divisor="mle", **EQUAL),
        PluginDiscriminant("separate", **EQUAL),
        PluginDiscriminant("separate", divisor="mle", **EQUAL),
        ConjugateDiscriminant("shared", prior="reference", **EQUAL),
        ConjugateDiscriminant("separate", prior="reference", **EQUAL),
        ConjugateDiscriminant("shared", prior=Prior(**FIXED), heavy_tails=False, **EQUAL),
        ConjugateDiscriminant("separate", prior=Prior(mean=3, **FIXED), heavy_tails=False, **EQUAL),
    ],
)
def test_downdates_equal_refits(model, weighted, outlier):
    X, y = (array[::4].copy() for array in load_iris(return_X_y=True))
    X[20] *= outlier
    weights = 1.0 + np.arange(len(y)) % 2 if weighted else None
    left_out = clone(model).fit(X, y, weights).loo_proba(X, y, weights)
    np.testing.assert_allclose(
        left_out, refitted(model, X, y, range(len(y)), weights), atol=1e-7 if outlier < 1e6 else 1e-5
    )


def test_partial_pooling_downdates_equal_refits_at_the_same_borrowed_share():
    X, y = (array[::4] for array in load_iris(return_X_y=True))
    full, less = (
        ConjugateDiscriminant(prior=Prior(pooling=0.3 * n, **FIXED), heavy_tails=False, **EQUAL)
        for n in (len(y), len(y) - 1)
    )
    np.testing.assert_allclose(full.fit(X, y).loo_proba(X, y), refitted(less, X, y, range(len(y))), atol=1e-9)


def test_the_grid_that_learns_the_priors_scores_the_fitted_model():
    X, y = (array[::4] for array in load_iris(return_X_y=True))
    model = ConjugateDiscriminant(**EQUAL).fit(X, y)
    fit, total = model.model_.posterior, 0
    for setting in fit.settings:
        space = fit.spaces[setting.view]
        departures = Departures(space.moments, Dataset(space.project(X), y, 3))
        strengths = setting.pooling, np.array([setting.ridge]), np.array([setting.tail_dof])
        densities = np.exp(_left_out_densities(space, departures, [fit.means(setting)], *strengths).squeeze())
        total += setting.weight * densities / densities.sum(axis=0)
    np.testing.assert_allclose(model.loo_proba(X, y), total.T, atol=1e-9)


@pytest.mark.parametrize(("covariance", "mean"), [("shared", None), ("separate", 3), ("partial", None), ("partial", 3)])
def test_importance_sampling_agrees_with_refits(covariance, mean):
    X, y = (array[::3].copy() for array in load_iris(return_X_y=True))
    X[20, 1] += 4
    prior = Prior(mean=mean, pooling=8, **FIXED)
    model = BayesianDiscriminant(covariance, prior=prior, heavy_tails=False, random_state=0, **EQUAL)
    left_out = model.fit(X, y).loo_proba(X, y)
    rows = [20, *np.argsort(-np.abs(left_out - model.predict_proba(X)).max(axis=1))[:5]]
    gaps = np.abs(left_out[rows] - refitted(model, X, y, rows)).max(axis=1)
    # Twelve standard deviations out, two refits differ by more than they do for an ordinary row.
    assert (gaps < np.where(np.equal(rows, 20), 0.12, 0.04)).all()
    assert np.abs(left_out - model.predict_proba(X)).max() > 0.08


def test_own_draws_are_reweighted_to_the_closed_form():
    X, y = load_iris(return_X_y=True)
    X = X[:, :2]
    exact = ConjugateDiscriminant("shared", prior="reference").fit(X, y)
    model = CustomDiscriminant.from_draws(*exact.parameter_draws(8000), [50] * 3)
    np.testing.assert_allclose(model.loo_proba(X, y), exact.loo_proba(X, y), atol=0.012)


def test_a_row_that_alone_keeps_its_class_from_being_flat_leaves_that_class():
    X, y = load_iris(return_X_y=True)
    X[50:100, 3], X[60, 3] = 1.3, 1.5
    left_out = PluginDiscriminant("separate").fit(X, y).loo_proba(X, y)
    assert left_out[60, 1] == 0
    np.testing.assert_allclose(left_out.sum(axis=1), 1)


def test_other_rows_are_refused(iris, make):
    X, y = iris
    with pytest.raises(ValueError, match="predict_proba"):
        make().fit(X, y).loo_proba(X + 0.01, y)
