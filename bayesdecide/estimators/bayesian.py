"""The Bayesian estimator with an LKJ prior, sampled by NUTS."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesdecide.estimators.uncertain import UncertainDiscriminant
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.engine import LKJEngine
from bayesdecide.inference.lkj.prior_draws import prior_trace
from bayesdecide.inference.planning import Plan
from bayesdecide.inference.priors import Prior
from bayesdecide.options import fixed_seed
from bayesdecide.preparation.pipeline import Preparation

if TYPE_CHECKING:
    import xarray as xr


class BayesianDiscriminant(UncertainDiscriminant):
    """Bayesian discriminant analysis with an LKJ prior on the correlations: a PyMC model, sampled by NUTS.

    Every fit checks R-hat, effective sample size and divergences, samples further where they fall
    short, and warns if that does not help.

    Parameters
    ----------
    covariance, costs, prevalence, covariates, power_transform, heavy_tails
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

    engine_type = LKJEngine

    def __init__(
        self,
        covariance: str = "partial",
        *,
        costs: Any = None,
        prevalence: Any = None,
        covariates: Any = None,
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
        self.covariates = covariates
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
        return self.model_.posterior.diagnostics

    @property
    def seed_(self) -> int:
        """The seed that was used. As `random_state`, it repeats the fit."""
        return self.model_.posterior.seed

    @property
    def settings_(self) -> pd.DataFrame:
        """The prior strengths in use, a row each, with their weights."""
        return self.model_.posterior.settings_table()

    def sample_prior_predictive(self, X: Any = None, y: Any = None, draws: int = 1000) -> "xr.DataTree":
        """Draws from the prior, as an ArviZ DataTree. No sampler runs.

        ``prior`` holds ``mu``, ``sd`` and ``corr``, and ``prior_predictive`` holds ``x``, one row per draw and
        class. Before `fit`, pass `X` and `y`: they give the labels, and whatever `prior` leaves open.
        """
        if X is None:
            fitted = self.model_.posterior
            plan = Plan(fitted.spaces, fitted.settings, fitted.prior)
            return prior_trace(plan, fitted.covariance, draws, fitted.seed, self.classes_, self.features_)
        engine = self._engine()
        intake = self._first_chunk(engine, X, y, None, None)
        steps = Preparation(intake.evidence, intake)
        plan, seed = engine.plan(steps, None), fixed_seed(self.random_state)
        return prior_trace(plan, self.covariance, draws, seed, steps.evidence.classes, steps.features)
