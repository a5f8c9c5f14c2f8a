import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from bayesdecide import CostMatrix, adjusted_prevalence, decide, threshold
from bayesdecide.decision import best_action, parse_prevalence

PROBA = np.array([[0.95, 0.05], [0.8, 0.2], [0.05, 0.95]])
TABLE = pd.DataFrame([[0, 1], [10, 0]])


@pytest.mark.parametrize(
    "costs",
    [
        {1: 10, 0: 1},
        {1: {0: 10}, 0: {1: 1}},
        {"1": 10, "0": 1},
        [1, 10],
        [[0, 1], [10, 0]],
        pd.Series({1: 10, 0: 1}),
        TABLE,
        TABLE.iloc[::-1],
        TABLE.iloc[:, ::-1],
    ],
)
def test_every_form_of_costs_has_the_truth_in_rows(costs):
    result = decide(PROBA, costs=costs)
    assert result["action"].tolist() == [0, 1, 1]
    np.testing.assert_allclose(result["expected_cost"], [0.5, 0.8, 0.05])


def test_a_reject_action_takes_the_doubtful_cases():
    costs = {0: {1: 1, "refer": 0.3}, 1: {0: 2, "refer": 0.3}}
    assert decide(PROBA, costs=costs)["action"].tolist() == [0, "refer", 1]


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"benign": 1, "malignent": 10}, "Unknown class 'malignent'"),
        ({"benign": 1}, "'malignant' is missing"),
        ({"benign": {"malignent": 1}, "malignant": {"benign": 10}}, "misspelling of class 'malignant'"),
        ({"benign": {"malignant": 1, "Benign": 0}, "malignant": {"benign": 9, "Benign": 9}}, "only in case"),
        ({"benign": {"malignant": 1, "refer": 1}, "malignant": 10}, "'refer' when the truth is 'malignant'"),
        ({"benign": np.nan, "malignant": 1}, "finite"),
        ({"benign": -1, "malignant": 1}, "negative"),
        (np.ones((2, 3)), r"shape \(2, 3\)"),
    ],
)
def test_bad_costs_name_the_cause(costs, message):
    with pytest.raises(ValueError, match=message):
        CostMatrix.parse(costs, ["benign", "malignant"])


def test_costs_print_in_words():
    words = CostMatrix.parse({"ill": 10, "well": 1}, ["ill", "well"]).describe()
    assert "When the truth is 'ill', deciding 'well' costs 10." in words


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [
        ((0.6, 0.6, -0.2), "negative"),
        ((0.5, 0.5), "2 values, but there are 3 classes"),
        ((1, 1, 2), "sum to 4"),
        ({"a": 0.5, "b": 0.25, "z": 0.25}, "Unknown class 'z'"),
    ],
)
def test_bad_prevalences_name_the_cause(prevalence, message):
    with pytest.raises(ValueError, match=message):
        parse_prevalence(prevalence, "abc")


@given(st.floats(0.01, 100), st.floats(0.01, 0.99), st.integers(0, 1000))
def test_the_three_two_class_rules_agree(ratio, share, seed):
    densities = np.random.default_rng(seed).lognormal(0, 3, (200, 2))
    prevalence = np.array([1 - share, share])
    proba = densities * prevalence / (densities @ prevalence)[:, None]
    chosen = decide(proba, costs=[ratio, 1])["action"].to_numpy()
    assert (chosen == (proba[:, 1] > threshold(ratio))).all()
    assert (chosen == (densities[:, 1] / densities[:, 0] > ratio * (1 - share) / share)).all()
    assert (chosen == (densities * adjusted_prevalence(prevalence, [ratio, 1], [0, 1])).argmax(axis=1)).all()


def test_adjusted_prevalences_of_the_cork_stoppers():
    np.testing.assert_allclose(adjusted_prevalence([0.4, 0.6], [0.01, 0.015], [1, 2]), [0.308, 0.692], atol=5e-4)


def test_ties_go_to_the_first_action_despite_rounding():
    assert best_action(np.array([[0.5 - 1e-16, 0.5 + 1e-16]]), 1 - np.eye(2))[0] == 0


def test_another_classifier_is_moved_to_a_new_prevalence(iris):
    X, y = iris
    model = LogisticRegression(max_iter=500).fit(X, y)
    proba = pd.DataFrame(model.predict_proba(X), columns=model.classes_, index=X.index + 100)
    result = decide(proba, prevalence=[0.2, 0.1, 0.7], fitted_prevalence=[1 / 3] * 3)
    expected = proba * [0.2, 0.1, 0.7]
    pd.testing.assert_series_equal(
        result["p_virginica"], expected["virginica"] / expected.sum(axis=1), check_names=False
    )


def test_scores_that_are_not_probabilities_are_refused():
    with pytest.raises(ValueError, match="Row 1"):
        decide([[0.5, 0.5], [2.0, 1.0]])
