"""The steps from evidence to the moments that an engine fits: screen, complete, transform and scale."""

from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.labels import left_out_notes
from bayesdecide.data.moments import Moments
from bayesdecide.messages import listed
from bayesdecide.preparation.evidence import Evidence, View
from bayesdecide.preparation.imputation import imputations
from bayesdecide.preparation.screening import Screening, giveaway_columns
from bayesdecide.preparation.space import Space
from bayesdecide.preparation.summary import capped_sample
from bayesdecide.preparation.transform import PowerTransform, transformed_rows


class Preparation:
    """An engine calls the steps that it needs, in the order in which they stand here.

    Attributes
    ----------
    rows : Dataset or None
        All the training rows, where they are at hand.
    summary, moments
        Of the columns in use, in their own units: before and after their holes are filled.
    notes : list of str
        What was left out or deserves a look.
    """

    def __init__(self, evidence: Evidence, rows: Dataset | None) -> None:
        evidence.check_learnable()
        self.evidence, self.rows = evidence, rows
        self.summary, self.moments = evidence.summary, evidence.summary.complete
        self.screening = Screening.keeping_all(self.moments.n_features)
        self.completions = [self.summary.holed]
        self.notes = left_out_notes(evidence.n_unlabelled, evidence.n_empty)

    @property
    def features(self) -> list[Any]:
        """The names of the columns in use."""
        return [self.evidence.schema.names[j] for j in self.screening.kept.tolist()]

    def screen(self) -> None:
        """Leave out the columns that add nothing."""
        self.screening = self.evidence.screening or Screening.of(self.summary)
        self.summary = self.screening.reduce(self.summary)
        self.moments = self.summary.complete
        self.notes += self.screening.notes(self.evidence.schema.names)

    def note_giveaways(self, culprit: int | None = None) -> None:
        """Name the columns that give the class away. `culprit` is one that does so together with others."""
        if found := giveaway_columns(self.summary) or ([] if culprit is None else [culprit]):
            self.notes.append(
                f"Column {listed(self.features[j] for j in found)} gives the class away, alone or with others: it "
                "varies between classes but never within one. It is used; leave it out if new cases will not have it."
            )

    def impute(self) -> None:
        """Complete the holes several times. In `moments`, each holed row is split among its completions."""
        self.completions = imputations(self.summary)
        rows = reduce(Dataset.joined, self.completions)
        self.moments = _with_rows(self.moments, replace(rows, weights=rows.frequencies / len(self.completions)))

    @cached_property
    def sample(self) -> Dataset | None:
        """Completed rows from which to learn the transform and priors; None where those are already settled."""
        rows = self.evidence.sample if self.rows is None else self.rows.complete()
        if rows is None:
            return None
        rows = rows.with_values(self.screening.apply(rows.values))
        return capped_sample(rows.joined(self.completions[0]) if len(self.completions[0]) else rows)

    def learn_transform(self) -> None:
        """Add a transformed view, where some feature is skewed. That takes all the rows."""
        if self.rows is None or self.sample is None or (transform := PowerTransform.learn(self.sample)).is_identity:
            return
        transform = transform.widened(self.screening.kept, self.rows.values.shape[1])
        views = {View(True): transformed_rows(self.rows.complete(), transform).moments()}
        self.evidence = replace(self.evidence, transform=transform, views=views)

    @property
    def transform(self) -> PowerTransform | None:
        return None if self.evidence.transform is None else self.evidence.transform.select(self.screening.kept)

    def space(self, view: View, scale: Array | None) -> Space:
        """One view, standardised: by `scale` if that is given."""
        transform = self.transform if view.transformed else None
        completion = transformed_rows(self.completions[view.imputation % len(self.completions)], transform)
        return Space.of(
            _with_rows(self.evidence.moments_of(view).select(self.screening.kept), completion), transform, scale
        )


def _with_rows(moments: Moments, rows: Dataset) -> Moments:
    return moments.merged(rows.moments()) if len(rows) else moments
