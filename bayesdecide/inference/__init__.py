"""From prepared moments to the distribution of a new row: plug-in, conjugate, LKJ, or a user's own draws."""

from __future__ import annotations

from typing import Any, Protocol

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.populations import Populations
from bayesdecide.predictive import Predictive
from bayesdecide.preparation.intake import Habits
from bayesdecide.preparation.pipeline import Preparation


class Posterior(Protocol):
    """The result of inference. It knows only the columns in use."""

    def predictive(self, observed: Array | None = None) -> Predictive:
        """The distribution of a new row, or of its observed cells."""

    def left_out(self, rows: Dataset, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """Scores (class, row) of training rows each left out in turn, and a mask of those that need a refit."""

    @property
    def most_rows_credited(self) -> int:
        """More rows of one subject tell no more than this many."""

    def for_subjects(self, n_rows: int) -> Posterior:
        """For cases that are each the mean of this many rows. Without replicates to go by, they count as one."""

    def populations(self, n_draws: int) -> list[Populations]:
        """About `n_draws` equally weighted draws of the parameters in all."""


class Engine[Result: Posterior](Protocol):
    """A way to fit. Each is a frozen dataclass of the estimator's options of the same names."""

    @property
    def habits(self) -> Habits:
        """How it takes its rows."""

    def fit(self, preparation: Preparation, earlier: Result | None) -> Result:
        """Take the steps of preparation, and infer. `earlier` is the posterior before the latest chunk."""

    def learns(self, posterior: Result, has_holes: bool) -> bool:
        """Whether the rows also chose priors, a transform or the filling of holes, which a downdate would keep."""

    def for_refits(self, few: bool) -> Engine | None:
        """The engine that fits again without some rows, a few times or many. None if there is none."""

    def describe(self, posterior: Result, features: list[Any]) -> list[str]:
        """The model's name in words, then any lines on its priors and checks."""
