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


def test_skew_within_classes_decides_the_power():
    rng, codes = np.random.default_rng(0), (np.arange(2000) % 10 == 0).astype(int)
    skewed = rng.lognormal(0, 0.5, 2000)
    values = np.column_stack([skewed, -skewed, rng.normal(size=2000) + 4 * codes, np.ones(2000)])
    power = PowerTransform.learn(Dataset(values, codes, 2)).power
    assert power[0] < 0.5 < 1.5 < power[1]
    assert power[2:].tolist() == [1, 1]
