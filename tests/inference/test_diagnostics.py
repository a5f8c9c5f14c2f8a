import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bayesdecide.inference.lkj.diagnostics import Diagnostics


@pytest.mark.parametrize(
    ("memory", "shift", "stretch"), [(0, 0, 1), (0.9, 0, 1), (-0.3, 0, 1), (0.3, 0.5, 1), (0, 0, 2)]
)
def test_r_hat_and_ess_are_arvizs(memory, shift, stretch):
    values = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, 1001, 5)), axis=1)
    values[0] = values[0] * stretch + shift
    found = Diagnostics.of(values, 0)
    assert found.r_hat == pytest.approx(array_stats.rhat(values, chain_axis=0, draw_axis=1).max(), abs=2e-4)
    assert found.ess == pytest.approx(array_stats.ess(values, chain_axis=0, draw_axis=1).min(), rel=0.03)
    assert found.converged == (memory <= 0 and stretch == 1)
