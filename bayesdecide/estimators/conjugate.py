"""The Bayesian estimator in closed form."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.estimators.learned import LearnedDiscriminant, Plan
from bayesdecide.estimators.state import feature_names
from bayesdecide.inference.conjugate import ConjugateFit
from bayesdecide.inference.plugin import scatter_roots
from bayesdecide.inference.priors import Prior, Setting
from bayesdecide.predictive.batches import score_row
from bayesdecide.preparation.rows import Rows
from bayesdecide.preparation.transform import PowerTransform

# Classes times the square of the smaller of rows and features, which is what time and memory grow with.
MOST_CELLS = 8_000_000
# Keeps the scatter invertible under the reference prior, where a column gives the class away.
GIVEAWAY_RIDGE = 1e-6


class ConjugateDiscriminant(LearnedDiscriminant):
    """Bayesian discriminant analysis in closed form: no sampling, and any number of features.

    Parameters
    ----------
    covariance : {"partial", "shared", "separate"}
        Class covariances drawn towards a common one as far as the data ask, one for all, or one each.
    costs, prevalence : optional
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

    _n_settings: ClassVar[int] = 24

    def __init__(
        self,
        covariance: str = "partial",
        *,
        costs: Any = None,
        prevalence: Any = None,
        prior: Prior | str | None = None,
        power_transform: str | bool = "auto",
        heavy_tails: str | bool = "auto",
    ) -> None:
        self.covariance = covariance
        self.costs = costs
        self.prevalence = prevalence
        self.prior = prior
        self.power_transform = power_transform
        self.heavy_tails = heavy_tails

    @property
    def _is_reference(self) -> bool:
        return isinstance(self.prior, str) and self.prior == "reference"

    def _check_options(self) -> None:
        super()._check_options()
        if not (self.prior is None or isinstance(self.prior, Prior) or self._is_reference):
            raise ValueError(f'prior must be None, "reference" or a bayesdecide.Prior, not {self.prior!r}.')
        if self._is_reference and self.covariance == "partial":
            raise ValueError('prior="reference" needs covariance="shared" or covariance="separate".')

    def _check_size(self, n_rows: float, n_classes: int, n_features: int) -> None:
        most = int(np.sqrt(MOST_CELLS / (1 if self.covariance == "shared" else n_classes)))
        if min(n_rows, n_features) > most:
            raise ValueError(
                f"With {n_classes} classes, either the rows ({n_rows:,.0f}) or the features ({n_features:,}) must "
                f"number at most {most:,}. Use fewer features, or PluginDiscriminant."
            )

    def _learn(
        self, sample: Rows, prior: Prior, may_transform: bool, n_imputations: int
    ) -> tuple[list[Setting], PowerTransform | None]:
        if not self._is_reference:
            return super()._learn(sample, prior, may_transform, n_imputations)
        pooling = np.inf if self.covariance == "shared" else 0.0
        return [Setting(1 / n_imputations, False, pooling, 0.0, 0.0, np.inf, i) for i in range(n_imputations)], None

    def _infer(self, plan: Plan) -> ConjugateFit:
        fit = ConjugateFit(plan.spaces, plan.settings, plan.prior, seed=0)
        if self._is_reference:
            return self._with_reference_prior(fit, plan.training.classes, feature_names(plan.training, plan.columns))
        return fit

    def _with_reference_prior(self, fit: ConjugateFit, classes: Array, features: list[Any]) -> ConjugateFit:
        """The posterior is proper just where the plug-in estimate exists."""
        source = next(iter(fit.spaces.values())).source
        _, culprit = scatter_roots(source, self.covariance == "shared", classes.tolist(), features)
        settings = [replace(setting, ridge=0.0 if culprit is None else GIVEAWAY_RIDGE) for setting in fit.settings]
        return replace(fit, settings=settings, reference_features=len(features))

    def _refit_scores(self, rest: Rows, present: Array, row: Array, log_prevalence: Array) -> Array:
        fit = replace(cast(ConjugateFit, self._averaged()), spaces=self._spaces_of(rest))
        if self._is_reference:
            fit = self._with_reference_prior(fit, self.classes_[present], self.features_)
        return score_row(fit.predictive, row, log_prevalence)

    def _describe(self) -> list[str]:
        title = f"Conjugate Bayesian discriminant: {self.covariance} covariance"
        if self._is_reference:
            return [title, "Reference prior (Geisser's predictive)"]
        ridges = self.settings_["ridge"].to_numpy()
        return [
            title,
            *self._describe_priors({"correlations pulled to 0 with the weight of {} rows": ridges}),
        ]
