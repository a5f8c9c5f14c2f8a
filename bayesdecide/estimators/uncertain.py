"""What estimators with a posterior add to the interface."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesdecide.analysis.arviz_groups import inference_data
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.labels import Labels
from bayesdecide.estimators.base import Discriminant
from bayesdecide.fitted.simulation import action_rate_draws
from bayesdecide.progress import progress_if_large, shows_progress

if TYPE_CHECKING:
    import xarray as xr


class UncertainDiscriminant(Discriminant):
    """A discriminant that knows how uncertain its parameters are."""

    @property
    def posterior_(self) -> "xr.DataTree":
        """An ArviZ DataTree of ``mu``, ``sd`` and ``corr``, over all settings, in the features' own units.

        They are each class's mean, standard deviations and correlations. ``setting`` is the row of `settings_`
        from which each draw comes.
        """
        with progress_if_large("Drawing parameters", self, len(self.features_) ** 3):
            return self.model_.trace()

    @shows_progress("Building the inference data")
    def inference_data(self, X: Any, y: Any, groups: Any = None) -> "xr.DataTree":
        """`posterior_` with the groups that ArviZ's checks need, for the rows that the model was fitted to.

        ``x`` holds the features in use, in ``observed_data``, ``posterior_predictive`` and ``prior_predictive``.
        ``log_likelihood`` has each row's density given its class, in the features' own units. There are also
        ``prior``, ``log_prior`` and, where a sampler ran, ``sample_stats``. The model keeps none of this.
        `groups` matter only to your own model, if it takes subjects.
        """
        labels, cells = Labels.of_table(X, y, classes=self.classes_), self._read(X)
        rows = Dataset.of(cells, labels.codes, len(self.classes_)).take(labels.rows)
        return inference_data(self.model_, rows, labels.index[labels.rows], self._own_groups(X, y, groups))

    def _own_groups(self, X: Any, y: Any, groups: Any) -> dict[str, Any]:
        """The groups that only a user's own PyMC model can supply."""
        return {}

    @shows_progress("Finding the error rates")
    def error_rate_draws(
        self, costs: Any = None, prevalence: Any = None, draws: int = 240, rows: int = 1024
    ) -> pd.DataFrame:
        """The posterior of this rule's true error rates and risk.

        Each of about `draws` populations from the posterior supplies `rows` quasi-random rows per class,
        on which the fitted rule is scored.

        Returns
        -------
        DataFrame
            A row per draw, a column per (truth, action), and ``"risk"``: the expected cost per case.
        """
        return action_rate_draws(self.model_, self._costs(costs), self._prevalence(prevalence), draws, rows)
