"""The steps from evidence to the moments that an engine fits: screen, complete, transform and scale."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.categories import ColumnKind
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.labels import left_out_notes, stray_label_notes
from bayesdecide.messages import listed
from bayesdecide.preparation.completion import blind_completion, completed, completions_of, pooled
from bayesdecide.preparation.evidence import Evidence, View
from bayesdecide.preparation.intake import Intake
from bayesdecide.preparation.logarithms import limit_logarithms
from bayesdecide.preparation.screening import Screening, giveaway_columns
from bayesdecide.preparation.space import FLAG_SPREAD, LEVEL_SPREAD, Indicators, Space
from bayesdecide.preparation.summary import capped_sample
from bayesdecide.preparation.transform import PowerTransform
from bayesdecide.preparation.units import with_noise

# In fewer rows than this, flags and grades often repeat each other by chance.
ROWS_TO_TRUST_A_RELATION = 50


class Preparation:
    """An engine calls the steps that it needs, in the order in which they stand here.

    Attributes
    ----------
    intake : Intake or None
        All the training rows, where they are at hand.
    summary, moments
        Of the features in use, in their own units: before and after their holes are filled.
    notes : list of str
        What was left out or deserves a look.
    """

    def __init__(self, evidence: Evidence, intake: Intake | None) -> None:
        evidence.check_learnable()
        self.evidence, self.intake = evidence, intake
        self.summary, self.moments = evidence.summary, evidence.summary.complete
        self.screening = Screening.keeping_all(self.moments.n_features)
        self.completions = [self.summary.holed]
        self.notes = [*left_out_notes(evidence.n_unlabelled, evidence.n_empty), *evidence.schema.notes, *evidence.notes]
        self.notes += stray_label_notes(evidence.classes.tolist(), evidence.counts)
        self._logarithms = np.empty(0, dtype=int), PowerTransform.identity(0)

    @property
    def features(self) -> list[Any]:
        """The names of the features in use."""
        return [self.evidence.schema.features[j] for j in self.screening.kept.tolist()]

    @property
    def kinds(self) -> Array:
        """The `ColumnKind` of each feature in use."""
        return self.evidence.schema.kinds[self.screening.kept]

    @cached_property
    def indicators(self) -> Indicators | None:
        """The flags and levels among the features in use, if there are any."""
        schema, kept = self.evidence.schema, self.screening.kept
        steps = np.where(np.isin(schema.kinds, [ColumnKind.BINARY, ColumnKind.NOMINAL]), 1.0, 0.0)
        for j, values in schema.flags.items():
            steps[j] = np.ptp(values)
        spreads = np.where(self.kinds == ColumnKind.NOMINAL, LEVEL_SPREAD, FLAG_SPREAD)
        return Indicators(steps[kept], spreads) if steps[kept].any() else None

    @property
    def transform(self) -> PowerTransform | None:
        return None if self.evidence.transform is None else self.evidence.transform.select(self.screening.kept)

    def screen(self, has_prior: bool = False) -> None:
        """Leave out the features that add nothing. Under a prior, levels stay although they add up to 1."""
        kinds, may_repeat = self.evidence.schema.kinds, None
        if has_prior:
            is_small = self.summary.counts.sum() < ROWS_TO_TRUST_A_RELATION
            may_repeat = kinds != ColumnKind.MEASUREMENT if is_small else kinds == ColumnKind.NOMINAL
        self.screening = self.evidence.screening or Screening.of(self.summary, may_repeat)
        self.summary = self.screening.reduce(self.summary)
        self.moments = self.summary.complete
        self.notes += self.screening.notes(self.evidence.schema.features)

    def note_giveaways(self, culprit: int | None = None) -> None:
        """Name the columns that give the class away. `culprit` is one that does so together with others."""
        if found := giveaway_columns(self.summary) or ([] if culprit is None else [culprit]):
            self.notes.append(
                f"Column {listed(self.features[j] for j in found)} gives the class away, alone or with others: it "
                "varies between classes but never within one. It is used; leave it out if new cases will not have it."
            )

    def learn_tails_past_limits(self) -> None:
        """Choose the scale on which a skewed feature goes on past its limits. That takes all the rows."""
        if self.intake is not None and self.summary.holed.sides is not None:
            self._logarithms = limit_logarithms(self.screening.apply(self.intake.units.means))
            self._use_transform(self.intake, PowerTransform.identity(self.moments.n_features))

    def impute(self) -> None:
        """Complete the holes several times. In `moments`, each holed row is split among its completions."""
        bent = self.evidence.moments_of(View(True)).select(self.screening.kept)
        self.completions = completions_of(self.summary, self.transform, bent)
        self.moments = pooled(self.moments, self.completions)

    @cached_property
    def sample(self) -> Dataset | None:
        """Completed rows from which to learn the transform and priors; None where those are already settled."""
        rows = self.evidence.sample if self.intake is None else self.intake.units.means.complete()
        if rows is None:
            return None
        rows = self.screening.apply(rows)
        if len(self.summary.holed):
            rows = rows.joined(blind_completion(self.summary.holed, self.completions[0], self.moments))
        return capped_sample(rows)

    def learn_transform(self) -> None:
        """Add a transformed view, where some measurement or grade is skewed. That takes all the rows."""
        if self.intake is not None and self.sample is not None:
            may_bend = np.isin(self.kinds, [ColumnKind.MEASUREMENT, ColumnKind.ORDINAL])
            self._use_transform(self.intake, PowerTransform.learn(self.sample, may_bend))

    def spaces(self, views: Iterable[View], scale: Array | None) -> dict[View, Space]:
        """Some views, standardised: by `scale` if that is given."""
        kept, spaces = self.screening.kept, {}
        for transformed, alike in groupby(sorted(views), lambda view: view.transformed):
            transform, within = self.transform if transformed else None, self.evidence.within.get(transformed)
            complete = {view: self.evidence.moments_of(view).select(kept) for view in alike}
            for view, between in completed(complete, self.completions, transform).items():
                replicates = None if within is None else (between, within.select(kept))
                source = with_noise(*replicates, 1) if replicates else between
                space = Space.of(source, transform, scale, self.indicators, view.cautious)
                spaces[view] = replace(space, replicates=replicates)
        return spaces

    def _use_transform(self, intake: Intake, transform: PowerTransform) -> None:
        transform = transform.with_columns(*self._logarithms)
        if not transform.is_identity:
            everywhere = PowerTransform.identity(len(self.evidence.schema.features))
            self.evidence = intake.evidence_under(everywhere.with_columns(self.screening.kept, transform))
