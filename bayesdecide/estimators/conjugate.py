"""The Bayesian estimator in closed form."""

from typing import Any

import pandas as pd

from bayesdecide.estimators.uncertain import UncertainDiscriminant
from bayesdecide.inference.conjugate import ConjugateEngine
from bayesdecide.inference.priors import Prior


class ConjugateDiscriminant(UncertainDiscriminant):
    """Bayesian discriminant analysis in closed form: no sampling, and any number of features.

    Parameters
    ----------
    covariance : {"partial", "shared", "separate"}
        Class covariances drawn towards a common one as far as the data ask, one for all, or one each.
    costs, prevalence, covariates : optional
        As for `PluginDiscriminant`. Without a prevalence, the intervals allow for the uncertainty of the
        training shares.
    prior : Prior, "reference" or None
        By default the predictive is averaged over prior strengths learned from the data. A `Prior` fixes any
        of them. "reference" gives Geisser's predictive, for "shared" or "separate", on untransformed
        Gaussian rows.
    power_transform : "auto" or False
        Whether skewed features may be transformed. A prior in the features' units turns this off.
    heavy_tails : "auto" or False
        Whether new rows may have Student-t tails.
    """

    engine_type = ConjugateEngine

    def __init__(
        self,
        covariance: str = "partial",
        *,
        costs: Any = None,
        prevalence: Any = None,
        covariates: Any = None,
        prior: Prior | str | None = None,
        power_transform: str | bool = "auto",
        heavy_tails: str | bool = "auto",
    ) -> None:
        self.covariance = covariance
        self.costs = costs
        self.prevalence = prevalence
        self.covariates = covariates
        self.prior = prior
        self.power_transform = power_transform
        self.heavy_tails = heavy_tails

    @property
    def settings_(self) -> pd.DataFrame:
        """The prior strengths in use, a row each, with their weights."""
        return self.model_.posterior.settings_table()
