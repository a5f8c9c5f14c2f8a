"""Class counts, means and scatter: all that Gaussian inference needs from the rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array, blocks

# Cholesky of a Gram matrix squares the condition number; below this pivot QR is used instead.
SMALLEST_SAFE_PIVOT = 3e-3


@dataclass(frozen=True)
class Moments:
    """Sufficient statistics of each class.

    Attributes
    ----------
    counts : (class,)
        Rows in each class, or their total weight.
    means : (class, feature)
    factors : one (at most min(rows, features), feature) array per class
        Square roots of the scatter: ``factor.T @ factor`` is the sum of squares about the mean. They are
        saved in model files, so each comes from `rowless`.
    """

    counts: Array
    means: Array
    factors: tuple[Array, ...]

    def __post_init__(self) -> None:
        # One memory layout gives one rounding, so that a loaded model decides exactly as the saved one.
        object.__setattr__(self, "means", np.ascontiguousarray(self.means))
        object.__setattr__(self, "factors", tuple(map(np.ascontiguousarray, self.factors)))

    @classmethod
    def from_rows(cls, X: Array, codes: Array, n_classes: int, weights: Array | None = None) -> Moments:
        """Summarise complete rows. `codes` are class positions; `weights` are frequencies."""
        summaries = [_summarise(X, (codes == k).nonzero()[0], weights) for k in range(n_classes)]
        counts, means, factors = zip(*summaries, strict=True)
        return cls(np.array(counts, dtype=float), np.array(means), factors)

    @property
    def n_classes(self) -> int:
        return len(self.counts)

    @property
    def n_features(self) -> int:
        return self.means.shape[1]

    @property
    def grand_mean(self) -> Array:
        # Offsets from one class keep the mean of a constant column exact.
        origin = self.means[self.counts.argmax()]
        return origin + self.counts @ (self.means - origin) / self.counts.sum()

    def scatter(self, k: int) -> Array:
        """Sum of squares and products of class `k` about its mean."""
        return self.factors[k].T @ self.factors[k]

    def within(self) -> Array:
        """The class scatters, added up."""
        stacked = np.concatenate(self.factors)
        return stacked.T @ stacked

    def between_factor(self) -> Array:
        """A square root of the scatter of the class means about the grand mean."""
        return np.sqrt(self.counts)[:, None] * (self.means - self.grand_mean)

    def total_factor(self) -> Array:
        """A square root of the scatter of all rows about the grand mean."""
        return np.concatenate([*self.factors, self.between_factor()])

    def squares(self) -> Array:
        """The diagonal of each class's scatter, as (class, feature)."""
        return np.array([np.einsum("ij,ij->j", factor, factor) for factor in self.factors])

    def select(self, columns: Array) -> Moments:
        """The moments of some of the columns."""
        return Moments(self.counts, self.means[:, columns], tuple(f[:, columns] for f in self.factors))

    def widened(self, columns: Array, n_features: int) -> Moments:
        """The inverse of `select`, with zeros in the other columns."""
        means, *factors = (np.zeros((len(part), n_features)) for part in (self.means, *self.factors))
        for wide, part in zip((means, *factors), (self.means, *self.factors), strict=True):
            wide[:, columns] = part
        return Moments(self.counts, means, tuple(factors))

    def rescaled(self, centre: Array, scale: Array) -> Moments:
        """The moments of ``(X - centre) / scale``."""
        return Moments(self.counts, (self.means - centre) / scale, tuple(f / scale for f in self.factors))

    def like_rows(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Gaussian rows with just these moments, and their class positions. Counts are rounded up."""
        sizes, rows = np.ceil(self.counts).astype(int), []
        for size, mean, factor in zip(sizes, self.means, self.factors, strict=True):
            factor = factor[max(len(factor) - size + 1, 0) :]  # The first principal axis of so few rows is empty.
            noise = rng.standard_normal((size, len(factor)))
            rows.append(mean + np.linalg.qr(noise - noise.mean(axis=0)).Q @ factor)
        return np.concatenate(rows), np.repeat(np.arange(self.n_classes), sizes)

    def merged(self, other: Moments) -> Moments:
        """The moments of the rows of both."""
        counts = self.counts + other.counts
        share = np.divide(other.counts, counts, out=np.zeros_like(counts), where=counts > 0)
        gaps = other.means - self.means
        links = np.sqrt(self.counts * share)[:, None] * gaps
        parts = zip(self.factors, other.factors, links, strict=True)
        factors = tuple(rowless(np.vstack(part)) for part in parts)
        return Moments(counts, self.means + share[:, None] * gaps, factors)


def rowless(factor: Array) -> Array:
    """As `compact`, but never the centred rows themselves: the result tells no more than the scatter does."""
    if len(factor) > factor.shape[1]:
        if (root := safe_cholesky(factor.T @ factor)) is not None:
            return root
        factor = np.linalg.qr(factor, mode="r")  # Its first row can still be a row of the table.
    lengths = np.linalg.norm(factor, axis=0)
    standard = factor / np.where(lengths > 0, lengths, 1)
    return np.linalg.eigh(standard @ standard.T).eigenvectors.T @ factor  # The principal axes.


def compact(factor: Array) -> Array:
    """A square root of ``factor.T @ factor`` with no more rows than columns."""
    return factor if len(factor) <= factor.shape[1] else triangular(factor)


def triangular(factor: Array) -> Array:
    """The upper-triangular square root of ``factor.T @ factor``, from at least as many rows as columns."""
    root = safe_cholesky(factor.T @ factor)
    return np.linalg.qr(factor, mode="r") if root is None else root


def safe_cholesky(gram: Array) -> Array | None:
    """The upper Cholesky factor, or None where the columns are too near to dependent for it."""
    try:
        root = np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None
    return root if (root.diagonal() ** 2 > SMALLEST_SAFE_PIVOT**2 * gram.diagonal()).all() else None


def _summarise(X: Array, rows: Array, weights: Array | None) -> tuple[float, Array, Array]:
    n_features = X.shape[1]
    if len(rows) == 0:
        return 0.0, np.zeros(n_features), np.zeros((0, n_features))
    # Offsets from one row avoid cancellation, and are exactly 0 in a constant column.
    origin = X[rows[0]]
    if weights is None and len(rows) > n_features:
        shift, gram = _centred_gram(X, rows, origin)
        if (root := safe_cholesky(gram)) is not None:
            return len(rows), origin + shift, root
    weight = np.ones(len(rows)) if weights is None else weights[rows]
    offsets = X[rows] - origin
    shift = weight @ offsets / weight.sum()
    return weight.sum(), origin + shift, rowless((offsets - shift) * np.sqrt(weight)[:, None])


def _centred_gram(X: Array, rows: Array, origin: Array) -> tuple[Array, Array]:
    """Mean offset and scatter in one pass over the rows, a cache-sized block at a time."""
    n_features = X.shape[1]
    total, gram = np.zeros(n_features), np.zeros((n_features, n_features))
    for block in blocks(len(rows), min(n_features, 128)):
        offsets = X.take(rows[block], axis=0) if X.flags.c_contiguous else X[rows[block]]
        offsets -= origin
        total += np.ones(len(offsets)) @ offsets
        gram += offsets.T @ offsets
    shift = total / len(rows)
    return shift, gram - total[:, None] * shift
