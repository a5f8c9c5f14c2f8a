"""The closed-form posterior: a Student-t per class and setting.

Class k's covariance is inverse Wishart. Its scatter counts the class's own rows in full, the other classes'
at a borrowed share, and `ridge` rows without correlation. See docs/models.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesdecide.arrays import Array, bartlett, invert_lower
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import triangular
from bayesdecide.inference.averaged import AveragedPosterior, left_out_students
from bayesdecide.inference.estimability import scatter_roots
from bayesdecide.inference.learning import PRIOR_DOF, WEIGHT_PARTS
from bayesdecide.inference.left_out import UNSTABLE_BELOW, Departures
from bayesdecide.inference.means import means_under
from bayesdecide.inference.planning import AveragingEngine
from bayesdecide.inference.populations import Populations
from bayesdecide.inference.priors import Prior, Setting, borrowed_share, class_dofs, indicator_floors
from bayesdecide.messages import estimator_named, option
from bayesdecide.predictive.averaging import Averaging, average_densities
from bayesdecide.predictive.mixture import Mixture
from bayesdecide.predictive.precisions import Precisions
from bayesdecide.preparation.intake import Habits
from bayesdecide.preparation.pipeline import Preparation
from bayesdecide.preparation.space import Space

# Classes times the square of the smaller of rows and features, which is what time and memory grow with.
MOST_CELLS = 8_000_000
# Keeps the scatter invertible under the reference prior, where a column gives the class away.
GIVEAWAY_RIDGE = 1e-6


@dataclass(frozen=True)
class ConjugateEngine(AveragingEngine):
    """Learned or given priors, or with `prior="reference"` Geisser's."""

    n_settings, weight_parts = 24, WEIGHT_PARTS

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.prior, Prior | None) or self.is_reference):
            raise ValueError(f'prior must be None, "reference" or a bayesdecide.Prior, not {self.prior!r}.')
        if self.is_reference and self.covariance == "partial":
            plain = " or ".join(option("covariance", each) for each in ("shared", "separate"))
            raise ValueError(f"{option('prior', 'reference')} needs {plain}.")

    @property
    def is_reference(self) -> bool:
        return isinstance(self.prior, str) and self.prior == "reference"

    @property
    def habits(self) -> Habits:
        return Habits(averages_subjects=True) if self.is_reference else super().habits

    def check_size(self, n_rows: float, n_classes: int, n_features: int) -> None:
        most = int(np.sqrt(MOST_CELLS / (1 if self.covariance == "shared" else n_classes)))
        if min(n_rows, n_features) > most:
            raise ValueError(
                f"With {n_classes} classes, either the rows ({n_rows:,.0f}) or the features ({n_features:,}) must "
                f"number at most {most:,}. Use fewer features, or {estimator_named('plugin')}."
            )

    def learn(self, preparation: Preparation, sample: Dataset, prior: Prior) -> Sequence[Setting]:
        if not self.is_reference:
            return super().learn(preparation, sample, prior)
        pooling, size = np.inf if self.covariance == "shared" else 0.0, len(preparation.completions)
        return [Setting(1 / size, False, pooling, 0.0, 0.0, np.inf, i) for i in range(size)]

    def fit(self, preparation: Preparation, earlier: ConjugatePosterior | None) -> ConjugatePosterior:
        posterior = ConjugatePosterior(*self.plan(preparation, earlier), self.covariance, 0, Averaging(), PRIOR_DOF)
        return self._made_proper(posterior, preparation.evidence.classes.tolist(), preparation.features)

    def learns(self, posterior: AveragedPosterior, has_holes: bool) -> bool:
        """The ridge pulls towards a scale that comes from the rows, unless it is given."""
        has_own_scale = posterior.prior.sd is None and not self.is_reference
        return has_holes or has_own_scale or len(posterior.settings) > 1

    def for_refits(self, few: bool) -> ConjugateEngine:
        return self

    def prior_roots(self, space: Space, setting: Setting, prior: Prior, size: int, rng: np.random.Generator) -> Array:
        shape, p = (size, 1 if np.isinf(setting.pooling) else space.source.n_classes), space.n_features
        return (
            np.sqrt(setting.ridge)
            * invert_lower(bartlett(np.full(shape, setting.ridge + PRIOR_DOF + p - 1), p, rng)).mT
        )

    def describe(self, posterior: ConjugatePosterior, features: list[Any]) -> list[str]:
        title = f"Conjugate Bayesian discriminant: {self.covariance} covariance"
        if self.is_reference:
            return [title, "Reference prior (Geisser's predictive)"]
        ridge = {"ridge": "correlations pulled to 0 with the weight of {} rows"}
        return [title, *self.describe_priors(posterior, features, ridge)]

    def _made_proper(
        self, posterior: ConjugatePosterior, classes: list[Any], features: list[Any]
    ) -> ConjugatePosterior:
        """Under the reference prior, the posterior is proper just where the plug-in estimate exists."""
        if not self.is_reference:
            return posterior
        source = next(iter(posterior.spaces.values())).source
        _, culprit = scatter_roots(source, self.covariance == "shared", classes, features)
        ridge = 0.0 if culprit is None else GIVEAWAY_RIDGE
        settings = [replace(setting, ridge=ridge) for setting in posterior.settings]
        return replace(posterior, settings=settings, prior_dof=1 - len(features) - ridge)


@dataclass(frozen=True, eq=False)
class ConjugatePosterior(AveragedPosterior):
    """`prior_dof` is what the prior adds to the degrees of freedom of the scatter and the ridge."""

    prior_dof: float

    def _covariances(self, index: int, space: Space) -> tuple[Precisions, Array]:
        setting = self.settings[index]
        moments, size = space.moments, space.moments.n_features
        borrowed = borrowed_share(setting.pooling, moments)
        dof = class_dofs(moments, borrowed) + setting.ridge + self.prior_dof
        common = np.sqrt(borrowed) * space.within_factor
        own = [np.empty((0, size))] if borrowed == 1 else [np.sqrt(1 - borrowed) * factor for factor in moments.factors]
        # The reference prior has no ridge to speak of, and no floor.
        floors = indicator_floors(space, borrowed if setting.mean_weight else 1)
        diagonals = np.sqrt(setting.ridge + floors[: len(own)])
        pairs = zip(own, diagonals, strict=True)
        roots = np.array([triangular(np.concatenate([factor, common, np.diag(each)])) for factor, each in pairs])
        precisions = Precisions.from_roots(roots / np.sqrt(dof[: len(roots), None, None]))
        if space.is_wide:  # Only the ridge reaches outside the span of the rows.
            outside = (space.n_features - size) * np.log(dof[: len(roots), None] / setting.ridge)
            precisions = replace(precisions, log_dets=precisions.log_dets + outside)
        return precisions, dof

    def predictive(self, observed: Array | None = None) -> Mixture:
        fit = self._narrowed(observed)
        return super().predictive(observed) if fit is self else replace(fit.mixture, observed=observed)

    def left_out(self, rows: Dataset, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        fit, mixture = self._narrowed(observed), self.predictive(observed)
        leaving = {space: Departures(space, rows, observed) for space in {part.space for part in mixture.parts}}
        estimates, unreliable = [], np.zeros(len(rows), dtype=bool)
        for setting, part in zip(self.settings, mixture.parts, strict=True):
            departures, means = leaving[part.space], means_under(setting, fit.prior, part.space)
            borrowed = borrowed_share(setting.pooling, part.space.moments)
            deviances, log_peaks, kept = left_out_students(part.draws, departures, means, 1, borrowed, setting.tail_dof)
            estimates.append(average_densities(deviances, log_peaks, log_prevalence[:, None], self.averaging))
            # Under the reference prior, a class without rows has no predictive at all.
            unreliable |= np.where(departures.is_last, setting.mean_weight == 0, kept < UNSTABLE_BELOW)
        return mixture.combine(estimates)[0], unreliable

    def log_prior_of_covariances(self, index: int, drawn: Populations) -> Array:
        setting = self.settings[index]
        roots = drawn.roots / self.spaces[setting.view].scale[:, None]
        power, traces = (
            setting.ridge + self.prior_dof + 2 * roots.shape[-1],
            (np.linalg.inv(roots) ** 2).sum(axis=(2, 3)),
        )
        return -(power * np.linalg.slogdet(roots).logabsdet + setting.ridge * traces / 2).sum(axis=1)

    def _narrowed(self, observed: Array | None) -> ConjugatePosterior:
        """A wide fit's coordinates mix all columns, so its marginal is fitted anew on the observed ones."""
        if observed is None or not any(space.is_wide for space in self.spaces.values()):
            return self
        spaces = {view: space.select(observed) for view, space in self.spaces.items()}
        mean = None if self.prior.mean is None else self.prior.mean[:, observed]
        return replace(self, spaces=spaces, prior=replace(self.prior, mean=mean))
