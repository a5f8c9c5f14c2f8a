import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bayesdecide import ConjugateDiscriminant

few = settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
seeds = st.integers(0, 10**6)


def random_table(seed, n_classes=None):
    rng = np.random.default_rng(seed)
    p, n_classes = rng.integers(1, 6), n_classes or rng.integers(2, 5)
    y = np.repeat(np.arange(n_classes), rng.integers(p + 3, 25, n_classes))
    X = rng.gamma(rng.uniform(1, 9), size=(len(y), p)) @ rng.normal(size=(p, p)) + rng.normal(0, 2, (n_classes, p))[y]
    return X, y, rng


@few
@given(seed=seeds)
def test_units_order_and_label_names_change_nothing(make, tolerance, seed):
    X, y, rng = random_table(seed)
    proba = make().fit(X, y).predict_proba(X)
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    other = ((X + rng.normal(0, 10, X.shape[1])) * rng.lognormal(0, 5, X.shape[1]))[:, rng.permutation(X.shape[1])]
    order, names = rng.permutation(len(y)), rng.permutation(y.max() + 1)
    np.testing.assert_allclose(
        make().fit(other[order], names[y[order]]).predict_proba(other)[:, names], proba, atol=tolerance
    )


@few
@given(seed=seeds, factor=st.floats(1e-6, 1e6), rise=st.floats(1, 100))
def test_costs_move_only_the_actions_and_only_the_right_way(make, seed, factor, rise):
    X, y, rng = random_table(seed, n_classes=2)
    model, costs = make().fit(X, y), rng.lognormal(size=2)
    table, scaled, raised = (model.decide(X, costs=each) for each in (costs, costs * factor, costs * [1, rise]))
    assert (scaled["action"] == table["action"]).all()
    assert (raised["action"] >= table["action"]).all()
    pd.testing.assert_frame_equal(raised.filter(regex="^p_"), table.filter(regex="^p_"), check_exact=True)


@few
@given(seed=seeds)
def test_a_row_depends_on_neither_its_batch_nor_the_method(make, seed):
    X, y, _ = random_table(seed)
    model = make().fit(X, y)
    table = model.decide(X)
    pd.testing.assert_frame_equal(model.decide(X[3:4]).set_axis([3]), table[3:4], atol=1e-6)
    np.testing.assert_allclose(table["p_0"], model.predict_proba(X)[:, 0], atol=1e-12)
    np.testing.assert_allclose(table["p_0"], np.exp(model.predict_log_proba(X)[:, 0]), atol=1e-12)
    assert (table["action"] == model.predict(X)).all()


def test_the_capped_sample_of_a_large_table_ignores_row_order():
    rng, y = np.random.default_rng(0), np.arange(6000) % 2
    X, order = rng.lognormal(size=(6000, 3)) + y[:, None], rng.permutation(6000)
    first, second = (ConjugateDiscriminant().fit(X[rows], y[rows]).predict_proba(X) for rows in (order, np.sort(order)))
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_uncertain_training_shares_widen_the_intervals(iris, make_bayesian):
    X, y = iris[0][::6], iris[1][::6]
    model = make_bayesian().fit(X, y)
    vague = pd.DataFrame(np.nan, index=[0, 1], columns=X.columns).assign(sepal_width=[np.nan, 3])
    open_, fixed, narrow = (
        model.decide(vague, **options) for options in ({}, {"prevalence": model.prevalence_}, {"interval": 0.5})
    )
    widths = [table["p_setosa_high"] - table["p_setosa_low"] for table in (open_, fixed, narrow)]
    np.testing.assert_allclose(open_["p_setosa"], fixed["p_setosa"])
    assert (widths[0] > np.maximum(widths[1], widths[2])).all()


def test_typicality_is_uniform_for_rows_of_the_class(make):
    rng, y = np.random.default_rng(0), np.arange(2400) % 2
    X = rng.normal(size=(2400, 4)) + 8 * y[:, None]
    typicality = make().fit(X[:400], y[:400]).decide(X[400:])["typicality"]
    assert np.quantile(typicality, [0.05, 0.5]) == pytest.approx([0.05, 0.5], abs=0.05)


@pytest.mark.parametrize("covariance", ["shared", "partial"])
def test_ordinary_rows_stay_typical_when_rows_are_few(make_bayesian, covariance):
    rng, y = np.random.default_rng(0), np.arange(1012) % 2
    X = rng.normal(size=(1012, 15)) + rng.normal(size=(1012, 1)) + 2 * y[:, None]
    typicality = make_bayesian(covariance=covariance).fit(X[:12], y[:12]).decide(X[12:])["typicality"]
    assert (typicality < 0.01).mean() < 0.03


def test_error_rates_are_those_of_rows_drawn_from_the_model(iris, make):
    X, y = np.exp(iris[0].iloc[50:, :2]), iris[1][50:]
    costs = {"versicolor": {"virginica": 1, "refer": 0.4}, "virginica": {"versicolor": 3, "refer": 0.4}}
    model = make(costs=costs, prevalence=[0.6, 0.4]).fit(X, y)
    rates, (rows, truth) = model.error_rates(tolerance=0.003), model.sample(20_000, random_state=0)
    assert list(rates) == ["versicolor", "virginica", "refer"]
    seen = pd.crosstab(truth, model.decide(rows)["action"], normalize="index").reindex(columns=rates.columns)
    np.testing.assert_allclose(rates, seen.fillna(0), atol=0.013)
    centres = rows.groupby(truth).median()
    assert ((X.groupby(y).quantile(0.25) < centres) & (centres < X.groupby(y).quantile(0.75))).all(axis=None)


def test_the_posterior_of_the_risk_is_centred_on_the_expected_cost_and_narrows(iris):
    X, y = iris[0].iloc[50:, 1:3], iris[1][50:]
    small, large = (ConjugateDiscriminant(costs=[1, 3]).fit(X[::step], y[::step]) for step in (6, 1))
    risks = [model.error_rate_draws()["risk"] for model in (small, large)]
    assert risks[1].mean() == pytest.approx(large.expected_cost(), abs=0.015)
    assert risks[1].std() < 0.7 * risks[0].std()


def test_without_intervals_the_other_columns_are_the_same(iris, make):
    model = make().fit(*iris)
    quick, full = model.decide(iris[0][::9], interval=None), model.decide(iris[0][::9])
    pd.testing.assert_frame_equal(quick, full.filter(regex="^(?!.*_low$|.*_high$|agreement)"))
