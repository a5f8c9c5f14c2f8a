"""Turn each setting into covariances to sample, and sample them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesdecide.arrays import Array, bartlett, invert_lower
from bayesdecide.inference.averaged import AveragedPosterior
from bayesdecide.inference.conjugate import ConjugateEngine
from bayesdecide.inference.lkj.coordinates import CovarianceProblem
from bayesdecide.inference.lkj.posterior import LKJPosterior, integrated_scatters, sd_spread_of
from bayesdecide.inference.lkj.sampler import Job, check_sampler_options, sample_jobs
from bayesdecide.inference.planning import AveragingEngine, Plan
from bayesdecide.inference.priors import Prior, Setting, places_by, shares_of
from bayesdecide.messages import SamplingWarning, estimator_named, warn
from bayesdecide.options import fixed_seed
from bayesdecide.predictive.averaging import Averaging
from bayesdecide.preparation.pipeline import Preparation
from bayesdecide.preparation.space import Space
from bayesdecide.progress import Progress

USUAL_DRAWS = 1000
MOST_FEATURES, MOST_POSTERIOR_BYTES = 120, 4 * 2**30
# Added to the diagonal of the standardised scatter, so that the posterior is always proper. Repeated rows or a
# column constant within a class would pile it up on that floor, so they get a higher one.
NOISE_FLOOR, DEGENERATE_FLOOR = 1e-3, 0.1


@dataclass(frozen=True)
class LKJEngine(AveragingEngine):
    """NUTS on the covariances, with the means integrated out."""

    draws: int | None
    chains: int
    random_state: Any
    progress: bool
    n_settings, weight_parts = 8, 40

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.prior, Prior | None):
            raise ValueError(
                f"prior must be None or a bayesdecide.Prior, not {self.prior!r}. "
                "The reference prior belongs to ConjugateDiscriminant."
            )
        check_sampler_options(USUAL_DRAWS if self.draws is None else self.draws, self.chains)

    def check_size(self, n_rows: float, n_classes: int, n_features: int) -> None:
        remedy = f"Use {estimator_named('conjugate')}, which needs no sampling."
        if n_features > MOST_FEATURES:
            raise ValueError(f"NUTS takes at most {MOST_FEATURES} features, and there are {n_features}. {remedy}")
        n_draws = self.chains * self._draws(n_rows, n_features)
        size = 8 * n_draws * n_features**2 * (1 if self.covariance == "shared" else n_classes)
        if size > MOST_POSTERIOR_BYTES:
            raise ValueError(
                f"The draws would take {size / 2**30:.1f} GB of memory, and the limit is "
                f"{MOST_POSTERIOR_BYTES / 2**30:.0f} GB. {remedy} Or ask for fewer draws or features."
            )

    def fit(self, preparation: Preparation, earlier: LKJPosterior | None) -> LKJPosterior:
        plan = self.plan(preparation, earlier)
        draws = self._draws(preparation.moments.counts.sum(), preparation.moments.n_features)
        with Progress("Fitting", enabled=self.progress) as progress:
            posterior = self._sample(plan, fixed_seed(self.random_state), draws, progress)
        if not posterior.diagnostics.converged:
            warn(posterior.diagnostics.complaint(), SamplingWarning)
        return posterior

    def learns(self, posterior: AveragedPosterior, has_holes: bool) -> bool:
        """A few imputed cells sway a row's own score too little to be worth sampling again for every row."""
        strengths = {replace(setting, weight=0, imputation=0) for setting in posterior.settings}
        return len(strengths) > 1 or posterior.transform is not None

    def for_refits(self, few: bool) -> LKJEngine | ConjugateEngine:
        """Many samplings would take minutes. With learned priors, the closed form has the same and decides as well."""
        if few or self.prior is not None:
            return replace(self, random_state=0, progress=False)
        return ConjugateEngine(self.covariance, None, self.power_transform, self.heavy_tails)

    def prior_roots(self, space: Space, setting: Setting, prior: Prior, size: int, rng: np.random.Generator) -> Array:
        n_classes, p, is_separate = space.source.n_classes, space.n_features, self.covariance == "separate"
        # The correlations of a Wishart draw on these degrees of freedom follow the LKJ law.
        dof = np.full((size, n_classes if is_separate else 1), 2 * eta_of(setting, prior, space) + p - 1)
        roots = bartlett(dof, p, rng)
        sd = np.exp(sd_spread_of(setting, prior) * rng.standard_normal((*roots.shape[:-1], 1)))
        roots *= sd / np.linalg.norm(roots, axis=-1, keepdims=True)
        if is_separate or np.isinf(pooling := pooling_of(setting, prior, space)):
            return roots
        return np.sqrt(pooling) * roots @ invert_lower(bartlett(np.full((size, n_classes), pooling + p + 1), p, rng)).mT

    def describe(self, posterior: LKJPosterior, features: list[Any]) -> list[str]:
        verdict = "passed" if posterior.diagnostics.converged else "FAILED"
        return [
            f"Bayesian discriminant with an LKJ prior: {self.covariance} covariance",
            *self.describe_priors(posterior, features, {"eta": "LKJ eta {}"}),
            f"Sampling checks {verdict}: {posterior.diagnostics}; seed {posterior.seed}",
        ]

    def _draws(self, n_rows: float, n_features: int) -> int:
        # Each draw of a large model is dear, so the extra ones taper off.
        effort = min(max(round(100 / n_features), 1), 4) if n_rows < 3 * n_features else 1
        return self.draws or USUAL_DRAWS * effort

    def _sample(self, plan: Plan, seed: int, draws: int, progress: Progress) -> LKJPosterior:
        """Share the draws among the settings. Those with the same posterior split one run."""
        (spaces, settings, prior), separate = plan, self.covariance == "separate"
        shares = np.maximum(shares_of(settings, draws), 4)

        def posterior_key(setting: Setting) -> tuple[object, ...]:
            conflict = None if prior.mean is None else setting.mean_weight
            return setting.view, setting.ridge, setting.pooling, conflict

        groups = places_by(settings, posterior_key)
        firsts = [settings[members[0]] for members in groups]
        jobs = [
            Job(covariance_problems(spaces[setting.view], setting, prior, separate), int(shares[members].sum()))
            for setting, members in zip(firsts, groups, strict=True)
        ]
        results, diagnostics = sample_jobs(jobs, self.chains, seed, progress)
        runs = {}
        for members, job, run in zip(groups, jobs, results, strict=True):
            edges = np.cumsum([0, *shares[members]]) * (run.diverging.shape[1] // job.n_draws)
            for index, start, stop in zip(members, edges[:-1], edges[1:], strict=True):
                runs[index] = run.part(slice(start, stop))
        etas = [eta_of(each, prior, spaces[each.view]) for each in settings]
        poolings = [0.0 if separate else pooling_of(each, prior, spaces[each.view]) for each in settings]
        in_order = [runs[index] for index in range(len(settings))]
        return LKJPosterior(*plan, self.covariance, seed, Averaging(), etas, poolings, in_order, diagnostics)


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
    """Under an LKJ prior all weak ridges come to the same."""
    return max(setting.ridge, 0.1 * space.n_features)


def covariance_problems(space: Space, setting: Setting, prior: Prior, separate: bool) -> list[CovarianceProblem]:
    scatters, counts = integrated_scatters(space, setting, prior)
    eta, p = eta_of(setting, prior, space), space.n_features

    def problem(scatters: Array, counts: Array, pooling: float = np.inf) -> CovarianceProblem:
        ranks = (np.linalg.eigvalsh(scatters) > 1e-8).sum(axis=1)
        floor = DEGENERATE_FLOOR if (ranks < np.minimum(np.floor(counts), p)).any() else NOISE_FLOOR
        return CovarianceProblem(scatters, counts, eta, sd_spread_of(setting, prior), floor, pooling)

    if separate:
        return [problem(scatters[[k]], counts[[k]]) for k in range(len(counts))]
    if np.isinf(setting.pooling):
        return [problem(scatters.sum(axis=0)[None], counts.sum()[None])]
    return [problem(scatters, counts, pooling_of(setting, prior, space))]
