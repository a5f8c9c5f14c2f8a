import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtri, softmax

from bayesdecide.error_rates import (
    action_intervals,
    gaussian_action_rates,
    lda_error_rates,
    simulated_rates,
)
from bayesdecide.error_rates.quadratic_form import QuadraticForm

ZERO_ONE = 1 - np.eye(2)


def random_gaussians(seed, n_classes, n_features, shared):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(1 if shared else n_classes, n_features, n_features + 3))
    covariances = roots @ roots.transpose(0, 2, 1) / (n_features + 3)
    means = rng.normal(size=(n_classes, n_features)) * 0.6
    return means, np.broadcast_to(covariances, (n_classes, n_features, n_features))


def brute_force(rule, population, prevalence, costs, n=150_000):
    rng = np.random.default_rng(1)
    rates = []
    for mean, covariance in zip(*population, strict=True):
        rows = rng.multivariate_normal(mean, covariance, n)
        densities = [stats.multivariate_normal(m, c).logpdf(rows) for m, c in zip(*rule, strict=True)]
        proba = softmax(np.column_stack(densities) + np.log(prevalence), axis=1)
        rates.append(np.bincount((proba @ costs).argmin(axis=1), minlength=costs.shape[1]) / n)
    return np.array(rates)


@pytest.mark.parametrize(
    ("ratio", "false_positive", "false_negative"), [(1, 0.094278, 0.426562), (0.2, 0.404426, 0.104179)]
)
def test_closed_form_figures(ratio, false_positive, false_negative):
    error = 0.7 * false_positive + 0.3 * false_negative
    risk = 0.7 * ratio * false_positive + 0.3 * false_negative
    rates = lda_error_rates(1.5, (0.7, 0.3), (ratio, 1))
    assert rates == pytest.approx((false_positive, false_negative, error, risk), abs=1e-6)


def test_one_action_is_always_taken_when_measurements_cannot_matter():
    assert lda_error_rates(0)[:2] == (0, 1)
    assert lda_error_rates(0, costs=(1, 2))[:2] == (1, 0)
    assert lda_error_rates(2, prevalence=(0, 1))[:2] == (1, 0)
    assert lda_error_rates(2, costs=(1, 0))[:2] == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"distance": -1}, "distance"),
        ({"distance": np.nan}, "distance"),
        ({"distance": 1, "prevalence": (0.6, 0.6)}, "sum to 1"),
        ({"distance": 1, "prevalence": 0.3}, "2 classes"),
        ({"distance": 1, "costs": (1, -1)}, "negative"),
        ({"distance": 1, "costs": {"a": 1, "b": 2}}, "costs"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        lda_error_rates(**arguments)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(("n_features", "other_population"), [(1, False), (4, False), (3, True)])
def test_rates_agree_with_simulation(n_classes, shared, n_features, other_population):
    rule = random_gaussians(3, n_classes, n_features, shared)
    population = random_gaussians(4, n_classes, n_features, False) if other_population else None
    prevalence = np.array([0.7, 0.3] if n_classes == 2 else [0.5, 0.3, 0.2])
    misses = np.array([1, 3, 2])[:n_classes, None] * (1 - np.eye(n_classes))
    costs = np.column_stack([misses, np.full(n_classes, 0.6)])
    rates = gaussian_action_rates(*rule, prevalence, costs, population=population)
    assert rates == pytest.approx(brute_force(rule, population or rule, prevalence, costs), abs=0.005)


@pytest.mark.parametrize("degrees", [1, 2, 7, 60])
@pytest.mark.parametrize("shift", [0, 1.5])
@pytest.mark.parametrize("share", [0.002, 0.1, 0.5, 0.99])
def test_inversion_matches_the_noncentral_chi_square(degrees, shift, share):
    form = QuadraticForm(np.ones(degrees), np.full(degrees, 2 * shift), degrees * shift**2)
    value = stats.ncx2.ppf(share, degrees, degrees * shift**2)
    assert form.cdf(value, 1e-3) == pytest.approx(share, abs=1e-3)


def test_nearly_equal_covariances_give_the_linear_rates():
    means, covariances = random_gaussians(0, 2, 5, True)
    nudged = covariances * np.array([1, 1 + 1e-9])[:, None, None]
    exact = gaussian_action_rates(means, covariances, [0.8, 0.2], ZERO_ONE)
    assert gaussian_action_rates(means, nudged, [0.8, 0.2], ZERO_ONE) == pytest.approx(exact, abs=1e-6)


def test_three_classes_on_a_line_are_within_the_tolerance():
    rates = gaussian_action_rates(np.c_[[0, 1, 3]], np.ones((3, 1, 1)), np.ones(3) / 3, 1 - np.eye(3))
    exact = [np.diff(stats.norm.cdf([-np.inf, 0.5, 2, np.inf], mean)) for mean in (0, 1, 3)]
    assert rates == pytest.approx(np.array(exact), abs=1e-3)


def test_simulation_meets_its_tolerance_in_many_dimensions_and_repeats():
    def tally(uniforms):
        is_inside = (ndtri(uniforms) ** 2).sum(axis=1) < 20
        return np.ones((1, 1, len(uniforms))), is_inside[None, :, None]

    def rates():
        return simulated_rates(tally, 1, 20, 3e-3)[0]

    assert rates()[0, 0] == pytest.approx(stats.chi2.cdf(20, 20), abs=3e-3)
    assert np.array_equal(rates(), rates())


def test_a_referral_splits_the_range_only_when_it_is_cheap_enough():
    cuts, actions = action_intervals(np.array([[0, 1, 0.2], [4, 0, 0.2]]))
    assert cuts == pytest.approx([0.05, 0.8])
    assert list(actions) == [0, 2, 1]
    cuts, actions = action_intervals(np.array([[0, 1, 0.9], [4, 0, 0.9]]))
    assert cuts == pytest.approx([0.2])
    assert list(actions) == [0, 1]


@given(st.integers(0, 1000), st.booleans(), st.floats(0.05, 0.95), st.floats(0.1, 10))
def test_rates_ignore_units_and_beat_every_constant_rule(seed, shared, share, miss):
    means, covariances = random_gaussians(seed, 2, 3, shared)
    prevalence, costs = np.array([share, 1 - share]), np.array([[0, 1], [miss, 0]])
    units = np.array([1e-6, 1, 1e7])
    rates = gaussian_action_rates(means, covariances, prevalence, costs)
    rescaled = gaussian_action_rates(means * units, covariances * np.outer(units, units), prevalence, costs)
    assert rescaled == pytest.approx(rates, abs=1e-6)
    assert rates.sum(axis=1) == pytest.approx(1)
    assert prevalence @ (rates * costs).sum(axis=1) <= (prevalence @ costs).min() + 1e-3
