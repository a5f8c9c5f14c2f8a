from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesdecide.data.dataset import Dataset
from bayesdecide.preparation.transform import PowerTransform


@given(st.floats(0, 2))
def test_it_is_scipys_yeo_johnson_with_its_inverse_and_slope(power):
    transform, values = (
        PowerTransform(np.array([5.0]), np.array([2.0]), np.array([power])),
        np.linspace(-20, 30, 40)[:, None],
    )
    bent = transform.apply(values)
    np.testing.assert_allclose(bent, 5 + 2 * stats.yeojohnson((values - 5) / 2, power), atol=1e-8)
    np.testing.assert_allclose(transform.invert(bent), values, atol=1e-8)
    np.testing.assert_allclose(
        transform.log_slope(values), np.log((transform.apply(values + 1e-6) - bent) / 1e-6), atol=1e-4
    )


@given(st.floats(0, 2), st.floats(0.1, 2))
def test_a_squeeze_has_an_inverse_and_a_slope_and_pulls_in_both_tails(power, squeeze):
    plain = PowerTransform(np.full(2, 5.0), np.full(2, 2.0), np.full(2, power))
    transform, values = replace(plain, squeeze=np.array([squeeze, 0])), np.tile(np.linspace(-20, 30, 40)[:, None], 2)
    bent = transform.apply(values)
    np.testing.assert_allclose(transform.invert(bent), values, atol=1e-8)
    slopes = (transform.apply(values + 1e-6) - bent) / 1e-6
    np.testing.assert_allclose(transform.log_slope(values), np.log(slopes), atol=1e-4)
    np.testing.assert_array_equal(bent[:, 1], plain.apply(values)[:, 1])
    assert (np.abs(bent[:, 0] - 5) < np.abs(bent[:, 1] - 5)).all()


def test_skew_within_classes_decides_the_power():
    rng, codes = np.random.default_rng(0), (np.arange(2000) % 10 == 0).astype(int)
    skewed = rng.lognormal(0, 0.5, 2000)
    values = np.column_stack([skewed, -skewed, rng.normal(size=2000) + 4 * codes, np.ones(2000)])
    power = PowerTransform.learn(Dataset(values, codes, 2)).power
    bent = PowerTransform.learn(Dataset(values, codes, 2)).apply(values)
    assert power[0] < 1 < power[1]
    assert np.abs(stats.skew(bent[:, :2])).max() < 0.15 * stats.skew(skewed)
    assert power[2:].tolist() == [1, 1]
