"""The LKJ posterior under each setting, and what its draws predict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, diagonal, outer
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.averaged import AveragedPosterior, left_out_students
from bayesdecide.inference.importance import UNRELIABLE_SHAPE, left_out_weights
from bayesdecide.inference.left_out import Departures
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.sampler import Run
from bayesdecide.inference.means import MeanPosterior, means_under
from bayesdecide.inference.populations import Populations, along_chains
from bayesdecide.inference.priors import Prior, Setting, borrowed_share, indicator_floors
from bayesdecide.predictive.averaging import average_densities
from bayesdecide.predictive.precisions import Precisions, pack, unpack
from bayesdecide.preparation.space import Space

# The spread of the log of each standard deviation, before any ridge: a factor of 2.7 either way.
SD_SPREAD = 0.5


def sd_spread_of(setting: Setting, prior: Prior) -> float:
    """A learned ridge steadies the standard deviations as that many rows would."""
    if prior.sd_spread is not None:
        return prior.sd_spread
    if prior.eta is not None or prior.sd is not None:
        return SD_SPREAD
    return (SD_SPREAD**-2 + 2 * setting.ridge) ** -0.5


def integrated_scatters(space: Space, setting: Setting, prior: Prior) -> tuple[Array, Array]:
    """Each class's scatter and degrees of freedom, with the means integrated out.

    How far the class means lie from a centre counts only if the user gave that centre: a learned
    pull on the means must not inflate the covariance.
    """
    moments, centres = space.moments, prior.centres(space)
    scatters = np.array([moments.scatter(k) for k in range(moments.n_classes)])
    floors = indicator_floors(space, borrowed_share(setting.pooling, moments))
    scatters += floors[:, None] * np.eye(space.n_features)
    if centres is None:
        return scatters, np.maximum(moments.counts - 1, 0)
    conflict = 1 / (1 / moments.counts + 1 / setting.mean_weight)
    return scatters + conflict[:, None, None] * outer(moments.means - centres), moments.counts


@dataclass(frozen=True, eq=False)
class LKJPosterior(AveragedPosterior):
    """`runs` holds each setting's draws of the covariance, or of the common one under partial pooling.

    `etas` and `poolings` are what each setting's ridge and pooling come to under this prior.
    """

    etas: Sequence[float]
    poolings: Sequence[float]
    runs: Sequence[Run]
    diagnostics: Diagnostics

    def _covariances(self, index: int, space: Space) -> tuple[Precisions, Array]:
        setting, cells = self.settings[index], self.runs[index].covariances
        sampled = unpack(cells.reshape(-1, *cells.shape[2:]).swapaxes(0, 1))
        if self.covariance == "separate" or np.isinf(setting.pooling):
            return Precisions.from_covariances(sampled), np.full(space.source.n_classes, np.inf)
        # Given the common covariance, each class's own is inverse Wishart, and a new row Student-t.
        scatters, counts = integrated_scatters(space, setting, self.prior)
        pooling = self.poolings[index]
        dof = pooling + counts + 2
        return Precisions.from_covariances((pooling * sampled + scatters[:, None]) / dof[:, None, None, None]), dof

    def left_out(self, rows: Dataset, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """What was integrated out is downdated exactly; the sampled covariance is reweighted."""
        mixture = self.predictive(observed)
        estimates, shapes, at = [], np.zeros(len(rows)), np.arange(len(rows))
        for setting, part in zip(self.settings, mixture.parts, strict=True):
            moments, means = part.space.moments, means_under(setting, self.prior, part.space)
            departures = Departures(part.space, rows, observed)
            seen = means if self.prior.mean is not None else MeanPosterior.of(moments, 0, None)
            if self.prior.mean is not None:
                departures.count_prior_mean(means.locations, means.variance)
            own = float(np.isfinite(part.draws.dof).all())

            deviances, log_peaks, _ = left_out_students(part.draws, departures, seen, own, 0, np.inf)
            log_likelihood = (log_peaks - deviances / 2)[rows.codes, :, at].T * departures.dof_losses
            weights, shape = left_out_weights(log_likelihood)
            shapes += setting.weight * shape
            deviances, log_peaks, _ = left_out_students(part.draws, departures, means, own, 0, setting.tail_dof)
            estimates.append(average_densities(deviances, log_peaks, log_prevalence[:, None], self.averaging, weights))
        return mixture.combine(estimates)[0], (shapes > UNRELIABLE_SHAPE) & ~departures.is_last

    def for_subjects(self, n_rows: int) -> LKJPosterior:
        """Each draw is stretched as the scatter of the rows is, so that nothing is sampled again."""
        moved = super().for_subjects(n_rows)
        if moved is self:
            return self
        runs = []
        for setting, run, eta in zip(self.settings, self.runs, self.etas, strict=True):
            before, after = (_scatter_root(each.spaces[setting.view], 2 * eta) for each in (self, moved))
            stretch = after @ np.linalg.inv(before)
            runs.append(replace(run, covariances=pack(stretch @ unpack(run.covariances) @ stretch.T)))
        return replace(moved, runs=runs)

    def settings_table(self) -> pd.DataFrame:
        return super().settings_table().assign(ridge=self.etas, pooling=self.poolings).rename(columns={"ridge": "eta"})

    def chained_populations(self) -> tuple[list[Populations], int]:
        return self._populations([part.draws.n_draws for part in self.mixture.parts]), len(self.runs[0].diverging)

    def sampler_statistics(self) -> dict[str, Array]:
        """Energy is judged by its steps. So it stays in the sampler's own order, about each setting's mean."""
        chains, found = (
            len(self.runs[0].diverging),
            [{"diverging": run.diverging, **run.statistics} for run in self.runs],
        )
        statistics = {name: along_chains([each[name].ravel() for each in found], chains) for name in found[0]}
        if "energy" in statistics:
            statistics["energy"] = np.hstack([each["energy"] - each["energy"].mean() for each in found])
        return statistics

    def log_prior_of_covariances(self, index: int, drawn: Populations) -> Array:
        """That of the sampled correlations and log standard deviations: under partial pooling, the common ones."""
        cells = self.runs[index].covariances
        sampled = unpack(cells.reshape(-1, *cells.shape[2:]))
        log_sd = np.log(diagonal(sampled)) / 2
        lkj = (self.etas[index] - 1) * (np.linalg.slogdet(sampled).logabsdet - 2 * log_sd.sum(axis=-1))
        return (lkj - ((log_sd / sd_spread_of(self.settings[index], self.prior)) ** 2).sum(axis=-1) / 2).sum(axis=1)


def _scatter_root(space: Space, ridge: float) -> Array:
    """The symmetric square root of the pooled scatter with its ridge."""
    values, vectors = np.linalg.eigh(space.moments.within())
    return vectors * np.sqrt(np.maximum(values, 0) + ridge) @ vectors.T
