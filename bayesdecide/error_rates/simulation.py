"""Action rates of any rule by randomised quasi-Monte Carlo.

All classes share one sample. Each row counts in every class by the probability that it came from that class, which
has less variance than counting it in its own.
"""

from collections.abc import Callable

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.progress import Progress
from bayesdecide.threads import in_threads

_SEQUENCES, _STANDARD_ERRORS, _SEED = 16, 3.0, 0
# The rows of all classes that are made at once hold about this many numbers.
_CELLS_AT_ONCE = 2**21
_HALF_CELL = 2.0**-31  # moves Sobol's 30-bit points off 0, whose normal quantile is infinite


def simulated_rates(
    tally: Callable[[Array], tuple[Array, Array]], n_classes: int, dimension: int, tolerance: float
) -> tuple[Array, float]:
    """The mean (class, part) of a statistic in each class, and its error, from seeded, scrambled Sobol sequences.

    `tally` makes a row of every class from each of its uniform points [n, dimension]. It returns the weights and the
    statistic of those rows, as [class, source class, point] and [source class, point, part].

    Points are added until three standard errors of each mean are within `tolerance`, or until there are
    (1.5 / tolerance)^2 of them, which does for any rate under plain Monte Carlo.
    """
    from scipy.stats.qmc import Sobol  # scipy.stats is slow to import

    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must lie between 0 and 1, not {tolerance!r}.")
    sequences = [Sobol(dimension, rng=rng) for rng in np.random.default_rng(_SEED).spawn(_SEQUENCES)]
    most_at_once = 2 ** max(5, int(np.log2(_CELLS_AT_ONCE / (n_classes * (n_classes + dimension)))))

    def sums_of(some: list[Sobol], size: int) -> Array:
        """As (sequence, class, part), with the sum of the weights as one more part."""
        weights, statistic = tally(np.vstack([sequence.random(size) for sequence in some]) + _HALF_CELL)
        by_sequence = zip(np.split(weights, len(some), axis=2), np.split(statistic, len(some), axis=1), strict=True)
        progress.advance(len(some) * size)
        return np.array([np.column_stack([np.tensordot(w, s), w.sum(axis=(1, 2))]) for w, s in by_sequence])

    def more_sums(size: int) -> Array:
        """Few points of many sequences are tallied together, and many points of one in turn."""
        step, together = min(size, most_at_once), min(max(most_at_once // size, 1), _SEQUENCES // 2)
        groups = [sequences[start : start + together] for start in range(0, _SEQUENCES, together)]
        return np.vstack(in_threads(lambda some: sum(sums_of(some, step) for _ in range(size // step)), groups))

    # Start with enough points that an action with a rate above the tolerance is seen.
    drawn = 2 ** max(4, int(np.ceil(np.log2(8 / tolerance / _SEQUENCES))))
    with Progress("Simulating error rates", drawn * _SEQUENCES) as progress:
        sums = more_sums(drawn)
        while (error := _error(sums)) > tolerance and drawn * _SEQUENCES < (1.5 / tolerance) ** 2:
            # Each run of points is even in itself if its length is a power of 2 that divides the number before it.
            lacking = drawn * ((error / tolerance) ** 2 - 1)
            size = min(drawn & -drawn, 2 ** int(np.log2(max(lacking, drawn / 8))))
            progress.total = (drawn + max(lacking, size)) * _SEQUENCES
            sums, drawn = sums + more_sums(size), drawn + size
    return sums[..., :-1].sum(axis=0) / sums[..., -1:].sum(axis=0), min(error, tolerance)


def _error(sums: Array) -> float:
    return float(_STANDARD_ERRORS * (sums[..., :-1] / sums[..., -1:]).std(axis=0, ddof=1).max() / np.sqrt(_SEQUENCES))
