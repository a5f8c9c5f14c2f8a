"""A power transform of skewed features: monotone, defined on all reals and free of units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array, blocks, softmax
from bayesdecide.data.dataset import Dataset

# From a logarithm of the upper tail to one of the lower. Powers outside this range have no inverse.
POWERS = np.linspace(0, 2, 9)
# A feature whose power is this near to 1 is left alone.
NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class PowerTransform:
    """Yeo and Johnson's (2000) transform of each standardised feature, put back in the feature's units."""

    centre: Array
    scale: Array
    power: Array

    @classmethod
    def learn(cls, rows: Dataset) -> PowerTransform:
        """Each power is its posterior mean, given normal classes and a standard normal prior about 1."""
        weights, counts = rows.frequencies, rows.counts
        n = counts.sum()
        centre = weights @ rows.values / n
        scale = np.sqrt(weights @ (rows.values - centre) ** 2 / n)
        varies = np.ptp(rows.values, axis=0) > 0
        scale = np.where(varies, scale, 1)
        standard = (rows.values - centre) / scale
        logs = np.copysign(np.log1p(np.abs(standard)), standard)
        shares = (rows.codes == np.arange(rows.n_classes)[:, None]) * weights / counts[:, None]
        dof = max(n - rows.n_classes, 1)
        scores = []
        for power in POWERS:
            bent = _bend(logs, power)
            means = shares @ bent
            within = weights @ (bent - means[rows.codes]) ** 2
            total = within + counts @ (means - counts @ means / n) ** 2
            variance = blended_variance(within / n, total / n, n, int(varies.sum())) + 1e-300
            log_slope = (power - 1) * (weights @ logs) / n
            scores.append(dof * (log_slope - np.log(variance) / 2) - (power - 1) ** 2 / 2)
        powers = POWERS @ softmax(np.array(scores), axis=0)
        return cls(centre, scale, np.where(varies & (np.abs(powers - 1) > NEGLIGIBLE), powers, 1))

    @property
    def is_identity(self) -> bool:
        return bool((self.power == 1).all())

    def select(self, columns: Array) -> PowerTransform:
        return PowerTransform(self.centre[columns], self.scale[columns], self.power[columns])

    @classmethod
    def identity(cls, n_features: int) -> PowerTransform:
        return cls(*np.ones((3, n_features)))

    def with_columns(self, columns: Array, other: PowerTransform) -> PowerTransform:
        """With the transforms of `other` in these columns."""
        arrays = np.array([self.centre, self.scale, self.power])
        arrays[:, columns] = other.centre, other.scale, other.power
        return PowerTransform(*arrays)

    def apply(self, values: Array) -> Array:
        bent = np.empty(values.shape)
        for block in blocks(len(values), values.shape[1], 2**14):
            bent[block] = self.centre + self.scale * _bend(self._signed_logs(values[block]), self.power)
        return bent

    def invert(self, values: Array) -> Array:
        standard = (values - self.centre) / self.scale
        exponent = _exponent(standard, self.power)
        logs = np.minimum(np.log1p(exponent * np.abs(standard)) / exponent, 100)  # Stay finite.
        return self.centre + self.scale * np.copysign(np.expm1(logs), standard)

    def log_slope(self, values: Array) -> Array:
        """The log derivative of the transform at each cell."""
        return (self.power - 1) * self._signed_logs(values)

    def _signed_logs(self, values: Array) -> Array:
        standard = (values - self.centre) / self.scale
        return np.copysign(np.log1p(np.abs(standard)), standard)


def blended_variance(within: Array, total: Array, n_rows: float, n_features: int) -> Array:
    """The variance that standardises a feature: within classes, moving to the total as features outnumber rows.

    Many variances estimated within classes would leak each row's label into its own leave-one-out score.
    """
    share = n_features / (n_features + n_rows)
    return (within + 1e-3 * total) ** (1 - share) * total**share


def transformed_rows(rows: Dataset, transform: PowerTransform | None) -> Dataset:
    """The rows after the transform, if there is one."""
    return rows if transform is None else rows.mapped(transform.apply)


def _exponent(side: Array, power: Array | float) -> Array:
    return np.maximum(1 + (power - 1) * np.sign(side), 1e-12)


def _bend(signed_logs: Array, power: Array | float) -> Array:
    exponent = _exponent(signed_logs, power)
    return np.copysign(np.expm1(exponent * np.abs(signed_logs)) / exponent, signed_logs)
