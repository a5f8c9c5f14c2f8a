"""Tables on which other tools refuse or go quietly wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bayesdecide import ConjugateDiscriminant, DataWarning, PluginDiscriminant

pytestmark = pytest.mark.filterwarnings("error::bayesdecide.SamplingWarning", "error::RuntimeWarning")


def is_qda(model):
    return isinstance(model, PluginDiscriminant) and model.covariance == "separate"


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e8, 0), ([1e-8, 1, -1, 1e8], 0), (1.8, 1e5)])
def test_units(iris, make, tolerance, factor, shift):
    X, y = iris
    other = X * factor + shift
    np.testing.assert_allclose(
        make().fit(other, y).predict_proba(other), make().fit(X, y).predict_proba(X), atol=tolerance
    )


@pytest.mark.parametrize(
    "extra",
    [
        lambda X: X["petal_width"],
        lambda X: 32 - 1.8 * X["petal_width"],
        lambda X: X["sepal_length"] + X["sepal_width"],
        lambda X: (X["sepal_length"] + X["sepal_width"]).astype("float32"),
        lambda X: 0.0,
        lambda X: 0.1,
        lambda X: np.nan,
    ],
)
def test_a_column_that_adds_nothing_is_named_and_changes_nothing(iris, make, tolerance, extra):
    X, y = iris
    wider = X.assign(extra=extra(X))
    with pytest.warns(DataWarning, match="column 'extra'"):
        model = make().fit(wider, y)
    assert model.features_ == list(X)
    np.testing.assert_allclose(model.predict_proba(wider), make().fit(X, y).predict_proba(X), atol=tolerance)


def test_a_copy_fills_the_holes_of_its_original(iris):
    X, y = iris
    wider = X.assign(copy=X["petal_width"] * 10)
    wider.loc[::3, "petal_width"] = np.nan
    with pytest.warns(DataWarning, match="'copy'"):
        proba = PluginDiscriminant().fit(wider, y).predict_proba(wider)
    np.testing.assert_allclose(proba, PluginDiscriminant().fit(X, y).predict_proba(X), atol=1e-9)


def test_a_gross_outlier_makes_no_column_redundant(iris):
    X, y = iris
    X.iloc[3] *= 1e9
    assert ConjugateDiscriminant().fit(X, y).features_ == list(X)


def test_a_column_constant_within_one_class(make):
    rng, y = np.random.default_rng(0), np.repeat(["line", "plane"], 15)
    X = pd.DataFrame(rng.normal(size=(30, 2)), columns=["along", "off"])
    X.loc[y == "line", "off"] = 0.3
    if is_qda(make()):
        with pytest.raises(ValueError, match="class 'line', column 'off'"):
            make().fit(X, y)
        return
    proba = make().fit(X, y).predict_proba(pd.DataFrame({"along": 0, "off": [0.3, -2]}))
    assert np.isfinite(proba).all()
    assert isinstance(make(), PluginDiscriminant) or proba[0, 0] > 0.5 > proba[1, 0]


@pytest.mark.parametrize("mixed_in", [0, 1])
def test_a_column_that_gives_the_class_away(iris, make, mixed_in):
    X, y = iris
    X = X.assign(leak=y.factorize()[0] + mixed_in * X["sepal_width"])
    if mixed_in and not isinstance(make(), PluginDiscriminant):
        assert make().fit(X, y).score(X, y) == 1
        return
    if is_qda(make()):
        with pytest.raises(ValueError, match="'leak'"):
            make().fit(X, y)
        return
    with pytest.warns(DataWarning, match="'leak' gives the class away"):
        assert make().fit(X, y).score(X, y) == 1


def test_a_class_of_one_row(iris, make):
    X, y = iris[0][:101], iris[1][:101]
    if is_qda(make()):
        with pytest.raises(ValueError, match=r"'virginica' has 1 row.*shared"):
            make().fit(X, y)
        return
    model = make().fit(X, y)
    left_out = model.loo_proba(X, y)
    np.testing.assert_allclose(left_out.sum(axis=1), 1)
    assert left_out[100, 2] < model.predict_proba(X)[100, 2]
    assert left_out[100, 2] == 0 or not isinstance(model, PluginDiscriminant)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X[:50], y[:50]), "one class"),
        (lambda X, y: (X[::50], y[::50]), "only one row"),
        (lambda X, y: (X[:0], y[:0]), "0 rows"),
        (lambda X, y: (X.index.map("case {}".format).to_frame(), y), "no numeric column"),
        (lambda X, y: (X * 0, y), "constant"),
        (lambda X, y: (X, y.where(y == "")), "No rows have both"),
        (lambda X, y: (X, X["sepal_width"]), "continuous"),
        (lambda X, y: (X, y[1:]), "150 rows but y has 149"),
        (lambda X, y: (X, [1, "a"] * 75), "mix text"),
        (lambda X, y: (X.astype(object).replace(7.9, "n.d."), y), "'sepal_length' holds 'n.d.'"),
        (lambda X, y: (X.assign(day=pd.Timestamp("2020-01-01")), y), "'day' holds"),
        (lambda X, y: (X.set_axis(list("abca"), axis=1), y), "named 'a'"),
        (lambda X, y: (X.replace(7.9, np.inf), y), "row 131, column 'sepal_length' is infinite"),
        (lambda X, y: (X.replace(7.9, 1e200), y), "too large"),
    ],
)
def test_tables_that_cannot_be_fitted_say_why(iris, make, change, message):
    with pytest.raises(ValueError, match=message):
        make().fit(*change(*iris))


def test_plug_in_points_elsewhere_for_more_features_than_rows():
    with pytest.raises(ValueError, match="ConjugateDiscriminant"):
        PluginDiscriminant().fit(np.random.default_rng(0).normal(size=(50, 200)), np.arange(50) % 2)


@pytest.mark.parametrize("scale", [10, 1e6, 1e30])
def test_far_rows_are_atypical_and_finite(iris, make, scale):
    table = make().fit(*iris).decide(iris[0][:1] * scale)
    assert np.isfinite(table.drop(columns="action")).all(axis=None)
    assert table["typicality"].item() < 1e-4


@pytest.mark.parametrize(
    ("first", "second", "wrap"),
    [
        ("b", "a", list),
        ("b", "a", np.array),
        (True, False, np.array),
        (7, 3, np.array),
        (7, -3, lambda y: pd.Series(y, dtype="Int64")),
        ("b", "a", lambda y: pd.Categorical(y, ["unused", "b", "a"])),
        ("b", "a", pl.Series),
    ],
)
def test_label_types(iris, make, tolerance, first, second, wrap):
    X, codes = iris[0][50:], np.repeat([0, 1], 50)
    expected = make(prevalence=[0.2, 0.8]).fit(X, codes).predict_proba(X)[:, 0]
    model = make(costs={first: 1, second: 3}, prevalence={first: 0.2, second: 0.8})
    table = model.fit(X, wrap([first] * 50 + [second] * 50)).decide(X)
    np.testing.assert_allclose(table[f"p_{first}"], expected, atol=tolerance)
    assert (
        model.predict(X).tolist()
        == table["action"].tolist()
        == np.where(table[f"p_{first}"] > 0.75, first, second).tolist()
    )
    assert type(model.predict(X).tolist()[0]) is type(first)


def test_columns_are_matched_by_name(iris, make):
    X, y = iris
    model = make().fit(X, y)
    shuffled = X.iloc[:, ::-1].assign(note="text")
    pd.testing.assert_frame_equal(model.decide(shuffled), model.decide(X))
    pd.testing.assert_frame_equal(model.decide(pl.from_pandas(shuffled)), model.decide(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(shuffled)
    with pytest.raises(ValueError, match="lacks column 'petal_width'"):
        model.decide(X.drop(columns="petal_width"))


def test_numbered_columns_are_matched_too(iris):
    X = iris[0].set_axis(range(4), axis=1)
    model = PluginDiscriminant().fit(X, iris[1])
    np.testing.assert_allclose(model.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X))


def test_an_exact_tie(make):
    first, second = (make().fit([[-2.0], [-1], [1], [2]], list("aabb")).predict([[0.0]]) for _ in range(2))
    assert first == second
    assert first == "a" or "draws" in make().get_params()


def test_repeated_rows(make_bayesian):
    X = np.repeat(np.random.default_rng(0).normal(size=(3, 4)), 3, axis=0)
    for y in (np.repeat([0, 0, 1], 3), np.repeat([0, 1, 2], 3), np.tile([0, 0, 1], 3)):
        for covariance in ("partial", "shared", "separate"):
            model = make_bayesian(covariance=covariance).fit(X, y)
            assert len(model.features_) == 4
            assert np.isfinite(model.decide(X)).all(axis=None)


@pytest.mark.parametrize("option", [{"covariance": "full"}, {"costs": {"setosa": 1}}, {"prevalence": (1, 1, 2)}])
def test_bad_options_are_refused_at_fit(iris, make, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        make().set_params(**option).fit(*iris)
