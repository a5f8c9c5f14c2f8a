"""Action rates of any rule by randomised quasi-Monte Carlo."""

from collections.abc import Callable

import numpy as np

from bayesdecide.arrays import Array

_REPLICATES = 8
_STANDARD_ERRORS = 4.0  # Student's t on 7 degrees of freedom stays within this 99.5% of the time
_MOST_ROWS_AT_ONCE = 2**13
_SEED = 0
_HALF_CELL = 2.0**-31  # moves Sobol's 30-bit points off 0, whose normal quantile is infinite


def simulated_action_rates(
    rows_from_uniforms: Callable[[int, Array], Array],
    choose_actions: Callable[[Array], Array],
    n_classes: int,
    n_actions: int,
    dimension: int,
    *,
    tolerance: float = 1e-3,
) -> Array:
    """P(action | truth), [n_classes, n_actions], from eight scrambled Sobol sequences with a fixed seed.

    The points of a class are doubled until four standard errors of each of its rates are within
    `tolerance`, or until there are (1.5 / tolerance)^2 of them: the number at which three standard
    errors of plain Monte Carlo are within it, whatever the rate.

    Parameters
    ----------
    rows_from_uniforms : callable
        ``rows_from_uniforms(k, u)`` turns uniforms [n, dimension], inside (0, 1), into n rows of class k.
    choose_actions : callable
        ``choose_actions(rows)`` gives the index of the action taken on each row.
    """
    from scipy.stats.qmc import Sobol  # scipy.stats is slow to import

    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must lie between 0 and 1, not {tolerance!r}.")
    sequences = [Sobol(dimension, rng=rng) for rng in np.random.default_rng(_SEED).spawn(_REPLICATES)]
    counts = np.zeros((n_classes, _REPLICATES, n_actions))
    unsettled = np.arange(n_classes)
    # Start with enough points that an action with a rate above the tolerance is seen.
    drawn, wanted = 0, 2 ** max(5, int(np.ceil(np.log2(8 / tolerance / _REPLICATES))))
    while unsettled.size:
        while drawn < wanted:
            size = min(wanted - drawn, _MOST_ROWS_AT_ONCE // _REPLICATES)
            uniforms = np.vstack([sequence.random(size) for sequence in sequences]) + _HALF_CELL
            replicate = np.repeat(np.arange(_REPLICATES), size)
            for k in unsettled:
                cells = replicate * n_actions + choose_actions(rows_from_uniforms(int(k), uniforms))
                counts[k] += np.bincount(cells, minlength=counts[k].size).reshape(counts[k].shape)
            drawn += size
        if drawn * _REPLICATES >= (1.5 / tolerance) ** 2:
            break
        standard_error = counts[unsettled].std(axis=1, ddof=1).max(axis=1) / drawn / np.sqrt(_REPLICATES)
        unsettled = unsettled[_STANDARD_ERRORS * standard_error > tolerance]
        wanted *= 2
    totals = counts.sum(axis=1)
    return totals / totals.sum(axis=1, keepdims=True)
