import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from bayesdecide.error_rates import lda_error_rates
from bayesdecide.evaluation import (
    best_threshold,
    calibration_curve,
    cost_by_ratio,
    cost_by_threshold,
    error_by_reject_rate,
    evaluate_proba,
    net_benefit,
    operating_point,
    roc_curve,
)

PREVALENCE, COSTS = (0.7, 0.3), (1, 5)
EXACT = lda_error_rates(1.5, PREVALENCE, COSTS)


def gaussian_result(costs=COSTS, bias=0.0):
    """Evenly spaced quantiles of two classes at distance 1.5, with their true probabilities."""
    y = np.repeat([0, 1], 4000)
    x = np.tile(stats.norm.ppf((np.arange(4000) + 0.5) / 4000), 2) + 1.5 * (y - 0.5)
    p = expit(1.5 * x + np.log(0.3 / 0.7) + bias)
    return evaluate_proba(y, np.column_stack([1 - p, p]), costs=costs, prevalence=PREVALENCE, positive=1)


def test_roc_matches_scikit_learn_and_holds_the_operating_point():
    result = gaussian_result()
    curve = roc_curve(result)
    false, true, _ = metrics.roc_curve(result.truth, result.proba[:, 1], drop_intermediate=False)
    assert curve["false_positive_rate"].to_numpy() == pytest.approx(false)
    assert curve["sensitivity"].to_numpy() == pytest.approx(true)
    assert list(operating_point(result)) == pytest.approx([EXACT.false_positive, 1 - EXACT.false_negative], abs=1e-3)


def test_cost_is_least_at_the_theoretical_threshold():
    curve = cost_by_threshold(gaussian_result()).set_index("threshold")["cost"]
    assert curve.idxmin() == pytest.approx(1 / 6, abs=0.01)
    assert [curve[0], curve.min(), curve[1]] == pytest.approx([0.7, EXACT.expected_cost, 1.5], abs=1e-3)


def test_the_empirical_threshold_mends_a_biased_model():
    table = best_threshold(gaussian_result(bias=1.5))
    assert list(table["threshold"]) == pytest.approx([1 / 6, expit(np.log(1 / 5) + 1.5)], abs=0.02)
    # A threshold chosen on other rows cannot reach the best possible cost.
    assert EXACT.expected_cost < table.loc["empirical", "cost"] < table.loc["theoretical", "cost"] - 0.05


def test_the_cost_of_the_empirical_threshold_has_no_optimism():
    reported, minimum = [], []
    for seed in range(60):
        result = evaluate_proba(np.arange(30) % 2, np.random.default_rng(seed).dirichlet([1, 1], 30), positive=1)
        reported.append(best_threshold(result).loc["empirical", "cost"])
        minimum.append(cost_by_threshold(result)["cost"].min())
    assert np.mean(minimum) < 0.43
    assert np.mean(reported) > 0.48


def test_the_theoretical_threshold_allows_for_referral_and_either_class():
    result = gaussian_result({0: {1: 1, "refer": 0.2}, 1: {0: 4, "refer": 0.2}})
    for positive, cut in [(1, 0.8), (0, 0.95)]:
        assert best_threshold(result, positive).loc["theoretical", "threshold"] == pytest.approx(cut)
        assert cost_by_threshold(result, positive, cut)["cost"].item() == pytest.approx(result.mean("cost"))


def test_cost_by_ratio_and_net_benefit_follow_the_closed_form():
    result = gaussian_result()
    ratios = [0.2, 1, 3]
    exact = [lda_error_rates(1.5, PREVALENCE, (ratio, 1)).expected_cost for ratio in ratios]
    curve = cost_by_ratio(result, ratios=ratios)
    assert list(curve["cost"]) == pytest.approx(exact, abs=1e-3)
    assert list(curve["cost_without_features"]) == pytest.approx([0.14, 0.3, 0.3])
    benefit = net_benefit(result, thresholds=1 / 6).iloc[0]
    assert benefit["net_benefit"] == pytest.approx(
        0.3 * (1 - EXACT.false_negative) - 0.14 * EXACT.false_positive, abs=1e-3
    )
    assert benefit["treat_all"] == pytest.approx(0.3 - 0.14)


def test_the_reject_curve_predicts_what_a_referral_cost_does():
    curve = error_by_reject_rate(gaussian_result(costs=None))
    assert list(curve.iloc[0][["reject_rate", "error"]]) == pytest.approx(
        [0, lda_error_rates(1.5, PREVALENCE).error], abs=1e-3
    )
    point = curve[curve["reject_above"] <= 0.2].iloc[0]
    referring = gaussian_result({0: {1: 1, "refer": 0.2}, 1: {0: 1, "refer": 0.2}})
    assert point["reject_rate"] == pytest.approx(referring.mean("referred"))
    assert point["error"] == pytest.approx(referring.mean("error") / (1 - referring.mean("referred")))


def test_true_probabilities_are_calibrated_at_the_stated_prevalence():
    curve = calibration_curve(gaussian_result())
    assert list(curve["observed"]) == pytest.approx(list(curve["predicted"]), abs=0.005)
    assert curve["rows"].sum() == 8000
    biased = calibration_curve(gaussian_result(bias=1))
    assert (biased["high"] < biased["predicted"]).all()


def test_curves_say_what_they_need():
    result = evaluate_proba([0, 1, 2], np.eye(3))
    with pytest.raises(ValueError, match="Name the positive class"):
        roc_curve(result)
    with pytest.raises(ValueError, match="from 0 to 1"):
        cost_by_threshold(result, 0, [20])
    assert np.isnan(best_threshold(result, 0).loc["theoretical", "threshold"])
