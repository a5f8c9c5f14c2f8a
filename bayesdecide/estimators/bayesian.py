"""The Bayesian estimator with an LKJ prior, sampled by NUTS."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from bayesdecide.arrays import Array
from bayesdecide.estimators.base import check_learnable
from bayesdecide.estimators.learned import LearnedDiscriminant, Plan
from bayesdecide.estimators.posterior import draw_places, parameter_dataset
from bayesdecide.estimators.state import feature_names
from bayesdecide.inference.averaged import draw_populations
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.fit import LKJFit, eta_of, pooling_of
from bayesdecide.inference.lkj.prior_draws import prior_populations
from bayesdecide.inference.priors import Prior, shares_of
from bayesdecide.messages import SamplingWarning, warn
from bayesdecide.predictive.batches import score_row
from bayesdecide.preparation.rows import Rows
from bayesdecide.progress import Progress

if TYPE_CHECKING:
    import xarray as xr

USUAL_DRAWS = 1000
MOST_FEATURES, MOST_POSTERIOR_BYTES = 120, 4 * 2**30
REMEDY = "Use ConjugateDiscriminant (--method conjugate), which needs no sampling."


class BayesianDiscriminant(LearnedDiscriminant):
    """Bayesian discriminant analysis with an LKJ prior on the correlations: a PyMC model, sampled by NUTS.

    Every fit checks R-hat, effective sample size and divergences, samples further where they fall
    short, and warns if that does not help.

    Parameters
    ----------
    covariance, costs, prevalence, power_transform, heavy_tails
        As for `ConjugateDiscriminant`.
    prior : Prior, optional
        Fixes any part of the prior. The rest is learned from the data.
    draws : int, optional
        Draws per chain. Default: 1000, and up to 4000 where there are fewer than three rows per feature,
        since probabilities are then harder to pin down.
    chains : int
    random_state : int, RandomState or None
        The same seed gives the same result.
    progress : bool
        Whether work that takes more than a few seconds shows its progress on standard error.
    """

    _n_settings: ClassVar[int] = 8

    def __init__(
        self,
        covariance: str = "partial",
        *,
        costs: Any = None,
        prevalence: Any = None,
        prior: Prior | None = None,
        power_transform: str | bool = "auto",
        heavy_tails: str | bool = "auto",
        draws: int | None = None,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.covariance = covariance
        self.costs = costs
        self.prevalence = prevalence
        self.prior = prior
        self.power_transform = power_transform
        self.heavy_tails = heavy_tails
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress

    @property
    def diagnostics_(self) -> Diagnostics:
        """`r_hat`, `ess`, `divergences` and the verdict, `converged`."""
        return self._lkj().diagnostics

    @property
    def seed_(self) -> int:
        """The seed that was used. As `random_state`, it repeats the fit."""
        return self._lkj().seed

    @property
    def settings_(self) -> pd.DataFrame:
        """The prior strengths in use, a row each, with their weights."""
        fit, table = self._lkj(), super().settings_
        table["ridge"] = [eta_of(setting, fit.prior, fit.spaces[setting.view]) for setting in fit.settings]
        if not fit.separate:
            table["pooling"] = [pooling_of(setting, fit.prior, fit.spaces[setting.view]) for setting in fit.settings]
        return table.rename(columns={"ridge": "eta"})

    def sample_prior_predictive(self, X: Any = None, y: Any = None, draws: int = 1000) -> xr.DataTree:
        """Draws from the prior, as an ArviZ DataTree. No sampler runs.

        ``prior`` holds ``mu``, ``sd`` and ``corr``, and ``prior_predictive`` holds ``x``, one row per draw and
        class. Before `fit`, pass `X` and `y`: they give the labels, and whatever `prior` leaves open.
        """
        import xarray as xr

        source: Plan | LKJFit
        if X is None:
            source, classes, features, seed = self._lkj(), self.classes_, self.features_, self.seed_
        else:
            training, rows = self._first_chunk(X, y, None, None)
            check_learnable(training.classes, rows.counts)
            source = self._plan(training, rows)
            classes, features, seed = (
                training.classes,
                feature_names(training, source.columns),
                draw_seed(self.random_state),
            )
        rng, shares = np.random.default_rng([seed, 2]), shares_of(source.settings, draws)
        populations = [
            prior_populations(
                source.spaces[setting.view], setting, source.prior, self.covariance == "separate", size, rng
            )
            for setting, size in zip(source.settings, shares, strict=True)
        ]
        prior = parameter_dataset(populations, 1, self.covariance != "shared", classes, features)
        values = np.empty(prior["mu"].shape)
        for each, places in zip(populations, draw_places(shares.tolist()), strict=True):
            for draw, k in np.ndindex(each.means.shape[:2]):
                values[0, places[draw], k] = each.rows_from_uniforms(draw, k, rng.random((1, len(features) + 1)))[0]
        return xr.DataTree.from_dict(
            {"prior": prior, "prior_predictive": prior["mu"].copy(data=values).to_dataset(name="x")}
        )

    def _lkj(self) -> LKJFit:
        return cast(LKJFit, self._fitted().fit)

    def _check_options(self) -> None:
        super()._check_options()
        if not (self.prior is None or isinstance(self.prior, Prior)):
            raise ValueError(
                f"prior must be None or a bayesdecide.Prior, not {self.prior!r}. "
                "The reference prior belongs to ConjugateDiscriminant."
            )
        check_sampler_options(USUAL_DRAWS if self.draws is None else self.draws, self.chains)

    def _draws(self, n_rows: float, n_features: int) -> int:
        # Each draw of a large model is dear, so the extra ones taper off.
        effort = min(max(round(100 / n_features), 1), 4) if n_rows < 3 * n_features else 1
        return self.draws or USUAL_DRAWS * effort

    def _check_size(self, n_rows: float, n_classes: int, n_features: int) -> None:
        if n_features > MOST_FEATURES:
            raise ValueError(f"NUTS takes at most {MOST_FEATURES} features, and there are {n_features}. {REMEDY}")
        n_draws = self.chains * self._draws(n_rows, n_features)
        size = 8 * n_draws * n_features**2 * (1 if self.covariance == "shared" else n_classes)
        if size > MOST_POSTERIOR_BYTES:
            raise ValueError(
                f"The draws would take {size / 2**30:.1f} GB of memory, and the limit is "
                f"{MOST_POSTERIOR_BYTES / 2**30:.0f} GB. {REMEDY} Or ask for fewer draws or features."
            )

    def _infer(self, plan: Plan) -> LKJFit:
        draws = self._draws(plan.moments.counts.sum(), plan.moments.n_features)
        options = draw_seed(self.random_state), self.covariance == "separate", self.chains, draws
        with Progress("Fitting", enabled=self.progress) as progress:
            fit = LKJFit.sample(plan.spaces, plan.settings, plan.prior, *options, progress)
        if not fit.diagnostics.converged:
            warn(fit.diagnostics.complaint(), SamplingWarning)
        return fit

    def _refit_scores(self, rest: Rows, present: Array, row: Array, log_prevalence: Array) -> Array:
        fit = self._lkj()
        # One row's probabilities need far fewer draws than the checks on every parameter do.
        options = fit.seed, fit.separate, 2, max((self.draws or USUAL_DRAWS) // 2, 100), Progress("", enabled=False)
        refit = LKJFit.sample(self._spaces_of(rest), fit.settings, fit.prior, *options, extend=False)
        return score_row(refit.predictive, row, log_prevalence)

    def _build_posterior(self) -> xr.DataTree:
        import xarray as xr

        fit = self._lkj()
        rng = np.random.default_rng([fit.seed, 1])
        populations = [draw_populations(part, part.draws.n_draws, rng) for part in fit.mixture.parts]
        posterior = self._parameter_dataset(populations, len(fit.runs[0].diverging))
        order = np.concatenate(draw_places([run.diverging.shape[1] for run in fit.runs])).argsort()
        diverging = np.concatenate([run.diverging for run in fit.runs], axis=1)[:, order]
        statistics = xr.Dataset(
            {"diverging": (["chain", "draw"], diverging)},
            {"chain": posterior["chain"], "draw": posterior["draw"]},
        )
        return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})

    def _describe(self) -> list[str]:
        verdict = "passed" if self.diagnostics_.converged else "FAILED"
        return [
            f"Bayesian discriminant with an LKJ prior: {self.covariance} covariance",
            *self._describe_priors({"LKJ eta {}": self.settings_["eta"].to_numpy()}),
            f"Sampling checks {verdict}: {self.diagnostics_}; seed {self.seed_}",
        ]


def draw_seed(random_state: Any) -> int:
    """An integer is its own seed, so that a reported seed repeats the fit."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    rng = check_random_state(random_state)
    return int(random_state if isinstance(random_state, int | np.integer) else rng.randint(2**31))


def check_sampler_options(draws: Any, chains: Any) -> None:
    for name, value, most in (("draws", draws, 10**6), ("chains", chains, 64)):
        if not (isinstance(value, int | np.integer) and 1 <= value <= most):
            raise ValueError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
