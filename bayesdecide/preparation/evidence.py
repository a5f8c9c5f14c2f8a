"""All that a model keeps of its training rows. More rows can be merged in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.labels import Labels
from bayesdecide.data.moments import Moments
from bayesdecide.data.schema import Schema
from bayesdecide.messages import TooLittleDataError, listed
from bayesdecide.preparation.screening import Screening
from bayesdecide.preparation.summary import Summary, capped_sample
from bayesdecide.preparation.transform import PowerTransform, transformed_rows


class View(NamedTuple):
    """A version of the training rows: before or after the transform, with one completion of their holes."""

    transformed: bool
    imputation: int = 0


@dataclass(frozen=True)
class Evidence:
    """Moments over all the columns, since one that is left out now may vary in later rows.

    Attributes
    ----------
    views : {View: Moments}
        Those that differ from `summary.complete`. They too leave out the rows in `summary.holed`.
    sample : Dataset or None
        For a model built from chunks alone: complete rows from which it learns its priors again.
    screening : Screening or None
        Set where the choice of columns is final, because the moments of the others are not known.
    """

    schema: Schema
    classes: Array
    summary: Summary
    n_unlabelled: int = 0
    n_empty: int = 0
    transform: PowerTransform | None = None
    views: Mapping[View, Moments] = field(default_factory=dict)
    sample: Dataset | None = None
    screening: Screening | None = None

    @classmethod
    def of(cls, schema: Schema, labels: Labels, rows: Dataset, has_holes: bool) -> Evidence:
        return cls(schema, labels.typed_classes, Summary.of(rows, has_holes), labels.n_unlabelled, labels.n_empty)

    def moments_of(self, view: View) -> Moments:
        return self.views.get(view) or self.views.get(View(view.transformed)) or self.summary.complete

    def merged(self, chunk: Evidence, rows: Dataset) -> Evidence:
        """With one more chunk, whose rows are `rows`."""
        added = {False: chunk.summary.complete}
        if self.transform is not None:
            added[True] = transformed_rows(rows.complete(), self.transform).moments()
        merged = replace(
            self,
            summary=self.summary.merged(chunk.summary),
            n_unlabelled=self.n_unlabelled + chunk.n_unlabelled,
            n_empty=self.n_empty + chunk.n_empty,
            views={view: moments.merged(added[view.transformed]) for view, moments in self.views.items()},
        )
        return merged if self.sample is None else merged.sampling(rows)

    def sampling(self, rows: Dataset) -> Evidence:
        """With some of these rows in `sample`."""
        added = capped_sample(rows.complete())
        return replace(self, sample=added if self.sample is None else capped_sample(self.sample.joined(added)))

    def check_learnable(self) -> None:
        """Refuse training data that hold nothing to learn from."""
        classes, counts = self.classes, self.summary.counts
        if not counts.any():
            raise TooLittleDataError("No rows have both a label and a measurement, so there is nothing to learn from.")
        if len(classes) < 2:
            raise TooLittleDataError(
                f"The rows are of one class only ({listed(classes.tolist())}); telling classes apart takes two."
            )
        if not counts.all():
            raise TooLittleDataError(f"There are no rows yet of class {listed(classes[counts == 0].tolist())}.")
        if counts.max() <= 1:
            raise TooLittleDataError(
                "Every class has only one row (or a total weight of at most 1), so nothing shows how rows vary "
                "within a class. Add rows, and check that the labels are classes and not case numbers."
            )
