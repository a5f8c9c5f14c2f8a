import pickle

import numpy as np
import pytest
from sklearn import clone, config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, Prior, cost_scorer, evaluate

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


def test_wrappers_that_recode_the_labels_take_costs_by_name(iris):
    X, y = iris
    model, plain = PluginDiscriminant(costs={"virginica": 9, "setosa": 1, "versicolor": 1}), PluginDiscriminant()
    calls = [
        lambda each: cross_val_predict(each, X, y, method="predict_proba"),
        lambda each: CalibratedClassifierCV(each, ensemble=False).fit(X, y).predict_proba(X),
        lambda each: VotingClassifier([("ours", each)], voting="soft").fit(X, y).predict_proba(X),
        lambda each: StackingClassifier([("ours", each)]).fit(X, y).predict_proba(X),
    ]
    for call in calls:
        np.testing.assert_array_equal(call(model), call(plain))


def test_names_are_never_matched_to_codes_and_the_error_says_what_to_pass():
    data = load_breast_cancer()
    X, labels = data.data[:, :3], data.target_names[data.target]
    model = PluginDiscriminant(costs={"benign": 1, "malignant": 10}).fit(X, data.target)
    with pytest.raises(ValueError, match="give the costs as a list, in the sorted order"):
        model.predict(X)
    with pytest.raises(ValueError, match="give the prevalence as a list"):
        VotingClassifier([("ours", PluginDiscriminant(prevalence={"benign": 0.9, "malignant": 0.1}))]).fit(X, labels)
    listed = VotingClassifier([("ours", PluginDiscriminant(costs=[1, 10]))]).fit(X, labels)
    assert list(listed.predict(X)) == list(model.fit(X, labels).predict(X))


def test_weights_reach_the_scorer_and_groups_the_fit_under_metadata_routing(iris):
    X, y = iris
    weights, subjects, folds = np.where(y == "virginica", 9, 1), np.arange(150) // 2, [(np.r_[0:150:2], np.r_[1:150:2])]
    model = PluginDiscriminant()
    expected = cost_scorer()(clone(model).fit(X[::2], y[::2]), X[1::2], y[1::2], sample_weight=weights[1::2])
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=False)
        score = cross_val_score(model, X, y, cv=folds, scoring=cost_scorer(), params={"sample_weight": weights})
        renamed = cost_scorer().set_score_request(sample_weight="stakes")
        assert score == cross_val_score(model, X, y, cv=folds, scoring=renamed, params={"stakes": weights}) == expected
        pipeline = make_pipeline(StandardScaler(), ConjugateDiscriminant())
        search = GridSearchCV(
            pipeline, {"conjugatediscriminant__covariance": ["shared"]}, cv=GroupKFold(3), scoring=cost_scorer()
        )
        assert search.fit(X, y, groups=subjects).best_estimator_[-1].class_counts_.sum() == 75
    assert expected != cost_scorer()(clone(model).fit(X[::2], y[::2]), X[1::2], y[1::2])
    one = ConjugateDiscriminant("shared")
    np.testing.assert_allclose(
        *(evaluate(each, X, y, groups=subjects, cv=3).proba for each in (search, one)), atol=1e-6
    )
