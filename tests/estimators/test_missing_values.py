import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from bayesdecide import ConjugateDiscriminant, DataWarning, PluginDiscriminant, Prior


def with_holes(X, share, seed=0):
    holes = np.random.default_rng(seed).random(X.shape) < share
    holes[holes.all(axis=1)] = False
    return X.mask(holes)


def test_a_hole_at_prediction_is_integrated_out(iris):
    X, y = iris
    new = X.copy()
    new.iloc[70, 0] = np.nan
    np.testing.assert_allclose(PluginDiscriminant().fit(X, y).predict_proba(new)[70], [0, 0.5528, 0.4472], atol=5e-5)


def test_integrating_out_equals_the_smaller_conjugate_model(iris):
    X, y = iris
    model = ConjugateDiscriminant(prior=Prior(eta=2, sd=0.5, mean_weight=1, pooling=9), heavy_tails=False)
    marginal = model.fit(X, y).decide(X.assign(sepal_length=np.nan, petal_length=np.nan))
    pd.testing.assert_frame_equal(marginal, model.fit(X.iloc[:, 1::2], y).decide(X), atol=1e-6)


def test_integrating_out_equals_scipy_on_the_lkj_draws(iris):
    from bayesdecide import BayesianDiscriminant

    X, y = iris
    model = BayesianDiscriminant(
        prior=Prior(eta=2, sd=0.5, mean_weight=1, pooling=9), heavy_tails=False, random_state=0
    )
    means, covariances = model.fit(X, y).parameter_draws(1000)
    densities = [
        np.mean(
            [
                stats.multivariate_normal(m[k, :2], c[k, :2, :2]).pdf(X.iloc[:, :2])
                for m, c in zip(means, covariances, strict=True)
            ],
            axis=0,
        )
        for k in range(3)
    ]
    proba = model.predict_proba(X.assign(petal_length=np.nan, petal_width=np.nan))
    np.testing.assert_allclose(proba, (densities / np.sum(densities, axis=0)).T, atol=0.025)


def test_an_empty_row_gets_the_prevalences_and_other_rows_are_untouched(iris, make):
    X, y = iris
    model, new = make(prevalence=[0.2, 0.3, 0.5]).fit(X, y), X.copy()
    new.iloc[0] = new.iloc[1, 2] = np.nan
    np.testing.assert_allclose(model.predict_proba(new)[0], [0.2, 0.3, 0.5])
    pd.testing.assert_frame_equal(model.decide(new)[2:], model.decide(X)[2:], atol=1e-6)
    assert np.isfinite(model.transform(new)).all()


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_em_finds_the_maximum_of_the_observed_likelihood(iris, covariance):
    X, y = with_holes(iris[0].iloc[50:, :2], 0.25).to_numpy(), np.repeat([0, 1], 50)

    def parameters(vector):
        roots = [np.array([[a, 0], [b, c]]) for a, b, c in vector[4:].reshape(-1, 3)]
        return vector[:4].reshape(2, 2), [roots[k % len(roots)] @ roots[k % len(roots)].T for k in range(2)]

    def deviance(vector):
        means, covariances = parameters(vector)
        return -sum(
            stats.multivariate_normal(means[k][seen], covariances[k][np.ix_(seen, seen)])
            .logpdf(X[(y == k) & (np.isnan(X) != seen).all(axis=1)][:, seen])
            .sum()
            for k in range(2)
            for seen in np.array([[True, True], [True, False], [False, True]])
        )

    start = [6, 3, 6.5, 3] + [0.5, 0.1, 0.3] * (1 if covariance == "shared" else 2)
    means, covariances = parameters(optimize.minimize(deviance, start).x)
    model = PluginDiscriminant(covariance, divisor="mle").fit(X, y)
    np.testing.assert_allclose(model.means_, means, atol=1e-5)
    np.testing.assert_allclose(model.covariances_, covariances, atol=1e-5)


def test_holes_widen_the_posterior_by_about_the_lost_share(make_bayesian):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 3)) + 2 * y[:, None]
    holed = X.copy()
    holed[100:, 0] = np.nan
    full, less = (
        make_bayesian().fit(rows, y).posterior_["posterior"]["mu"].std(["chain", "draw"]).mean("class")
        for rows in (X, holed)
    )
    assert 1.4 < less[0] / full[0] < 2.8  # A quarter of the cells: twice the standard error.
    assert 0.9 < less[1] / full[1] < 1.1


def test_rows_missing_at_random_do_not_bias_the_means(make):
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    X = rng.normal(size=(2000, 2)) @ [[1, 0.8], [0, 0.6]] + y[:, None]
    X[X[:, 0] - y > 0.3, 1] = np.nan  # The observed cells alone average about 0.5 too low.
    np.testing.assert_allclose(make().fit(X, y).moments_.means, [[0, 0], [1, 1]], atol=0.1)


def test_unusable_rows_are_counted(iris, make):
    X, y = iris
    X.iloc[:2], y.iloc[5] = np.nan, None
    with pytest.warns(DataWarning) as caught:
        model = make().fit(X, y)
    assert [str(each.message) for each in caught] == [
        "Left out 1 row with no label.",
        "Left out 2 rows with no measurement.",
    ]
    assert model.class_counts_.tolist() == [47, 50, 50]
    np.testing.assert_allclose(model.loo_proba(X, y)[:2], [model.prevalence_] * 2)


def test_imputation_ignores_units_labels_and_order(iris):
    X, y = with_holes(iris[0], 0.2), iris[1]
    other, order = 5 - 3 * X.iloc[:, ::-1], np.random.default_rng(1).permutation(150)
    renamed = y.map({"setosa": "c", "versicolor": "b", "virginica": "a"})
    proba = ConjugateDiscriminant().fit(other.iloc[order], renamed.iloc[order]).predict_proba(other)
    np.testing.assert_allclose(proba[:, ::-1], ConjugateDiscriminant().fit(X, y).predict_proba(X), atol=1e-7)


def test_a_feature_never_seen_in_one_class(iris, make):
    X, y = iris
    X.loc[y == "setosa", "sepal_width"] = np.nan
    if isinstance(make(), PluginDiscriminant):
        with pytest.raises(ValueError, match="'setosa' has no value in column 'sepal_width'"):
            make().fit(X, y)
    else:
        assert make().fit(X, y).score(X.fillna(3.4), y) > 0.95


@pytest.mark.parametrize(("n", "p", "share"), [(16, 25, 0.1), (30, 300, 0.05), (60, 6, 0.5)])
def test_many_holes_in_few_rows(n, p, share):
    rng, y = np.random.default_rng(0), np.arange(n + 200) % 2
    X = pd.DataFrame(rng.normal(size=(n + 200, p)) + 5 / np.sqrt(min(p, 60)) * y[:, None])
    assert ConjugateDiscriminant().fit(with_holes(X[:n], share), y[:n]).score(X[n:], y[n:]) > 0.9


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::bayesdecide.DataWarning")
@pytest.mark.parametrize("seed", range(8))
def test_half_empty_tables_with_huge_weights_fit_or_say_why(seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1, 2], [2, 3, 15])
    X = with_holes(pd.DataFrame(rng.normal(size=(20, 5)) + y[:, None]), 0.5, seed)
    weights = rng.choice([1, 5, 1000], 20)
    model = ConjugateDiscriminant().fit(X, y, weights)
    assert np.abs(model.moments_.means).max() < 30
    with pytest.raises(ValueError, match="ConjugateDiscriminant"):
        PluginDiscriminant("separate").fit(X, y)
