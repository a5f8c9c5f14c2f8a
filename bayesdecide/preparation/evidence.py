"""All that a model keeps of its training rows. More rows can be merged in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments
from bayesdecide.data.schema import Schema
from bayesdecide.messages import TooLittleDataError, listed
from bayesdecide.preparation.covariates import Adjustment
from bayesdecide.preparation.screening import Screening
from bayesdecide.preparation.summary import Summary, capped_sample
from bayesdecide.preparation.transform import PowerTransform

# More cases than any table holds. Far past it, a sampler could not resolve so narrow a posterior.
MOST_ROWS = 1e10


class View(NamedTuple):
    """A version of the training rows: before or after the transform, with one completion of their holes.

    `cautious` chooses how they are standardised, and leaves their moments as they are.
    """

    transformed: bool
    imputation: int = 0
    cautious: bool = False


@dataclass(frozen=True)
class Evidence:
    """Moments over all the columns, since one that is left out now may vary in later rows.

    Attributes
    ----------
    counts : (class,)
        The cases behind the default prevalence. `summary` counts what they are worth, which may be less.
    notes : list of str
        What the rows showed before they became moments.
    views : {View: Moments}
        Those that differ from `summary.complete`. They too leave out the rows in `summary.holed`.
    within : {is transformed: Moments}
        The scatter of replicates about their subjects' means, if there are any.
    sample : Dataset or None
        For a model built from chunks alone: complete rows from which it learns its priors again.
    screening : Screening or None
        Set where the choice of columns is final, because the moments of the others are not known.
    """

    schema: Schema
    classes: Array
    summary: Summary
    counts: Array
    n_unlabelled: int = 0
    n_empty: int = 0
    notes: Sequence[str] = ()
    adjustment: Adjustment | None = None
    transform: PowerTransform | None = None
    views: Mapping[View, Moments] = field(default_factory=dict)
    within: Mapping[bool, Moments] = field(default_factory=dict)
    counts_subjects: bool = False
    sample: Dataset | None = None
    screening: Screening | None = None

    @classmethod
    def of_moments(cls, schema: Schema, classes: Array, moments: Moments) -> Evidence:
        return cls(schema, classes, Summary.without_rows(moments), moments.counts)

    def moments_of(self, view: View) -> Moments:
        alike = (moments for known, moments in self.views.items() if known.transformed == view.transformed)
        return self.views.get(view) or next(alike, self.summary.complete)

    def merged(self, chunk: Evidence) -> Evidence:
        """With one more chunk, which has the same transform."""
        within = {key: moments.merged(chunk.within[key]) for key, moments in self.within.items() if key in chunk.within}
        return replace(
            self,
            schema=chunk.schema,
            summary=self.summary.merged(chunk.summary),
            counts=self.counts + chunk.counts,
            n_unlabelled=self.n_unlabelled + chunk.n_unlabelled,
            n_empty=self.n_empty + chunk.n_empty,
            notes=list(dict.fromkeys([*self.notes, *chunk.notes])),
            views={view: known.merged(chunk.moments_of(View(view.transformed))) for view, known in self.views.items()},
            within={**self.within, **chunk.within, **within},
        )

    def sampling(self, rows: Dataset) -> Evidence:
        """With some of these rows in `sample`."""
        added = capped_sample(rows.complete())
        return replace(self, sample=added if self.sample is None else capped_sample(self.sample.joined(added)))

    def check_learnable(self) -> None:
        """Refuse training data that hold nothing to learn from."""
        classes, counts = self.classes, self.counts
        if not counts.any():
            raise TooLittleDataError("No rows have both a label and a measurement, so there is nothing to learn from.")
        if not counts.all():
            raise TooLittleDataError(f"There are no rows yet of class {listed(classes[counts == 0].tolist())}.")
        n_rows = self.summary.n_distinct + len(self.summary.holed)
        if counts.max() <= 1 + 1e-9 and (n_rows > len(counts) or counts.min() < 1):
            raise TooLittleDataError(
                f"The weights add up to {counts.sum():.3g}, but a weight is a number of rows, so each class counts "
                "as one row or less. Scale them to add up to the number of rows."
            )
        if counts.max() <= 1:
            raise TooLittleDataError(
                "Every class has only one row, so nothing shows how rows vary within a class. Add rows, and check "
                "that the labels are classes and not case numbers."
            )
        if counts.sum() > MOST_ROWS:
            raise ValueError(
                f"The weights add up to {counts.sum():.3g}, and the limit is {MOST_ROWS:.0e}. A weight is a number "
                "of rows: scale them to add up to the number of cases that were measured."
            )
