"""The Bayesian estimator with an LKJ prior, sampled by NUTS."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesdecide.estimators.uncertain import UncertainDiscriminant
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.engine import LKJEngine
from bayesdecide.inference.planning import Plan
from bayesdecide.inference.prior_draws import prior_trace
from bayesdecide.inference.priors import Prior
from bayesdecide.messages import warn
from bayesdecide.options import check_count, fixed_seed
from bayesdecide.preparation.completion import completed_rows
from bayesdecide.preparation.pipeline import Preparation
from bayesdecide.preparation.transform import transformed_rows
from bayesdecide.progress import shows_progress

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

    @shows_progress("Drawing from the prior")
    def sample_prior_predictive(self, X: Any = None, y: Any = None, draws: int = 1000) -> "xr.DataTree":
        """Draws from the prior, as an ArviZ DataTree. No sampler runs.

        ``prior`` holds ``mu``, ``sd`` and ``corr``, and ``prior_predictive`` holds ``x``, one row per draw and
        class. Before `fit`, pass `X` and `y`: they give the labels, and whatever `prior` leaves open.
        """
        if X is None:
            fitted, engine, classes, features = self.model_.posterior, self.model_.engine, self.classes_, self.features_
            plan, seed = Plan(fitted.spaces, fitted.settings, fitted.prior), fitted.seed
        else:
            intake = self._first_chunk(engine := self._engine(), X, y, None, None)
            steps = Preparation(intake.evidence, intake)
            plan, seed = engine.plan(steps, None), fixed_seed(self.random_state)
            classes, features = steps.evidence.classes, steps.features
        assert isinstance(engine, LKJEngine)
        return prior_trace(plan, engine.prior_roots, engine.covariance != "shared", draws, seed, classes, features)

    def pymc_model(self, X: Any, y: Any, setting: int | None = None, groups: Any = None) -> Any:
        """The plain PyMC model of these rows, with the priors that the fit learned: to graph, sample or extend.

        It has ``mu``, ``sd``, ``corr``, ``cov`` and the observed ``x``, over the dimensions "class", "feature",
        "other_feature" and "row". An unfitted estimator is fitted first. ``x`` holds the features as the setting
        sees them: after any transform, adjustment and imputation, and with a row for each subject.

        Parameters
        ----------
        setting : int, optional
            A row of `settings_`. Default: the heaviest, with a warning that says which that is.
        """
        from bayesdecide.inference.lkj.plain import plain_model

        model = self.model_ if self.__sklearn_is_fitted__() else self.fit(X, y, groups=groups).model_
        settings = model.posterior.settings
        index = (
            int(self.settings_["weight"].argmax())
            if setting is None
            else check_count("setting", setting, 0, len(settings) - 1)
        )
        chosen = settings[index]
        if setting is None and len(settings) > 1:
            scale = ", and sees transformed features" if chosen.transformed else ""
            warn(
                f"The fit averages over {len(settings)} settings. This is the model of setting {index}, which has "
                f"{chosen.weight:.0%} of the weight{scale}. To choose another row of settings_, give setting=."
            )
        labels, intake = self._more_rows(model.engine, X, self._read_all(X), y, None, groups)
        rows, transform = model.screening.apply(intake.units.means), model.posterior.transform
        rows = transformed_rows(
            completed_rows(rows, transform, chosen.imputation), transform if chosen.transformed else None
        )
        names = labels.index[labels.rows]
        is_by_row = intake.units.members is None and names.is_unique
        axes = {
            "class": self.classes_.tolist(),
            "feature": self.features_,
            "row": names if is_by_row else range(len(rows)),
        }
        return plain_model(model.posterior, index, rows, axes)
