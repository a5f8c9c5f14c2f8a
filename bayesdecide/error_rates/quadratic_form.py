"""The distribution of a quadratic form in independent standard normal variables."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayesdecide.arrays import Array

# No such form has more than 1e-7 of its mass further than this many standard deviations from its mean.
_REACH = 20.0
_FIRST_TERMS = 128
_MOST_TERMS = 2**22


@dataclass(frozen=True)
class QuadraticForm:
    """Q = sum_j (squares[j] z_j^2 + slopes[j] z_j) + constant, with z standard normal."""

    squares: Array
    slopes: Array
    constant: float

    @property
    def mean(self) -> float:
        return float(self.constant + self.squares.sum())

    @property
    def sd(self) -> float:
        return float(np.sqrt(2 * self.squares @ self.squares + self.slopes @ self.slopes))

    def cdf(self, value: float, tolerance: float) -> float:
        """P(Q <= value): exact when Q is linear in z, else to within `tolerance`."""
        if abs(value - self.mean) >= _REACH * self.sd:
            return float(value >= self.mean)
        if not self.squares.any():
            return float(ndtr((value - self.mean) / self.sd))
        return float(np.clip(self._invert(value, tolerance), 0, 1))

    def _invert(self, value: float, tolerance: float) -> float:
        """Invert the characteristic function by the midpoint rule (Imhof's integral, Davies' sum)."""
        step = 2 * np.pi / (_REACH * self.sd + abs(value - self.mean))
        total, start, stop = 0.5, 0, _FIRST_TERMS
        while True:
            index = np.arange(start, stop) + 0.5
            partial_sums = np.cumsum(self._characteristic(index * step, value).imag / (np.pi * index))
            total -= partial_sums[-1]
            # Terms shrink at least as fast as index^-1.5, so all later blocks move the sum
            # by less than 2.5 times what this one did.
            if np.ptp(partial_sums) < tolerance / 10 or stop >= _MOST_TERMS:
                return total
            start, stop = stop, 2 * stop

    def _characteristic(self, t: Array, origin: float) -> Array:
        """E exp(i t (Q - origin))."""
        log_value = 1j * t * (self.constant - origin)
        for square, slope in zip(self.squares, self.slopes, strict=True):
            spread = 1 - 2j * square * t
            log_value -= (np.log(spread) + (slope * t) ** 2 / spread) / 2
        return np.exp(log_value)
