"""Convergence checks (Vehtari and others, 2021), for thousands of parameters at once.

nutpie runs none, and ArviZ takes the parameters one at a time, which costs more than the sampling.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.special import ndtri

from bayesdecide.arrays import Array, blocks
from bayesdecide.messages import estimator_named

R_HAT_LIMIT, ESS_LIMIT = 1.01, 400


@dataclass(frozen=True)
class Diagnostics:
    """The worst R-hat and bulk effective sample size over the sampled parameters, and the divergences."""

    r_hat: float
    ess: float
    divergences: int
    n_draws: int

    @classmethod
    def of(cls, values: Array, divergences: int) -> Diagnostics:
        """`values` is (chain, draw, parameter)."""
        n_chains, n_draws, n_parameters = values.shape
        half = n_draws // 2
        r_hat, ess = 0.0, np.inf
        scores = ndtri((np.arange(2 * n_chains * half) + 5 / 8) / (2 * n_chains * half + 1 / 4))
        for block in blocks(n_parameters, n_chains * n_draws):
            chains = np.moveaxis(values[:, :, block], -1, 0)
            halves = np.concatenate([chains[:, :, :half], chains[:, :, -half:]], axis=1)
            bulk, ordered = _normal_scores(halves, scores)
            median = ordered[:, len(scores) // 2 - 1 : len(scores) // 2 + 1].mean(axis=1)
            folded, _ = _normal_scores(np.abs(halves - median[:, None, None]), scores)
            r_hat = max(r_hat, _r_hat(bulk).max(), _r_hat(folded).max())
            ess = min(ess, _ess(bulk).min())
        return cls(float(r_hat), float(ess), int(divergences), n_chains * n_draws)

    @property
    def has_mixed(self) -> bool:
        return self.r_hat <= R_HAT_LIMIT and self.ess >= ESS_LIMIT

    @property
    def converged(self) -> bool:
        return self.has_mixed and not self.divergences

    def __str__(self) -> str:
        return (
            f"{self.n_draws} draws, worst R-hat {self.r_hat:.3f}, least effective sample size {self.ess:.0f}, "
            f"{self.divergences} divergences"
        )

    def complaint(self) -> str:
        """What is wrong, in plain words."""
        faults = [
            f"the chains disagree (R-hat above {R_HAT_LIMIT})" * (self.r_hat > R_HAT_LIMIT),
            f"the draws are worth fewer than {ESS_LIMIT} independent ones" * (self.ess < ESS_LIMIT),
            "the sampler could not follow parts of the posterior (divergences)" * (self.divergences > 0),
        ]
        return (
            f"The probabilities may be inaccurate: {' and '.join(filter(None, faults))}. {self}. "
            f"Ask for more draws, use stronger priors or fewer features, or use {estimator_named('conjugate')}."
        )


def _normal_scores(halves: Array, scores: Array) -> tuple[Array, Array]:
    flat = halves.reshape(len(halves), -1)
    order = flat.argsort(axis=1)
    order += np.arange(0, flat.size, flat.shape[1])[:, None]
    normal = np.empty(flat.size)
    normal[order] = scores
    return normal.reshape(halves.shape), flat.take(order)


def _variances(halves: Array) -> tuple[Array, Array]:
    n, means = halves.shape[-1], halves.mean(axis=-1)
    within = (np.einsum("pcd,pcd->pc", halves, halves) - n * means**2).mean(axis=-1) / (n - 1)
    return within, within * (n - 1) / n + means.var(axis=-1, ddof=1)


def _r_hat(halves: Array) -> Array:
    within, overall = _variances(halves)
    return np.sqrt(overall / within)


def _ess(halves: Array) -> Array:
    """Geyer's initial monotone sequence on the autocorrelation of all chains."""
    _, n_chains, n = halves.shape
    size = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft((halves - halves.mean(axis=-1, keepdims=True)).astype(np.float32), size)
    autocovariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), size)[:, : n - n % 2] / n
    within, overall = _variances(halves)
    correlation = 1 - (within[:, None] - autocovariance) / overall[:, None]
    correlation[:, 0] = 1
    pairs = np.maximum(np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1), 0)
    return n_chains * n / np.maximum(2 * pairs.sum(axis=1) - 1, 1 / np.log10(n_chains * n))
