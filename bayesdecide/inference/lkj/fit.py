"""The LKJ posterior under each setting: what to sample, and what the draws predict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesdecide.arrays import Array, outer
from bayesdecide.inference.averaged import AveragedFit, Spaces, left_out_students
from bayesdecide.inference.importance import UNRELIABLE_SHAPE, left_out_weights
from bayesdecide.inference.left_out import Departures
from bayesdecide.inference.lkj.coordinates import CovarianceProblem
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.sampler import Job, Run, sample_jobs
from bayesdecide.inference.means import MeanPosterior
from bayesdecide.inference.priors import Prior, Setting, shares_of
from bayesdecide.predictive.averaging import average_densities
from bayesdecide.predictive.precisions import Precisions, unpack
from bayesdecide.preparation.rows import Rows
from bayesdecide.preparation.space import Space
from bayesdecide.progress import Progress

# Added to the diagonal of the standardised scatter, so that the posterior is always proper. Repeated rows or a
# column constant within a class would pile it up on that floor, so they get a higher one.
NOISE_FLOOR, DEGENERATE_FLOOR = 1e-3, 0.1


def eta_of(setting: Setting, prior: Prior, space: Space) -> float:
    """The LKJ concentration that stands for a learned ridge.

    Where features outnumber rows, a nearly uniform LKJ prior piles up on singular matrices, so it is raised.
    """
    if prior.eta is not None:
        return prior.eta
    p, n = space.n_features, space.source.counts.sum()
    return 1 + _ridge(setting, space) / 2 + p * p / (4 * (p + n))


def pooling_of(setting: Setting, prior: Prior, space: Space) -> float:
    """Under partial pooling the ridge reaches a class only through the common covariance."""
    return setting.pooling if prior.pooling is not None else setting.pooling + _ridge(setting, space) + 1


def _ridge(setting: Setting, space: Space) -> float:
    """Under an LKJ prior all weak ridges come to the same, so they are made equal and can share a run."""
    return max(setting.ridge, 0.1 * space.n_features)


def _evidence(space: Space, setting: Setting, prior: Prior) -> tuple[Array, Array]:
    """Each class's scatter and degrees of freedom, with the means integrated out.

    How far the class means lie from a centre counts only if the user gave that centre: a learned
    pull on the means must not inflate the covariance.
    """
    moments, centres = space.moments, prior.centres(space)
    scatters = np.array([moments.scatter(k) for k in range(moments.n_classes)])
    if centres is None:
        return scatters, np.maximum(moments.counts - 1, 0)
    conflict = 1 / (1 / moments.counts + 1 / setting.mean_weight)
    return scatters + conflict[:, None, None] * outer(moments.means - centres), moments.counts


def _problems(space: Space, setting: Setting, prior: Prior, separate: bool) -> list[CovarianceProblem]:
    scatters, counts = _evidence(space, setting, prior)
    eta, p = eta_of(setting, prior, space), space.n_features

    def problem(scatters: Array, counts: Array, pooling: float = np.inf) -> CovarianceProblem:
        ranks = (np.linalg.eigvalsh(scatters) > 1e-8).sum(axis=1)
        floor = DEGENERATE_FLOOR if (ranks < np.minimum(np.floor(counts), p)).any() else NOISE_FLOOR
        return CovarianceProblem(scatters, counts, eta, prior.sd_spread, floor, pooling)

    if separate:
        return [problem(scatters[[k]], counts[[k]]) for k in range(len(counts))]
    if np.isinf(setting.pooling):
        return [problem(scatters.sum(axis=0)[None], counts.sum()[None])]
    return [problem(scatters, counts, pooling_of(setting, prior, space))]


@dataclass(frozen=True, eq=False)
class LKJFit(AveragedFit):
    """`runs` holds each setting's draws of the covariance, or of the common one under partial pooling."""

    separate: bool
    runs: Sequence[Run]
    diagnostics: Diagnostics

    @classmethod
    def sample(
        cls,
        spaces: Spaces,
        settings: Sequence[Setting],
        prior: Prior,
        seed: int,
        separate: bool,
        chains: int,
        draws: int,
        progress: Progress,
        extend: bool = True,
    ) -> LKJFit:
        """Share the draws among the settings. Those with the same posterior split one run."""
        shares, groups = np.maximum(shares_of(settings, draws), 4), dict[object, list[int]]()
        for index, setting in enumerate(settings):
            ridge = _ridge(setting, spaces[setting.view])
            conflict = None if prior.mean is None else setting.mean_weight
            groups.setdefault((setting.view, ridge, setting.pooling, conflict), []).append(index)
        firsts = [settings[members[0]] for members in groups.values()]
        jobs = [
            Job(_problems(spaces[setting.view], setting, prior, separate), int(shares[members].sum()))
            for setting, members in zip(firsts, groups.values(), strict=True)
        ]
        results, diagnostics = sample_jobs(jobs, chains, seed, progress, extend)
        runs = {}
        for members, job, run in zip(groups.values(), jobs, results, strict=True):
            edges = np.cumsum([0, *shares[members]]) * (run.diverging.shape[1] // job.n_draws)
            for index, start, stop in zip(members, edges[:-1], edges[1:], strict=True):
                runs[index] = Run(run.covariances[:, start:stop], run.diverging[:, start:stop])
        return cls(spaces, settings, prior, seed, separate, [runs[i] for i in range(len(settings))], diagnostics)

    def _covariances(self, index: int) -> tuple[Precisions, Array]:
        setting, cells = self.settings[index], self.runs[index].covariances
        space = self.spaces[setting.view]
        sampled = unpack(cells.reshape(-1, *cells.shape[2:]).swapaxes(0, 1))
        if self.separate or np.isinf(setting.pooling):
            return Precisions.from_covariances(sampled), np.full(space.source.n_classes, np.inf)
        # Given the common covariance, each class's own is inverse Wishart, and a new row Student-t.
        scatters, counts = _evidence(space, setting, self.prior)
        pooling = pooling_of(setting, self.prior, space)
        dof = pooling + counts + 2
        return Precisions.from_covariances((pooling * sampled + scatters[:, None]) / dof[:, None, None, None]), dof

    def left_out(self, rows: Rows, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """What was integrated out is downdated exactly; the sampled covariance is reweighted."""
        mixture = self.predictive(observed)
        points = mixture.project(rows.values)
        estimates, shapes, at = [], np.zeros(len(rows)), np.arange(len(rows))
        for setting, part in zip(self.settings, mixture.parts, strict=True):
            moments, means = part.space.moments, self.means(setting)
            departures = Departures(moments, rows.with_values(points[part.space].columns.T))
            seen = means if self.prior.mean is not None else MeanPosterior.of(moments, 0, None)
            if self.prior.mean is not None:
                departures.count_prior_mean(means)
            own = float(np.isfinite(part.draws.dof).all())

            deviances, log_peaks, _ = left_out_students(part.draws, departures, seen, own, 0, np.inf)
            log_likelihood = (log_peaks - deviances / 2)[rows.codes, :, at].T * departures.dof_losses
            weights, shape = left_out_weights(log_likelihood)
            shapes += setting.weight * shape
            deviances, log_peaks, _ = left_out_students(part.draws, departures, means, own, 0, setting.tail_dof)
            estimates.append(average_densities(deviances, log_peaks, log_prevalence, weights))
        return mixture.combine(estimates)[0], (shapes > UNRELIABLE_SHAPE) & ~departures.is_last
