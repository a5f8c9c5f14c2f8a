import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from bayesdecide.evaluation import evaluate_proba
from bayesdecide.messages import DataWarning
from bayesdecide.scoring.intervals import holm
from bayesdecide.scoring.scores import calibration_error, overconfidence

REFER = {"ill": {"well": 5, "refer": 0.5}, "well": {"ill": 1, "refer": 0.5}}


def screening(seed, n=40, distance=1.5):
    y = np.repeat([0, 1], n)
    p = expit(distance * (np.random.default_rng(seed).normal(size=2 * n) + distance * (y - 0.5)))
    return y, np.column_stack([1 - p, p])


def test_hand_worked_rule_with_referrals_at_a_stated_prevalence():
    ill = np.array([0.9, 0.7, 0.3, 0.05, 0.6, 0.2, 0.01, 0.02, 0.03])
    y = ["ill"] * 4 + ["well"] * 5
    proba = pd.DataFrame({"well": 1 - ill, "ill": ill})
    result = evaluate_proba(y, proba, costs=REFER, prevalence={"ill": 0.1, "well": 0.9}, positive="ill")
    assert result.confusion.loc[["ill", "well"], ["ill", "well", "refer"]].to_numpy().tolist() == [
        [2, 1, 1],
        [1, 3, 1],
    ]
    expected = {
        "cost": 0.1 * 5.5 / 4 + 0.9 * 1.5 / 5,
        "error": 0.1 / 4 + 0.9 / 5,
        "referred": 0.1 / 4 + 0.9 / 5,
        "sensitivity": 0.5,
        "specificity": 0.6,
        "positive_predictive_value": 0.05 / (0.05 + 0.18),
        "negative_predictive_value": 0.54 / (0.54 + 0.025),
        "referred_of_positives": 0.25,
        "referred_of_negatives": 0.2,
    }
    assert result.to_frame().loc[list(expected), "estimate"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_scores_match_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    y, proba = rng.integers(n_classes, size=90), rng.dirichlet(np.ones(n_classes), 30).repeat(3, axis=0)
    result = evaluate_proba(y, proba, prevalence=np.ones(n_classes) / n_classes, positive=1)
    weights = 1 / np.bincount(y)[y]
    found = result.to_frame()["estimate"]
    assert found["error"] == pytest.approx(1 - metrics.balanced_accuracy_score(y, proba.argmax(axis=1)))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, proba, sample_weight=weights))
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(y, proba, sample_weight=weights))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y == 1, proba[:, 1], sample_weight=weights))


def test_sensitivity_on_a_test_set_has_wilsons_interval():
    y, proba = screening(0)
    wilson = stats.binomtest(int((proba[y == 1, 1] > 0.5).sum()), 40).proportion_ci(method="wilson")
    found = evaluate_proba(y, proba).diagnostics(1).loc["sensitivity"]
    assert (found["low"], found["high"]) == pytest.approx(tuple(wilson))


def test_intervals_cover_the_true_values():
    rate, share = stats.norm.cdf(0.75), 0.1
    truth = pd.Series(
        {
            "cost": (1 - rate) * (0.9 + 0.1),
            "sensitivity": rate,
            "positive_predictive_value": share * rate / (share * rate + 0.9 * (1 - rate)),
            "negative_predictive_value": 0.9 * rate / (0.9 * rate + share * (1 - rate)),
            "auc": stats.norm.cdf(1.5 / np.sqrt(2)),
        }
    )
    covered = []
    for seed in range(300):
        table = evaluate_proba(*screening(seed, 25), prevalence=[0.9, 0.1], positive=1).to_frame().loc[truth.index]
        covered.append((table["low"] <= truth) & (truth <= table["high"]))
    assert pd.concat(covered, axis=1).mean(axis=1).between(0.92, 0.995).all()


def test_copies_of_a_subject_add_no_precision():
    y, proba = screening(1)
    once = evaluate_proba(y, proba, positive=1).to_frame()
    copies = evaluate_proba(np.tile(y, 4), np.tile(proba, (4, 1)), groups=np.tile(np.arange(80), 4), positive=1)
    pd.testing.assert_frame_equal(copies.to_frame(), once)


def test_a_perfect_score_on_few_rows_is_not_called_certain():
    table = evaluate_proba([0] * 5 + [1] * 5, np.eye(2).repeat(5, axis=0), positive=1).to_frame()
    assert table.loc["error", "high"] > 0.25
    assert table.loc[["sensitivity", "auc", "positive_predictive_value"], "low"].max() < 0.75


def test_the_floor_is_stated_and_counted():
    result = evaluate_proba([0, 1, 1, 0], [[1, 0], [1, 0], [0, 1], [1, 0]])
    assert result.floored == 1
    assert result.mean("log_loss") == pytest.approx(-np.log(1e-15) / 4)
    assert "1e-15; rows that met it: 1" in str(result)


def test_calibration_of_a_rule_that_says_90_and_is_right_60_percent_of_the_time():
    proba, truth, weights = np.tile([0.9, 0.1], (10, 1)), np.repeat([0, 1], [6, 4]), np.full(10, 0.1)
    assert calibration_error(proba, truth, weights) == pytest.approx(0.3)
    assert overconfidence(proba, truth, weights) == pytest.approx(0.3)


def test_holm_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_unlabelled_rows_are_left_out_and_counted():
    with pytest.warns(DataWarning, match="1 row with no label"):
        result = evaluate_proba(["a", None, "b"], [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])
    assert list(result.cases.index) == [0, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": [0, 1]}, "3 rows but y has 2"),
        ({"y": [0, 0, 0]}, "two classes"),
        ({"proba": np.ones((3, 2))}, "not probabilities"),
        ({"positive": 7}, "Unknown class 7"),
        ({"level": 95}, "between 0 and 1"),
        ({"groups": [1, None, 2]}, "Row 1 has no group"),
        ({"y": [0, 0, 0], "classes": [0, 1], "prevalence": [0.5, 0.5]}, "No row of class 1"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate_proba(**{"y": [0, 1, 1], "proba": np.full((3, 2), 0.5)} | change)


@given(st.integers(0, 10_000), st.integers(1, 12), st.floats(0.01, 0.99), st.floats(0.1, 50))
def test_intervals_hold_their_estimate_and_ignore_row_order(seed, n, share, miss):
    y, proba = screening(seed, n)
    settings = {"costs": [1, miss], "prevalence": [1 - share, share], "positive": 1}
    table = evaluate_proba(y, proba, **settings).to_frame()
    defined = table.dropna()
    assert (defined.diff(axis=1)["low"] <= 1e-12).all()
    assert (defined["estimate"] <= defined["high"] + 1e-12).all()
    pd.testing.assert_frame_equal(evaluate_proba(y[::-1], proba[::-1], **settings).to_frame(), table)
