"""The closed-form posterior: a Student-t per class and setting.

Class k's covariance is inverse Wishart. Its scatter counts the class's own rows in full, the other classes'
at a borrowed share, and `ridge` rows without correlation. See docs/models.md.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.inference.averaged import AveragedFit, left_out_students
from bayesdecide.inference.learning import PRIOR_DOF
from bayesdecide.inference.left_out import UNSTABLE_BELOW, Departures
from bayesdecide.inference.priors import borrowed_share, class_dofs
from bayesdecide.moments import compact, triangular
from bayesdecide.predictive.averaging import average_densities
from bayesdecide.predictive.mixture import Mixture
from bayesdecide.predictive.precisions import Precisions
from bayesdecide.preparation.rows import Rows


@dataclass(frozen=True, eq=False)
class ConjugateFit(AveragedFit):
    """With `reference_features`, the reference prior for a table of that many features."""

    reference_features: int | None = None

    def _covariances(self, index: int) -> tuple[Precisions, Array]:
        setting = self.settings[index]
        space = self.spaces[setting.view]
        moments, size = space.moments, space.moments.n_features
        borrowed = borrowed_share(setting.pooling, moments)
        prior_dof = setting.ridge + PRIOR_DOF if self.reference_features is None else 1 - self.reference_features
        dof = class_dofs(moments, borrowed) + prior_dof
        common = np.vstack(
            [np.sqrt(borrowed) * compact(np.concatenate(moments.factors)), np.sqrt(setting.ridge) * np.eye(size)]
        )
        own = [np.empty((0, size))] if borrowed == 1 else [np.sqrt(1 - borrowed) * factor for factor in moments.factors]
        roots = np.array([triangular(np.vstack([factor, common])) for factor in own])
        precisions = Precisions.from_roots(roots / np.sqrt(dof[: len(roots), None, None]))
        if space.is_wide:  # Only the ridge reaches outside the span of the rows.
            outside = (space.n_features - size) * np.log(dof[: len(roots), None] / setting.ridge)
            precisions = replace(precisions, log_dets=precisions.log_dets + outside)
        return precisions, dof

    def predictive(self, observed: Array | None = None) -> Mixture:
        fit = self._narrowed(observed)
        return super().predictive(observed) if fit is self else replace(fit.mixture, observed=observed)

    def left_out(self, rows: Rows, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        fit, mixture = self._narrowed(observed), self.predictive(observed)
        points = mixture.project(rows.values)
        estimates, unreliable = [], np.zeros(len(rows), dtype=bool)
        for setting, part in zip(self.settings, mixture.parts, strict=True):
            moments = part.space.moments
            departures = Departures(moments, rows.with_values(points[part.space].columns.T))
            borrowed = borrowed_share(setting.pooling, moments)
            deviances, log_peaks, kept = left_out_students(
                part.draws, departures, fit.means(setting), 1, borrowed, setting.tail_dof
            )
            estimates.append(average_densities(deviances, log_peaks, log_prevalence))
            # Under the reference prior, a class without rows has no predictive at all.
            unreliable |= np.where(departures.is_last, self.reference_features is not None, kept < UNSTABLE_BELOW)
        return mixture.combine(estimates)[0], unreliable

    def _narrowed(self, observed: Array | None) -> ConjugateFit:
        """A wide fit's coordinates mix all columns, so its marginal is fitted anew on the observed ones."""
        if observed is None or not any(space.is_wide for space in self.spaces.values()):
            return self
        spaces = {view: space.select(observed) for view, space in self.spaces.items()}
        mean = None if self.prior.mean is None else self.prior.mean[:, observed]
        return replace(self, spaces=spaces, prior=replace(self.prior, mean=mean))
