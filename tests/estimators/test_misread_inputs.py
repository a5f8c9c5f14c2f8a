"""Inputs that would give a wrong answer in silence, or a message that misses the cause."""

import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier

from bayesdecide import (
    BayesianDiscriminant,
    ConjugateDiscriminant,
    DataWarning,
    GaussianPopulation,
    PluginDiscriminant,
    Prior,
    compare,
    cost_scorer,
    decide,
    evaluate,
    evaluate_proba,
    load,
    study,
)
from bayesdecide.validation.classifiers import measured_prevalence


def test_pandas_inputs_in_another_order_are_refused_everywhere(iris):
    X, y = iris
    model, mixed = PluginDiscriminant().fit(X, y), y.sample(frac=1, random_state=0)
    numbers, proba = pd.Series(1, mixed.index), pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    calls = [
        lambda: PluginDiscriminant().fit(X, mixed),
        lambda: PluginDiscriminant().fit(X[10:], y[10:][::-1]),
        lambda: PluginDiscriminant().fit(X.to_numpy(), y, sample_weight=numbers),
        lambda: PluginDiscriminant().partial_fit(X, y, groups=numbers),
        lambda: model.loo_proba(X, mixed),
        lambda: model.score(X, mixed),
        lambda: model.decide(X, groups=numbers),
        lambda: evaluate(model, X, mixed),
        lambda: evaluate_proba(mixed, proba),
        lambda: compare(X, y, groups=numbers),
        lambda: study(X, mixed),
        lambda: cost_scorer()(model, X, mixed),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"same rows in another order.*\.loc\[.*to_numpy"):
            call()


def test_rows_that_were_only_renumbered_or_shuffled_together_are_paired_by_position(iris):
    X, y = iris
    order = np.random.default_rng(0).permutation(150)[:100]
    expected = PluginDiscriminant().fit(X.to_numpy()[order], y.to_numpy()[order]).means_
    for features, labels in [
        (X.iloc[order], y.iloc[order]),
        (X.iloc[order], y.iloc[order].reset_index(drop=True)),
        (X.to_numpy()[order], y.iloc[order]),
    ]:
        np.testing.assert_allclose(PluginDiscriminant().fit(features, labels).means_, expected)


def test_published_figures_in_pandas_are_matched_by_name(iris):
    X, y = (part[20:] for part in iris)
    covariances = [rows.iloc[:, ::-1].cov() for _, rows in X.groupby(y)]
    model = PluginDiscriminant.from_summary(X.groupby(y).mean(), covariances, y.value_counts(), covariance="separate")
    np.testing.assert_allclose(
        model.predict_proba(X), PluginDiscriminant("separate").fit(X, y).predict_proba(X), atol=1e-9
    )
    assert list(model.sample(pd.Series({"virginica": 1, "setosa": 2, "versicolor": 0}))[1]) == ["setosa"] * 2 + [
        "virginica"
    ]


@pytest.mark.parametrize("gains", [[[0, -5], [-1, 0]], np.eye(2), {0: {0: 3, 1: 1, "refer": 9}, 1: {0: 1, "refer": 9}}])
def test_gains_are_not_taken_for_costs(gains):
    with pytest.raises(ValueError, match="look like gains"):
        decide([[0.9, 0.1]], costs=gains)


def test_a_right_answer_may_earn_a_reward_or_cost_something():
    assert list(decide([[0.9, 0.1], [0.1, 0.9]], costs=[[-2, 0], [5, 1]])["action"]) == [0, 1]


def test_a_list_as_one_cost_is_named():
    with pytest.raises(ValueError, match=r"missing 0 is a list of 2 values. Give one number"):
        decide([[0.9, 0.1]], costs={0: [0, 5], 1: [1, 0]})


@pytest.mark.parametrize(
    ("label", "rows", "words"),
    [
        ("versicolr", 1, "'versicolr' has 1 row. Is it a misspelling of 'versicolor'"),
        ("Setosa ", 20, "'Setosa ' has 20 rows. Is it a misspelling of 'setosa'"),
        ("x", 1, "'x' has 1 row. Check that label"),
    ],
)
def test_a_mistyped_label_is_named(iris, label, rows, words):
    X, y = iris
    y[:rows] = label
    with pytest.warns(DataWarning, match=words):
        PluginDiscriminant().fit(X, y)


def test_small_classes_with_like_names_are_no_typos(iris):
    assert not PluginDiscriminant().fit(iris[0][:9], ["type 1", "type 2", "type 3"] * 3).notes_


@pytest.mark.parametrize(
    ("weight", "words"), [(1 / 150, "add up to 1, but a weight is a number of rows"), (1e12, "the limit is")]
)
def test_weights_that_are_no_counts_are_named(iris, make, weight, words):
    with pytest.raises(ValueError, match=words):
        make().fit(*iris, sample_weight=np.full(150, weight))


def test_the_largest_weights_allowed_give_the_plug_in_answer(iris):
    X, y = iris
    model = BayesianDiscriminant(
        "shared", prior=Prior(mean_weight=1), power_transform=False, heavy_tails=False, random_state=0
    )
    model.fit(X, y, sample_weight=np.full(150, 6e7))
    np.testing.assert_allclose(
        model.predict_proba(X), PluginDiscriminant(divisor="mle").fit(X, y).predict_proba(X), atol=1e-3
    )


@pytest.mark.parametrize(
    ("covariance", "n", "p", "share"), [("shared", 100, 12, 0.6), ("shared", 20, 6, 0.3), ("separate", 40, 6, 0.35)]
)
def test_em_without_a_maximum_is_refused(covariance, n, p, share):
    for rng in map(np.random.default_rng, range(3)):
        X, y = rng.normal(size=(n, p)), np.arange(n) % 2
        X[rng.random(X.shape) < share] = np.nan
        with pytest.raises(ValueError, match=r"no maximum.*ConjugateDiscriminant"):
            PluginDiscriminant(covariance).fit(X, y)


def test_columns_that_are_never_seen_together_are_refused(iris):
    X, y = iris
    X.iloc[::2, 0], X.iloc[1::2, 2] = np.nan, np.nan
    with pytest.raises(ValueError, match="both column 'sepal_length' and column 'petal_length'"):
        PluginDiscriminant().fit(X, y)


def test_a_new_row_that_breaks_a_constant_or_a_sum_is_named(iris, make, tmp_path):
    X, y = iris
    X = X.assign(dose=5.0, total=X.sum(axis=1))
    X.iloc[3, 0] = np.nan
    with pytest.warns(DataWarning, match="Left out"):
        make().fit(X, y).save(tmp_path / "model.nc")
    model, new = load(tmp_path / "model.nc"), X[10:14].copy()
    with warnings.catch_warnings(action="error"):
        model.decide(new)
    new.loc[11, "dose"], new.loc[12, "total"] = 1e6, 99
    with pytest.warns(DataWarning) as caught:
        model.decide(new)
    constant, total = (str(each.message) for each in caught)
    assert "'dose' was always 5" in constant and "row 11:" in constant
    assert "'total' followed from" in total and "row 12:" in total


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_the_boundary_holds_every_cut_off_of_a_rule_that_refers(iris, covariance):
    X, y = (part[50:] for part in iris)
    costs = {"versicolor": {"virginica": 1, "refer": 0.1}, "virginica": {"versicolor": 4, "refer": 0.1}}
    model = PluginDiscriminant(covariance, costs=costs).fit(X, y)
    rule = model.boundary()
    values = X @ rule.linear + rule.constant + (0 if rule.quadratic is None else (X @ rule.quadratic * X).sum(axis=1))
    assert rule.actions == ["versicolor", "refer", "virginica"]
    assert list(np.take(rule.actions, np.searchsorted(rule.cuts, values))) == list(model.decide(X)["action"])
    assert f"'refer' up to {rule.cuts[1]:.5g}, and 'virginica' above that" in str(rule)


def test_one_feature_has_a_cut_point_on_each_side_of_the_referrals():
    costs = {0: {1: 1, "refer": 0.2}, 1: {0: 1, "refer": 0.2}}
    rule = PluginDiscriminant.from_summary([2, 0], 1, [9, 9], features=["x"], costs=costs).boundary()
    assert rule.cut_points == pytest.approx([1 - np.log(4) / 2, 1 + np.log(4) / 2])
    assert str(rule) == "By the value of x, decide 1 up to 0.30685, 'refer' up to 1.6931, and 0 above that"


def test_mu_is_the_class_mean_under_every_setting():
    y = np.arange(40) % 2
    X = stats.lognorm(1).ppf((np.arange(40) + 0.5) / 40)[:, None] + y[:, None]
    model = ConjugateDiscriminant().fit(X, y)
    draws = model.posterior_["posterior"].to_dataset()
    settings, mu = draws["setting"].to_numpy(), draws["mu"].to_numpy()[..., 0].mean(axis=-1)
    np.testing.assert_allclose(np.bincount(settings.ravel()) / settings.size, model.settings_["weight"], atol=0.005)
    is_transformed = model.settings_["transformed"].to_numpy()[settings]
    for some in (is_transformed, ~is_transformed):
        assert abs(mu[some].mean() - X.mean()) < 0.3 * abs(np.median(X) - X.mean())


def rare_class():
    X, y = GaussianPopulation([[0, 0, 0], [1.5, 0.5, 0]]).sample(270, 0)
    return X[:300], y[:300]


def test_a_balanced_classifier_costs_the_same_inside_any_wrapper():
    plain = LogisticRegression(class_weight="balanced")
    methods = {
        "plain": plain,
        "bagged": BaggingClassifier(plain, random_state=0),
        "selected": RFE(plain, n_features_to_select=3),
        "each": OneVsRestClassifier(plain),
    }
    stakes = {"costs": [1, 5], "prevalence": [0.7, 0.3]}
    result = compare(*rare_class(), methods=methods, **stakes)
    for name, model in methods.items():
        assert np.abs(result[name].proba - result["plain"].proba).mean() < (0.04 if name == "bagged" else 1e-3)
        scores = [cost_scorer(**stakes)(each.fit(*rare_class()), *rare_class()) for each in (model, plain)]
        assert scores[0] == pytest.approx(scores[1], abs=0.06)


@pytest.mark.parametrize(
    ("model", "share", "within"),
    [
        (LogisticRegression(), 0.1, 1e-3),
        (LogisticRegression(class_weight={0: 1, 1: 3}), 0.25, 1e-3),
        (DecisionTreeClassifier(), 0.1, 1e-6),
        (RandomForestClassifier(random_state=0), 0.1, 0.03),
    ],
)
def test_the_shares_that_a_classifier_assumes_are_measured(model, share, within):
    X, y = rare_class()
    assert measured_prevalence(model.fit(X, y), X, y)[1] == pytest.approx(share, abs=within)


def test_notes_stay_with_their_method_on_threads_and_warnings_stay_on(iris):
    X, y = (part[::3] for part in iris)
    methods = {"all": PluginDiscriminant(), "adjusted": PluginDiscriminant(covariates=["site"])}
    filters, show = list(warnings.filters), warnings.showwarning
    with joblib.parallel_config(backend="threading"):
        result = compare(X.assign(site=1.0), y, methods=methods, n_jobs=3, repeats=6)
    assert result["all"].notes == ("Left out column 'site': constant or empty.",)
    assert result["adjusted"].notes == ()
    assert (warnings.filters, warnings.showwarning) == (filters, show)
