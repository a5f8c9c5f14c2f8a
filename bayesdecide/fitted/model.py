"""A fitted model: what was seen, how it was fitted, and the result."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.cells import Cells
from bayesdecide.data.moments import Moments
from bayesdecide.inference import Engine, Posterior
from bayesdecide.inference.custom import CustomPosterior
from bayesdecide.inference.populations import Populations
from bayesdecide.preparation.evidence import Evidence
from bayesdecide.preparation.intake import Intake
from bayesdecide.preparation.pipeline import Preparation
from bayesdecide.preparation.screening import Screening
from bayesdecide.preparation.space import WIDE_FEATURES


@dataclass(frozen=True, eq=False)
class Model[Result: Posterior]:
    """It knows nothing of costs and prevalences, which may change without a refit.

    Attributes
    ----------
    moments : Moments
        Those of the columns in use, in their own units, with holes filled in.
    has_sample : bool
        False where only draws were given. The moments are then those of a sample that would match them.
    """

    evidence: Evidence
    engine: Engine[Result]
    screening: Screening
    moments: Moments
    posterior: Result
    notes: list[str]
    has_sample: bool = True
    cache: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(
        cls, engine: Engine[Result], evidence: Evidence, intake: Intake | None = None, earlier: Result | None = None
    ) -> Model[Result]:
        """`intake` holds all the training rows, where they are at hand."""
        steps = Preparation(evidence, intake)
        posterior = engine.fit(steps, earlier)
        return cls(steps.evidence, engine, steps.screening, steps.moments, posterior, steps.notes)

    def updated(self, chunk: Intake) -> Model[Result]:
        """With more rows, under the same priors."""
        evidence = self.evidence.merged(chunk.evidence_under(self.evidence.transform))
        if not isinstance(self.posterior, CustomPosterior):
            evidence = evidence if evidence.sample is None else evidence.sampling(chunk.units.means)
            return Model.fit(self.engine, evidence, earlier=self.posterior)
        steps = Preparation(evidence, None)
        steps.impute()
        posterior: Any = self.posterior.given(chunk.units.means)
        return replace(self, evidence=evidence, moments=steps.moments, posterior=posterior, cache={})

    @cached_property
    def features(self) -> list[Any]:
        """The names of the columns in use."""
        return [self.evidence.schema.features[j] for j in self.screening.kept.tolist()]

    def adjusted(self, cells: Cells) -> Cells:
        """All the features, adjusted for any covariates, from what the schema encoded."""
        return cells if self.evidence.adjustment is None else self.evidence.adjustment.apply(cells)

    def in_use(self, cells: Cells) -> Cells:
        return self.screening.apply(self.adjusted(cells))

    def as_encoded(self, values: Array) -> Array:
        """Simulated rows of the features in use, as all the schema's features, each flag and category at a level."""
        schema = self.evidence.schema
        wide = np.full((len(values), len(schema.features)), np.nan)
        wide[:, self.screening.kept] = values
        return schema.snapped(wide)

    def as_real_rows(self, values: Array) -> Array:
        """Simulated rows of the features in use, with each flag and category moved to a level."""
        schema = self.evidence.schema
        return self.as_encoded(values)[:, self.screening.kept] if schema.categories or schema.flags else values

    @property
    def kinds(self) -> Array:
        """The `ColumnKind` of each feature in use."""
        return self.evidence.schema.kinds[self.screening.kept]

    @cached_property
    def free_features(self) -> Array:
        """The positions of the features in use, less one level of each category whose features add up to 1."""
        schema, is_free = self.evidence.schema, np.ones(len(self.features), dtype=bool)
        for j, category in schema.categories.items():
            if len(category.suffixes) == len(category.levels):
                is_free[np.flatnonzero(schema.owners[self.screening.kept] == j)[:1]] = False
        return np.flatnonzero(is_free)

    @property
    def sample_moments(self) -> Moments:
        """The moments of `free_features`, for a test that needs them to be a sample's."""
        if not self.has_sample:
            raise ValueError("This model holds draws but no moments of training rows. Fit a model to the rows.")
        return self.moments.select(self.free_features)

    @property
    def is_point_estimate(self) -> bool:
        return not hasattr(self.posterior, "trace")

    def populations(self, n_draws: int) -> list[Populations]:
        self.check_narrow()
        return self.posterior.populations(n_draws)

    def trace(self) -> Any:
        """Draws of the parameters as an ArviZ DataTree, built on first use."""
        if "trace" not in self.cache:
            if getattr(self.posterior, "sampled", None) is None:
                self.check_narrow()
            self.cache["trace"] = self.posterior.trace(self.evidence.classes, self.features)  # type: ignore[attr-defined]
        return self.cache["trace"]

    def check_narrow(self) -> None:
        if not self.is_point_estimate and len(self.features) > WIDE_FEATURES:
            raise ValueError(
                f"Simulating from the posterior takes at most {WIDE_FEATURES} features, and this model has "
                f"{len(self.features)}. Estimate error rates by cross-validation instead."
            )
