from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_iris

from bayesdecide import (
    BayesianDiscriminant,
    ConjugateDiscriminant,
    CustomDiscriminant,
    DataWarning,
    PluginDiscriminant,
    Prior,
)
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.conjugate import ConjugatePosterior
from bayesdecide.inference.learning import PRIOR_DOF, left_out_densities
from bayesdecide.inference.priors import Setting
from bayesdecide.predictive.averaging import Averaging
from bayesdecide.preparation.space import Space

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


@pytest.mark.parametrize("p", [6, 230])
@pytest.mark.parametrize("pooling", [np.inf, 0])
def test_sparse_means_are_judged_again_without_each_row(p, pooling):
    rng, y = np.random.default_rng(0), np.arange(17) % 3
    X = rng.normal(size=(17, p)) + np.outer(y, np.arange(p) < 2) * 1.5
    rows, setting = (
        Dataset(X, y, 3, 1.0 + np.arange(17) % 2),
        Setting(1.0, False, pooling, 4.0, 1.0, 5.0, useful_share=0.1),
    )
    space = Space.of(rows.moments())
    expected = softmax(left_out_densities(space, rows, [setting], Prior())[:, 0], axis=0)
    for i in range(17):
        rest = replace(space, source=replace(rows, weights=rows.weights - (np.arange(17) == i)).moments())
        refit = ConjugatePosterior({setting.view: rest}, [setting], Prior(), "partial", 0, Averaging(), PRIOR_DOF)
        np.testing.assert_allclose(np.exp(refit.mixture.scores(rows.take([i]), np.zeros(3)))[:, 0], expected[:, i])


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
        densities = np.exp(left_out_densities(fit.spaces[setting.view], Dataset(X, y, 3), [setting], fit.prior)[:, 0])
        total += setting.weight * densities / densities.sum(axis=0)
    np.testing.assert_allclose(softmax(fit.left_out(Dataset(X, y, 3), None, np.zeros(3))[0], axis=0), total, atol=1e-9)


@pytest.mark.parametrize("model", [ConjugateDiscriminant(**EQUAL), PluginDiscriminant(covariates=[3], **EQUAL)])
@pytest.mark.parametrize("holes", [False, True])
def test_priors_imputations_and_slopes_are_learned_again_without_each_row(model, holes):
    X, y = (array[::5].copy() for array in load_iris(return_X_y=True))
    X[::7, 1] = np.nan if holes else X[::7, 1]
    rows = [0, 7, 13, 14, 22, 27]
    expected = [clone(model).fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0] for i in rows]
    np.testing.assert_allclose(clone(model).fit(X, y).loo_proba(X, y)[rows], expected, atol=1e-9)


def test_the_left_out_error_on_noise_is_a_half():
    y, model = np.arange(10) % 2, ConjugateDiscriminant()
    samples = np.random.default_rng(0).normal(size=(40, 10, 10))
    errors = [model.fit(X, y).loo_proba(X, y).argmax(axis=1) != y for X in samples]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.07)


def test_many_rows_leave_in_folds_that_their_order_does_not_change(iris):
    X, y = iris
    X.iloc[142, 0] += 0.1  # It equals another row, and the two could swap folds.
    order = np.random.default_rng(0).permutation(len(y))
    tables = [(X, y), (X.iloc[order], y.iloc[order])]
    first, second = (ConjugateDiscriminant().fit(*table).loo_proba(*table) for table in tables)
    np.testing.assert_allclose(first[order], second, atol=1e-6)
    assert np.mean(first.argmax(axis=1) != np.arange(150) // 50) == pytest.approx(0.03, abs=0.015)


def test_the_only_row_of_a_class_counts_as_missed_as_in_evaluate(iris, make_bayesian):
    X, y = (part.iloc[[*range(0, 100, 10), 120]] for part in iris)
    for model in (make_bayesian(), make_bayesian(prior=Prior(**FIXED), heavy_tails=False), PluginDiscriminant()):
        with pytest.warns(DataWarning, match="class 'virginica'; its rows count as missed"):
            assert model.fit(X, y).loo_proba(X, y)[-1, 2] == 0


@pytest.mark.parametrize(("covariance", "mean"), [("shared", None), ("separate", 3), ("partial", None), ("partial", 3)])
def test_importance_sampling_agrees_with_refits(covariance, mean):
    X, y = (array[::3].copy() for array in load_iris(return_X_y=True))
    X[20, 1] += 4
    prior = Prior(mean=mean, pooling=8, **FIXED)
    model = BayesianDiscriminant(covariance, prior=prior, heavy_tails=False, draws=4000, random_state=0, **EQUAL)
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
