import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, Prior, cost_scorer

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")


def expected_failures(estimator):
    reasons = {
        PluginDiscriminant: "The check has more features than rows.",
        BayesianDiscriminant: "The check needs sampling to be exact.",
    }
    reason = reasons.get(type(estimator))
    return {"check_sample_weight_equivalence_on_dense_data": reason} if reason else {}


@parametrize_with_checks(
    [PluginDiscriminant(), ConjugateDiscriminant(), BayesianDiscriminant(draws=200, chains=2)],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names(make):
    check_dataframe_column_names_consistency("estimator", make())


def test_pipelines_searches_workers_and_pickles(iris, make):
    X, y = iris
    costs = {"setosa": 1, "versicolor": 1, "virginica": 5}
    pipeline = make_pipeline(StandardScaler(), make(costs=costs))
    assert cross_val_score(pipeline, X, y, cv=2, n_jobs=2).min() > 0.9
    search = GridSearchCV(make(costs=costs), {"covariance": ["shared", "separate"]}, scoring=cost_scorer(costs), cv=2)
    model = search.fit(X, y).best_estimator_
    assert -0.2 < search.best_score_ < 0
    np.testing.assert_array_equal(model.predict_proba(X), pickle.loads(pickle.dumps(model)).predict_proba(X))


@pytest.mark.parametrize("holes", [False, True])
def test_weights_are_frequencies(iris, make, tolerance, holes):
    X, y = iris
    X.iloc[::9, 1] = np.nan if holes else 3
    weights = np.arange(150) % 4
    repeated = make().fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    np.testing.assert_allclose(make().fit(X, y, weights).predict_proba(X), repeated.predict_proba(X), atol=tolerance)


def in_chunks(model, X, y, size=7):
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes=y.unique())
    return model


@pytest.mark.parametrize("holes", [False, True])
def test_chunks_of_a_sorted_table_equal_one_fit(iris, make, tolerance, holes):
    X, y = iris[0].assign(late=np.sin(np.arange(150)) * (np.arange(150) > 20)), iris[1]
    X.iloc[::9, 1] = np.nan if holes else 3
    options = {"power_transform": False} if "prior" in make().get_params() else {}
    chunked = in_chunks(make(**options), X, y, 20)
    np.testing.assert_allclose(chunked.predict_proba(X), make(**options).fit(X, y).predict_proba(X), atol=tolerance)


def test_chunks_past_the_held_sample_equal_one_fit_at_fixed_settings():
    import pandas as pd

    rng, y = np.random.default_rng(0), pd.Series(np.arange(9000) % 2)
    X = rng.normal(size=(9000, 3)) + y.to_numpy()[:, None]
    model = ConjugateDiscriminant(
        prior=Prior(eta=1, mean_weight=1, pooling=5), power_transform=False, heavy_tails=False
    )
    np.testing.assert_allclose(
        in_chunks(model, X, y, 2000).predict_proba(X), model.fit(X, y).predict_proba(X), atol=1e-9
    )


def test_more_rows_after_a_fit_keep_its_transform_and_priors(iris):
    X, y = np.exp(iris[0]), iris[1]
    X.iloc[1, 0] = np.nan
    model = ConjugateDiscriminant().fit(X[::2], y[::2])
    assert model.settings_["transformed"].any()
    before = model.settings_.groupby(["transformed", "ridge"])["weight"].sum()
    model.partial_fit(X[1::2], y[1::2])
    np.testing.assert_allclose(model.settings_.groupby(["transformed", "ridge"])["weight"].sum(), before)
    assert model.class_counts_.tolist() == [50] * 3
    assert model.score(X, y) > 0.94


def test_until_the_chunks_suffice_prediction_says_what_is_lacking(iris, make):
    X, y = iris
    model = make().partial_fit(X[:60], y[:60], classes=y.unique())
    with pytest.raises(NotFittedError, match="no rows yet of class 'virginica'"):
        model.predict(X)
    with pytest.raises(ValueError, match=r"Unknown class 'other'.*first call"):
        model.partial_fit(X[:1], ["other"])
