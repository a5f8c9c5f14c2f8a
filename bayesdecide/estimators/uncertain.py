"""What estimators with a posterior add to the interface."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesdecide.estimators.base import Discriminant
from bayesdecide.fitted.simulation import action_rate_draws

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
        return self.model_.trace()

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
