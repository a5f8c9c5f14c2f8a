"""Classical LDA and QDA: estimates of the means and covariances, taken as the truth."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.estimability import check_enough_cells, scatter_roots
from bayesdecide.inference.left_out import UNSTABLE_BELOW, removed_weights
from bayesdecide.inference.populations import Populations
from bayesdecide.options import check_choice
from bayesdecide.predictive.gaussian import Gaussians
from bayesdecide.preparation.em import expected_moments
from bayesdecide.preparation.intake import Habits
from bayesdecide.preparation.pipeline import Preparation


@dataclass(frozen=True)
class PluginEngine:
    """Maximum likelihood, by EM where there are holes."""

    covariance: str
    divisor: str
    habits = Habits()

    def __post_init__(self) -> None:
        check_choice("covariance", self.covariance, ["shared", "separate"])
        check_choice("divisor", self.divisor, ["unbiased", "mle"])

    def fit(self, preparation: Preparation, earlier: PluginPosterior | None) -> PluginPosterior:
        preparation.screen()
        summary, shared = preparation.summary, self.covariance == "shared"
        classes, features = preparation.evidence.classes.tolist(), preparation.features
        if len(summary.holed):
            check_enough_cells(summary, shared, classes, features)
        moments = preparation.moments = expected_moments(summary, shared)
        roots, culprit = scatter_roots(moments, shared, classes, features)
        preparation.note_giveaways(culprit)
        return PluginPosterior(moments.counts, moments.means, roots, self.divisor == "unbiased")

    def learns(self, posterior: PluginPosterior, has_holes: bool) -> bool:
        return has_holes

    def for_refits(self, few: bool) -> PluginEngine:
        return self

    def describe(self, posterior: PluginPosterior, features: list[Any]) -> list[str]:
        name = "LDA" if self.covariance == "shared" else "QDA"
        return [f"Plug-in {name}: {self.covariance} covariance, {self.divisor} divisor"]


@dataclass(frozen=True, eq=False)
class PluginPosterior:
    """Class counts and means, with the result of `scatter_roots`."""

    counts: Array
    means: Array
    scatter_roots: Array
    unbiased: bool

    @cached_property
    def divisors(self) -> Array:
        dof = np.maximum(self.counts - self.unbiased, 0)
        return dof.sum(keepdims=True) if len(self.scatter_roots) == 1 else dof

    @cached_property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means, self.scatter_roots / np.sqrt(self.divisors)[:, None, None])

    def predictive(self, observed: Array | None = None) -> Gaussians:
        return self.gaussians if observed is None else self.gaussians.marginal(observed)

    @property
    def most_rows_credited(self) -> int:
        return 1

    def for_subjects(self, n_rows: int) -> PluginPosterior:
        return self

    def populations(self, n_draws: int) -> list[Populations]:
        return [Populations(self.means[None], self.gaussians.roots.mT[None], np.array([np.inf]))]

    def left_out(self, rows: Dataset, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """Removing a row takes a rank-one term from one scatter (Sherman and Morrison)."""
        model, codes, at = self.predictive(observed), rows.codes, np.arange(len(rows))
        distances = model.distances(rows.values)
        own, removed = distances[codes, at], removed_weights(rows)
        remaining = self.counts[codes] - removed
        retreat = self.counts[codes] / np.maximum(remaining, 1e-9)  # The mean moves away from the row.
        divisor = self.divisors[codes % len(self.divisors)]
        shrinkage = np.maximum(divisor - removed, 1e-9) / divisor
        kept = 1 - removed * retreat * own / divisor  # The share of the determinant that remains.
        unreliable = (kept < UNSTABLE_BELOW) | (remaining < 1e-6)
        kept[unreliable] = 1

        log_dets = np.zeros_like(distances)
        if model.is_shared:
            cross = (distances + own - model.distances(self.means)[:, codes]) / 2
            distances = shrinkage * (distances + cross**2 * (removed * retreat / divisor / kept))
        else:
            log_dets += model.log_dets[:, None]
            log_dets[codes, at] += np.log(kept) - model.means.shape[1] * np.log(shrinkage)
        distances[codes, at] = shrinkage * retreat**2 * own / kept
        return log_prevalence[:, None] - (distances + log_dets) / 2, unreliable
