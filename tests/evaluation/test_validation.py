import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bayesdecide.data.labels import Labels
from bayesdecide.estimators import ConjugateDiscriminant, CustomDiscriminant, PluginDiscriminant
from bayesdecide.evaluation import GaussianPopulation, evaluate
from bayesdecide.messages import DataWarning
from bayesdecide.validation.folds import make_folds


def test_held_out_probabilities_match_scikit_learn(iris):
    splitter = StratifiedKFold(5, shuffle=True, random_state=1)
    expected = cross_val_predict(GaussianNB(), *iris, cv=splitter, method="predict_proba")
    for cv in (splitter, list(splitter.split(*iris))):
        assert evaluate(GaussianNB(), *iris, cv=cv).cases.filter(like="p_").to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(("covariance", "errors"), [("shared", 3), ("separate", 4)])
def test_leave_one_out_errors_on_iris(iris, covariance, errors):
    result = evaluate(PluginDiscriminant(covariance=covariance), *iris, cv="loo")
    assert result.mean("error") == pytest.approx(errors / 150)


@pytest.mark.parametrize("name", ["ais", "crabs", "cushings", "skulls", "salmon", "wine"])
@pytest.mark.parametrize(("method", "covariance"), [("lda", "shared"), ("qda", "separate")])
def test_apparent_and_leave_one_out_confusions_match_r(shared, dataset, name, method, covariance):
    expected = json.loads((shared / "data" / "mass_results.json").read_text())["datasets"][name]
    X, y = dataset(name)
    for cv, key in [("apparent", "train_confusion"), ("loo", "loo_confusion")]:
        result = evaluate(PluginDiscriminant(covariance=covariance), X[expected["features"]], y, cv=cv)
        assert result.confusion.to_numpy().tolist() == expected[method][key]


@pytest.mark.parametrize(
    "model",
    [
        PluginDiscriminant(covariance="separate"),
        ConjugateDiscriminant(covariance="shared", prior="reference"),
    ],
)
def test_fast_leave_one_out_equals_refitting_with_a_gross_outlier(model):
    X, y = GaussianPopulation([[0, 0], [1, 1]]).sample(12, 0)
    X[3] = [1e4, -3e3]
    fast, slow = (evaluate(model, X, y, cv=cv, prevalence=[0.8, 0.2]) for cv in ("loo", LeaveOneOut()))
    assert fast.proba == pytest.approx(slow.proba, abs=1e-6)


def test_learned_settings_never_see_the_row_that_they_score():
    X, y = GaussianPopulation([[0, 0], [1, 1]]).sample(6, 0)
    refit = ConjugateDiscriminant().fit(X[1:], y[1:]).predict_proba(X[:1], prevalence=[0.5, 0.5])
    assert evaluate(ConjugateDiscriminant(), X, y, cv="loo").proba[:1] == pytest.approx(refit)


def test_feature_selection_on_noise_gains_nothing():
    X, y = np.random.default_rng(0).normal(size=(60, 2000)), np.arange(60) % 2
    model = make_pipeline(SelectKBest(k=10), PluginDiscriminant())
    assert evaluate(model, X, y, cv="apparent").mean("error") < 0.15
    assert evaluate(model, X, y).mean("error") > 0.35


def test_the_estimators_own_costs_and_prevalence_are_the_default(iris):
    stakes = {"costs": [1, 1, 20], "prevalence": [0.2, 0.7, 0.1]}
    own = evaluate(make_pipeline(StandardScaler(), PluginDiscriminant(**stakes)), *iris)
    pd.testing.assert_frame_equal(own.scores, evaluate(PluginDiscriminant(), *iris, **stakes).scores)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(class_weight={0: 1, 1: 8}),
        make_pipeline(StandardScaler(), LinearDiscriminantAnalysis(priors=[0.1, 0.9])),
    ],
)
def test_any_classifier_is_moved_to_the_stated_prevalence(model):
    X, y = GaussianPopulation([[0], [1]]).sample(3000, 0)
    result = evaluate(model, X[:4000], y[:4000], cv=2, prevalence=[0.4, 0.6])
    assert result.weights @ result.proba[:, 1] == pytest.approx(0.6, abs=0.01)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_classifiers_that_tune_themselves_are_tuned_inside_the_folds(iris):
    search = GridSearchCV(PluginDiscriminant(costs=[1, 1, 2]), {"covariance": ["shared", "separate"]}, cv=2)
    searched = evaluate(search, *iris, cv=3)
    assert searched.costs.values.max() == 2
    tuned = evaluate(make_pipeline(StandardScaler(), LogisticRegressionCV(Cs=3, cv=2)), *iris, cv=3)
    assert tuned.name == "LogisticRegressionCV"
    assert max(searched.mean("error"), tuned.mean("error")) < 0.1


def test_a_classifier_without_probabilities_is_calibrated_inside_the_folds(iris):
    result = evaluate(SVC(), *iris, cv=3)
    assert result.mean("error") < 0.1
    assert "Platt" in result.notes[0]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_groups_stop_a_subject_from_giving_itself_away():
    rng = np.random.default_rng(0)
    groups = np.arange(40).repeat(3)
    X, y, model = rng.normal(size=(40, 3))[groups], groups % 2, KNeighborsClassifier(1)
    assert evaluate(model, X, y, cv=KFold(10, shuffle=True, random_state=0)).mean("error") < 0.1
    assert evaluate(model, X, y).mean("error") > 0.3  # The copies are found.
    for cv in (5, "loo", GroupKFold(4)):
        assert evaluate(model, X, y, cv=cv, groups=groups).mean("error") > 0.3
    with pytest.raises(ValueError, match="both the training and the test rows"):
        evaluate(model, X, y, cv=KFold(5, shuffle=True, random_state=0), groups=groups)


def test_folds_are_stratified_even_for_classes_smaller_than_their_number():
    labels = Labels.of_table(None, np.repeat([0, 1, 2], [23, 3, 2]))
    folds = make_folds(None, labels, 5, 2, seed=0)
    held_out = np.array([np.bincount(labels.codes[test], minlength=3) for _, test in folds])
    assert np.ptp(held_out, axis=0).max() == 1
    assert (np.bincount(folds.rows) == 2).all()
    assert folds.inflation == pytest.approx(1 + 5 / 4)


def test_repeats_count_each_row_once_and_do_not_shrink_the_intervals(iris):
    once, often = (evaluate(GaussianNB(), *iris, cv=5, repeats=repeats) for repeats in (1, 6))
    assert often.confusion.sum(axis=1).to_list() == pytest.approx([50, 50, 50])
    assert np.ptp(often.scores.loc["error"]) > 0.8 * np.ptp(once.scores.loc["error"])


def test_a_splitter_may_test_only_some_rows(iris):
    result = evaluate(GaussianNB(), *iris, cv=ShuffleSplit(3, test_size=20, random_state=0))
    assert len(result.cases) < len(result.proba) == 60
    assert np.bincount(result.truth, result.weights) == pytest.approx(1 / 3)


@pytest.mark.parametrize("cv", [5, "loo"])
def test_a_class_of_one_row_counts_as_missed(iris, cv):
    X, y = (part[:101] for part in iris)
    result = evaluate(PluginDiscriminant(costs={"setosa": 1, "versicolor": 1, "virginica": 3}), X, y, cv=cv)
    assert result.mean("cost") == pytest.approx(3 / 101)
    assert result.floored == 1
    assert "no training row of class 'virginica'" in result.notes[0]


def test_containers_and_label_types_change_nothing(iris):
    X, y = iris
    expected = evaluate(PluginDiscriminant(), X, y).scores
    reverse = pd.Categorical(y, ["unused", "virginica", "versicolor", "setosa"])
    for table, labels in [(pl.from_pandas(X), pl.Series(y.to_list())), (X.to_numpy().tolist(), reverse)]:
        pd.testing.assert_frame_equal(evaluate(PluginDiscriminant(), table, labels).scores, expected)


def test_holes_and_unlabelled_rows_keep_the_index(iris):
    X, y = (part.rename(index="case {}".format) for part in iris)
    X.iloc[::7, 1], X.iloc[5], y.iloc[3] = np.nan, np.nan, None
    with pytest.warns(DataWarning, match="1 row with no (label|measurement)"):
        result = evaluate(PluginDiscriminant(), X, y, cv=3)
    assert result.cases.index.equals(X.index.drop(["case 3", "case 5"]))
    assert result.mean("error") < 0.06


def test_a_ready_model_that_holds_every_row_is_refused(iris):
    with pytest.raises(ValueError, match="none can be held out"):
        evaluate(CustomDiscriminant(model=object()), *iris)


def test_a_text_column_with_a_rare_value_works_in_every_fold(iris):
    X, y = iris
    rare = X.index == 7
    texts, numbers = (evaluate(PluginDiscriminant(), X.assign(flag=f), y) for f in (np.where(rare, "yes", "no"), rare))
    assert texts.proba == pytest.approx(numbers.proba)


def test_a_fault_of_the_table_names_its_own_row(iris):
    X = iris[0].to_numpy().copy()
    X[140, 2] = np.inf
    with pytest.raises(ValueError, match="140"):
        evaluate(PluginDiscriminant(), X, iris[1])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": "ten"}, "number of folds"),
        ({"cv": "loo", "repeats": 2}, "repeats needs"),
        ({"cv": iter([])}, "no rows to test"),
        ({"groups": np.zeros(150)}, "one group"),
    ],
)
def test_bad_folds_are_named(iris, settings, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(GaussianNB(), *iris, **settings)
