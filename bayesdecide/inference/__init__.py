"""From prepared moments to the distribution of a new row: plug-in, conjugate, LKJ, or a user's own draws."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

from bayesdecide.arrays import Array
from bayesdecide.data.cells import Cells
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.populations import Populations
from bayesdecide.predictive import Predictive
from bayesdecide.preparation.intake import Habits
from bayesdecide.preparation.pipeline import Preparation
from bayesdecide.preparation.units import Units


class Posterior(Protocol):
    """The result of inference. It knows only the columns in use."""

    def predictive(self, observed: Array | None = None) -> Predictive:
        """The distribution of a new row, or of its observed cells."""

    def left_out(self, rows: Dataset, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """Scores (class, row) of training rows each left out in turn, and a mask of those that need a refit."""

    def for_subjects(self, n_rows: int) -> Posterior:
        """For cases that are each the mean of this many rows. Without replicates to go by, they count as one."""

    def populations(self, n_draws: int) -> list[Populations]:
        """About `n_draws` equally weighted draws of the parameters in all."""


@dataclass(frozen=True)
class Holdout:
    """Training rows, and the others. `rest` has only the classes marked `present`, whose labels are `classes`."""

    rows: Cells
    rest: Units
    present: Array
    classes: list[Any]
    features: list[Any]
    log_prevalence: Array
    is_subject: bool


class Engine[Result: Posterior](Protocol):
    """A way to fit. Each is a frozen dataclass of the estimator's options of the same names."""

    @property
    def habits(self) -> Habits:
        """How it takes its rows."""

    def fit(self, preparation: Preparation, earlier: Result | None) -> Result:
        """Take the steps of preparation, and infer. `earlier` is the posterior before the latest chunk."""

    def refit_scores(self, posterior: Result, holdout: Holdout) -> Array:
        """The scores (class, row) of the rows that are held out, under a fit to the rest with all else kept."""

    def describe(self, posterior: Result, features: list[Any]) -> list[str]:
        """The model's name in words, then any lines on its priors and checks."""
