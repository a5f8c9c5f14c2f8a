"""What the Bayesian fits share: weighted settings, each with a version of the data and its draws."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.left_out import Departures, downdated_student
from bayesdecide.inference.means import Means, SparseMeans, means_under
from bayesdecide.inference.populations import Populations, draw_populations, parameter_dataset
from bayesdecide.inference.priors import Prior, Setting, shares_of
from bayesdecide.predictive.averaging import Averaging
from bayesdecide.predictive.draws import Draws
from bayesdecide.predictive.mixture import Mixture, Part
from bayesdecide.predictive.precisions import Points, Precisions
from bayesdecide.predictive.student import combined_dof
from bayesdecide.preparation.evidence import View
from bayesdecide.preparation.space import Space
from bayesdecide.preparation.transform import PowerTransform
from bayesdecide.preparation.units import usual_rows

if TYPE_CHECKING:
    import xarray as xr

type Spaces = Mapping[View, Space]

# The shape of `posterior_` where the draws are independent.
EXACT_CHAINS, EXACT_DRAWS = 4, 240


@dataclass(frozen=True, eq=False)
class AveragedPosterior(ABC):
    """`spaces` is keyed by `Setting.view`, and `prior` is laid out for the columns in use."""

    spaces: Spaces
    settings: Sequence[Setting]
    prior: Prior
    covariance: str
    seed: int
    averaging: Averaging

    @abstractmethod
    def _covariances(self, index: int, space: Space) -> tuple[Precisions, Array]:
        """The inverse scale matrices of one setting, and each class's degrees of freedom."""

    @abstractmethod
    def left_out(self, rows: Dataset, observed: Array | None, log_prevalence: Array) -> tuple[Array, Array]:
        """See `Posterior.left_out`."""

    @abstractmethod
    def log_prior_of_covariances(self, index: int, drawn: Populations) -> Array:
        """For each of one setting's `chained_populations`, up to a constant."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "mixture"}

    @property
    def transform(self) -> PowerTransform | None:
        """The one that the transformed views share, if there are any."""
        return next((space.transform for space in self.spaces.values() if space.transform), None)

    @cached_property
    def mixture(self) -> Mixture:
        parts, spaces = [], self._spanning_spaces()
        for index, setting in enumerate(self.settings):
            space = spaces[setting.view]
            means = means_under(setting, self.prior, space)
            precisions, dof = self._covariances(index, space)
            tail_dof = np.array([setting.tail_dof])
            draws = Draws(
                means.locations[:, None],
                precisions,
                space.unit_noise * means.variance,
                dof,
                tail_dof,
                space.n_features,
                space.unit_noise * means.centre_variance,
            )
            parts.append(Part(setting.weight, space, draws))
        return Mixture(parts, self.seed, self.averaging)

    def predictive(self, observed: Array | None = None) -> Mixture:
        return self.mixture if observed is None else self.mixture.marginal(observed)

    def populations(self, n_draws: int) -> list[Populations]:
        return self._populations(shares_of(self.settings, n_draws).tolist())

    def _populations(self, sizes: Sequence[int]) -> list[Populations]:
        rng, found = np.random.default_rng([self.seed, 1]), []
        for setting, part, size in zip(self.settings, self.mixture.parts, sizes, strict=True):
            means = means_under(setting, self.prior, part.space)
            found.append(draw_populations(part, size, rng, means if isinstance(means, SparseMeans) else None))
        return found

    def _spanning_spaces(self) -> Spaces:
        """Sparse means lie outside the span of a wide table's rows, so its coordinates must take them in."""
        spaces = dict(self.spaces)
        for setting in self.settings:
            if setting.useful_share < 1 and (space := spaces[setting.view]).is_wide:
                locations = SparseMeans(space, setting.mean_weight, setting.useful_share).standard_locations
                spaces[setting.view] = replace(space, directions=(*space.directions, locations))
        return spaces

    def chained_populations(self) -> tuple[list[Populations], int]:
        """The draws of `trace`, each setting's chains one after another; and the number of chains."""
        return self._populations((EXACT_CHAINS * shares_of(self.settings, EXACT_DRAWS)).tolist()), EXACT_CHAINS

    def sampler_statistics(self) -> dict[str, Array]:
        """As (chain, draw). A closed form has none."""
        return {}

    def trace(self, classes: Array, features: list[Any]) -> xr.DataTree:
        """Draws of the parameters, for ArviZ."""
        import xarray as xr

        posterior = parameter_dataset(*self.chained_populations(), self.covariance != "shared", classes, features)
        groups, statistics = {"posterior": posterior}, self.sampler_statistics()
        if statistics:
            variables = {name: (["chain", "draw"], values) for name, values in statistics.items()}
            groups["sample_stats"] = xr.Dataset(variables, {name: posterior[name] for name in ("chain", "draw")})
        return xr.DataTree.from_dict(groups)

    def settings_table(self) -> pd.DataFrame:
        return pd.DataFrame(map(asdict, self.settings))

    @property
    def most_rows_credited(self) -> int:
        return max((usual_rows(*space.replicates) for space in self.spaces.values() if space.replicates), default=1)

    def for_subjects(self, n_rows: int) -> Self:
        if n_rows == 1 or not any(space.replicates for space in self.spaces.values()):
            return self
        return replace(self, spaces={view: space.for_subjects(n_rows) for view, space in self.spaces.items()})


def left_out_students(
    draws: Draws, departures: Departures, means: Means, own: float, borrowed: float, tail_dof: float
) -> tuple[Array, Array, Array]:
    """Deviances and log peaks (class, draw, row) of rows left out, and the least share of a determinant kept.

    A row weighs `own` in its class's closed-form scatter and `borrowed` in the others'.
    """
    p = draws.n_features
    deviances, log_peaks, kept = [], [], np.ones(len(departures.rows))
    for k, dof in enumerate(combined_dof(draws.dof)):
        matrices = draws.precisions.of_class(k)
        share = np.where(departures.rows.codes == k, own, borrowed)
        residuals = departures.residuals * np.sqrt(share)[:, None]
        offsets, variance = means.left_out(departures, k)
        vectors = (offsets, residuals, offsets + residuals) if own else (offsets,)
        offset, *others = (matrices.quadratic(Points(vector), draws.n_draws)[0] / dof for vector in vectors)
        residual, both = others or (np.zeros(1), offset)
        log_det = p * np.log(dof) - matrices.log_dets.T
        forms = offset, (both - offset - residual) / 2, residual
        parts = downdated_student(forms, log_det, dof, share * departures.dof_losses, variance, np.array(tail_dof), p)
        deviances.append(parts[0])
        log_peaks.append(parts[1])
        kept = np.minimum(kept, 1 - residual.max(axis=0))
    return np.array(deviances), np.array(log_peaks), kept
