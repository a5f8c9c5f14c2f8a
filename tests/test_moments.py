import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayesdecide.data.moments import Moments


@given(st.integers(0, 1000), st.integers(1, 8), st.integers(0, 30))
def test_merged_weighted_moments_match_numpy(seed, p, cut):
    rng = np.random.default_rng(seed)
    X, codes, weights = rng.normal(1e6, 1, (30, p)), np.arange(30) % 3, rng.integers(1, 4, 30)
    first, second = (Moments.from_rows(X[part], codes[part], 3, weights[part]) for part in (slice(cut), slice(cut, 30)))
    for moments in (first.merged(second), Moments.from_rows(X.repeat(weights, axis=0), codes.repeat(weights), 3)):
        for k in range(3):
            rows = X[codes == k].repeat(weights[codes == k], axis=0)
            np.testing.assert_allclose(moments.means[k], rows.mean(axis=0), rtol=1e-14)
            np.testing.assert_allclose(moments.scatter(k), np.cov(rows.T) * (len(rows) - 1), atol=1e-7)
            assert len(moments.factors[k]) <= p
