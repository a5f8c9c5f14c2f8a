"""A power transform of skewed features: monotone, defined on all reals and free of units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesdecide.arrays import Array, blocks, softmax
from bayesdecide.data.dataset import Dataset

# From a logarithm of the upper tail to one of the lower. Powers outside this range have no inverse.
POWERS = np.linspace(0, 2, 9)
# A feature whose power is this near to 1 is left alone.
NEGLIGIBLE = 0.1
# The spread of the prior on a power, about 1. Five rows often look skewed by chance.
POWER_SPREAD = 0.6
# The bend takes hold at this many standard deviations from the mean, near enough to straighten a log-normal.
BEND_SCALE = 0.5
# Past this many standard deviations, a bent cell counts by its logarithm, so that no one cell decides a row.
SOFT_LIMIT = 2.0
# Moments in the features' own units look no further out than this many such limits.
FURTHEST_UNDONE = 1.5
# With few rows, a power that suits the classes leaks their labels, so the whole table counts as much as they do.
# Past this many rows it fades.
FEW_ROWS = 200
# No power may gain by squeezing each class into less than this share of the total variance.
LEAST_WITHIN_SHARE = 0.02


@dataclass(frozen=True)
class PowerTransform:
    """Yeo and Johnson's (2000) transform of each standardised feature, put back in the feature's units.

    With a `squeeze`, an inverse hyperbolic sine follows, which pulls in both tails from ``1 / squeeze`` scales on.
    """

    centre: Array
    scale: Array
    power: Array
    squeeze: Array = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def learn(cls, rows: Dataset, may_bend: Array | bool = True) -> PowerTransform:
        """Each power is its posterior mean, given normal classes and a normal prior about 1."""
        weights, counts = rows.frequencies, rows.counts
        n = counts.sum()
        centre = weights @ rows.values / n
        varies = np.ptp(rows.values, axis=0) > 0
        scale = np.where(varies, BEND_SCALE * np.sqrt(weights @ (rows.values - centre) ** 2 / n), 1)
        logs = _signed_logs((rows.values - centre) / scale)
        shares = rows.class_weights / counts[:, None]

        def variances(power: Array | float) -> tuple[Array, Array]:
            bent = _bend(logs, power)
            means = shares @ bent
            within = weights @ (bent - means[rows.codes]) ** 2 / n
            return within, np.where(varies, within + counts @ (means - counts @ means / n) ** 2 / n, 1)

        scores, slopes, total_share = [], weights @ logs, min(FEW_ROWS / n, 1) / 2
        for power in POWERS:
            within, total = variances(power)
            log_variance = np.log(total) + (1 - total_share) * np.log(within / total + LEAST_WITHIN_SHARE)
            scores.append((power - 1) * slopes - n * log_variance / 2 - ((power - 1) / POWER_SPREAD) ** 2 / 2)
        powers = POWERS @ softmax(np.array(scores), axis=0)
        is_bent = varies & may_bend & (np.abs(powers - 1) > NEGLIGIBLE)
        squeeze = 1 / (SOFT_LIMIT * np.sqrt(variances(powers)[1]))
        return cls(centre, scale, np.where(is_bent, powers, 1), np.where(is_bent, squeeze, 0))

    @property
    def is_identity(self) -> bool:
        return bool((self.power == 1).all()) and not self.squeeze.any()

    @property
    def parameters(self) -> Array:
        """The constructor's arguments, a row each."""
        return np.array(np.broadcast_arrays(self.centre, self.scale, self.power, self.squeeze), dtype=float)

    def select(self, columns: Array | slice) -> PowerTransform:
        return PowerTransform(*self.parameters[:, columns])

    @classmethod
    def identity(cls, n_features: int) -> PowerTransform:
        return cls(*np.ones((3, n_features)))

    def with_columns(self, columns: Array, other: PowerTransform) -> PowerTransform:
        """With the transforms of `other` in these columns."""
        parameters = self.parameters
        parameters[:, columns] = other.parameters
        return PowerTransform(*parameters)

    def apply(self, values: Array) -> Array:
        result = np.empty(values.shape)
        for block in blocks(len(values), values.shape[1], 2**14):
            bent = _bend(_signed_logs((values[block] - self.centre) / self.scale), self.power)
            result[block] = self.centre + self.scale * self._where_squeezed(np.arcsinh, bent)
        return result

    def invert(self, values: Array) -> Array:
        bent = self._where_squeezed(lambda x: np.sinh(x.clip(-100, 100)), (values - self.centre) / self.scale)
        exponent = _exponent(bent, self.power)
        logs = np.minimum(np.log1p(exponent * np.abs(bent)) / exponent, 100)  # Stay finite.
        return self.centre + self.scale * np.copysign(np.expm1(logs), bent)

    def moments_before(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of cells that are normal after the transform, by three-point quadrature.

        The squeeze is there to tame stray cells. Undone far out, it would let one wide draw swamp all others.
        """
        reach = np.divide(
            FURTHEST_UNDONE * self.scale, self.squeeze, out=np.full(len(self.scale), np.inf), where=self.squeeze > 0
        )
        nodes, weights = np.polynomial.hermite_e.hermegauss(3)
        low, high = np.minimum(self.centre - reach, mean - sd), np.maximum(self.centre + reach, mean + sd)
        cells = self.invert(np.clip(mean + np.multiply.outer(nodes, sd), low, high))
        means = np.average(cells, axis=0, weights=weights)
        return means, np.sqrt(np.average((cells - means) ** 2, axis=0, weights=weights))

    def log_slope(self, values: Array) -> Array:
        """The log derivative of the transform at each cell."""
        logs = _signed_logs((values - self.centre) / self.scale)
        return (self.power - 1) * logs - np.log(np.hypot(1, self.squeeze * _bend(logs, self.power)))

    def _where_squeezed(self, curve: Callable[[Array], Array], values: Array) -> Array:
        if not self.squeeze.any():
            return values
        return np.divide(curve(self.squeeze * values), self.squeeze, out=values.copy(), where=self.squeeze > 0)


def transformed_rows(rows: Dataset, transform: PowerTransform | None) -> Dataset:
    """The rows after the transform, if there is one."""
    return rows if transform is None else rows.mapped(transform.apply)


def _signed_logs(standard: Array) -> Array:
    return np.copysign(np.log1p(np.abs(standard)), standard)


def _exponent(side: Array, power: Array | float) -> Array:
    return np.maximum(1 + (power - 1) * np.sign(side), 1e-12)


def _bend(signed_logs: Array, power: Array | float) -> Array:
    exponent = _exponent(signed_logs, power)
    return np.copysign(np.expm1(exponent * np.abs(signed_logs)) / exponent, signed_logs)
