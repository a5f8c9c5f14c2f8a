"""What an estimator keeps of its training data, and what it made of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from bayesdecide.arrays import Array
from bayesdecide.estimators.features import Schema
from bayesdecide.estimators.targets import Labelled
from bayesdecide.inference import Fit
from bayesdecide.moments import Moments
from bayesdecide.preparation.columns import Columns
from bayesdecide.preparation.rows import Rows, Summary
from bayesdecide.preparation.transform import PowerTransform, transformed_rows


@dataclass(frozen=True)
class Training:
    """Everything seen so far, over all columns. More rows can be merged in.

    Attributes
    ----------
    summary : Summary or None
        None where the rows are not known: for given draws, or rows with holes in a loaded model.
    transform, transformed : optional
        The power transform in use, and the moments of the complete rows after it.
    sample : Rows or None
        Complete rows from which `partial_fit` learns the settings again.
    """

    schema: Schema
    classes: Array
    summary: Summary | None
    n_unlabelled: int = 0
    n_empty: int = 0
    transform: PowerTransform | None = None
    transformed: Moments | None = None
    sample: Rows | None = None

    @classmethod
    def of(cls, schema: Schema, labelled: Labelled, has_holes: bool) -> Training:
        summary = Summary.of(labelled.rows, has_holes)
        return cls(schema, labelled.classes, summary, labelled.n_unlabelled, labelled.n_empty)

    def with_transform(self, transform: PowerTransform | None, rows: Rows) -> Training:
        """`rows` are those behind `summary`."""
        if transform is None:
            return self
        return replace(self, transform=transform, transformed=transformed_rows(rows.complete(), transform).moments())

    def merged(self, chunk: Training, rows: Rows) -> Training:
        """With one more chunk, whose rows are `rows`."""
        if self.summary is None or chunk.summary is None:
            raise ValueError(
                "This model cannot take more rows: its file does not hold the training rows with missing "
                "cells, which would be needed. Fit again on all the data."
            )
        added = chunk.with_transform(self.transform, rows).transformed
        return replace(
            self,
            summary=self.summary.merged(chunk.summary),
            n_unlabelled=self.n_unlabelled + chunk.n_unlabelled,
            n_empty=self.n_empty + chunk.n_empty,
            transformed=None if self.transformed is None or added is None else self.transformed.merged(added),
        )


@dataclass(frozen=True)
class Fitted:
    """A usable model. `moments` are those of the columns in use, in their own units, with holes filled in."""

    training: Training
    columns: Columns
    moments: Moments
    fit: Fit
    notes: list[str]
    cache: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def features(self) -> list[Any]:
        return feature_names(self.training, self.columns)


def feature_names(training: Training, columns: Columns) -> list[Any]:
    """The names of the columns in use."""
    return [training.schema.names[j] for j in columns.kept.tolist()]
