"""Decisions from a user's own PyMC model, or from its draws."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesdecide.analysis.arviz_groups import PRIOR_DRAWS
from bayesdecide.data.given import given_counts, given_labels
from bayesdecide.estimators.uncertain import UncertainDiscriminant
from bayesdecide.fitted.model import Model
from bayesdecide.inference.custom import CustomEngine, CustomPosterior, named_draws
from bayesdecide.inference.lkj.sampler import user_model_priors
from bayesdecide.preparation.evidence import Evidence
from bayesdecide.preparation.screening import Screening

if TYPE_CHECKING:
    import xarray as xr


class CustomDiscriminant(UncertainDiscriminant):
    """The same decisions from your own model. `bayesdecide.models` has templates.

    The model must have ``mu`` (class, feature), and ``cov``, or ``sd`` and ``corr``, with or without a leading
    class axis. A scalar ``nu`` makes the rows Student-t. Classes are in sorted order.

    A function with a parameter ``covariates`` gets them centred, and the features unadjusted; it must then have
    ``beta`` (covariate, feature). One with ``subjects`` gets each row's subject as 0, 1, ...; ``cov`` is then that of
    one row of a new subject, and an optional ``noise_cov`` the part of it between that subject's rows.

    Parameters
    ----------
    model : function or pymc.Model
        ``model(X, codes)`` builds the model from the rows and each row's class position. A ready model
        will do, except where `loo_proba` or cross-validation must refit it.
    costs, prevalence, covariates, draws, chains, random_state, progress
        As for `BayesianDiscriminant`.
    """

    engine_type = CustomEngine

    def __init__(
        self,
        model: Any = None,
        *,
        costs: Any = None,
        prevalence: Any = None,
        covariates: Any = None,
        draws: int = 1000,
        chains: int = 4,
        random_state: Any = None,
        progress: bool = True,
    ) -> None:
        self.model = model
        self.costs = costs
        self.prevalence = prevalence
        self.covariates = covariates
        self.draws = draws
        self.chains = chains
        self.random_state = random_state
        self.progress = progress

    @classmethod
    def from_draws(
        cls,
        means: Any,
        covariances: Any,
        counts: Any,
        *,
        classes: Any = None,
        features: Any = None,
        nu: Any = np.inf,
        **options: Any,
    ) -> Self:
        """Build a fitted model from posterior draws.

        Parameters
        ----------
        means : (draw, class, feature)
        covariances : (draw, class, feature, feature), or (draw, feature, feature) if shared
        counts : (class,)
            Training rows per class, which give the default prevalence.
        classes, features : labels, optional
        nu : float or (draw,), optional
            Student-t degrees of freedom; `covariances` are then scale matrices.
        **options
            Passed to the constructor.
        """
        estimator, posterior = cls(**options), CustomPosterior.from_draws(means, covariances, nu)
        schema, labels, order = given_labels(classes, features, *posterior.means.shape[1:])
        groups = order if posterior.covariances.shape[1] > 1 else [0]
        posterior = replace(posterior, means=posterior.means[:, order], covariances=posterior.covariances[:, groups])
        moments = posterior.moments(given_counts(counts, labels[order.argsort()].tolist(), least=0)[order])
        evidence, screening = (
            Evidence.of_moments(schema, labels, moments),
            Screening.keeping_all(len(schema.names)),
        )
        evidence.check_learnable()
        estimator._check_stakes(labels)
        return estimator._adopt(
            Model(evidence, estimator._engine(), screening, moments, posterior, [], has_sample=False), {}
        )

    @classmethod
    def from_posterior(cls, trace: "xr.DataTree", counts: Any, **arguments: Any) -> Self:
        """As `from_draws`, from what ``pymc.sample`` returned. Labels default to the coordinates of ``mu``."""
        draws, mu = named_draws(trace), trace["posterior"].to_dataset()["mu"]
        classes, features = (mu[dim].to_numpy() for dim in mu.dims[2:])
        labels = {"classes": classes, "features": None if features.dtype.kind in "iu" else features}
        model = cls.from_draws(draws[0], draws[1], counts, nu=draws[2], **(labels | arguments))
        model.model_.cache["trace"] = trace
        return model

    def _own_groups(self, X: Any, y: Any, groups: Any) -> dict[str, Any]:
        engine = self.model_.engine
        if not isinstance(engine, CustomEngine) or engine.model is None or self.model_.posterior.sampled is None:
            return {}
        _, intake = self._more_rows(engine, X, self._read_all(X), y, None, groups)
        return user_model_priors(engine.build(intake), self.posterior_, PRIOR_DRAWS)
