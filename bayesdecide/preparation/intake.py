"""The steps that need the rows themselves: wild cells, replicates and covariates. They end in `Evidence`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.cells import Cells
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.labels import Labels, plain_labels
from bayesdecide.data.schema import Schema
from bayesdecide.messages import quoted
from bayesdecide.preparation.copies import copies_note, find_copies
from bayesdecide.preparation.covariates import Adjustment, allowing_for_slopes
from bayesdecide.preparation.evidence import Evidence, View
from bayesdecide.preparation.summary import Summary
from bayesdecide.preparation.transform import PowerTransform, transformed_rows
from bayesdecide.preparation.units import Units
from bayesdecide.preparation.wild import may_hold_wild_cells, wild_cells

MOST_CELLS_NAMED = 10


class Habits(NamedTuple):
    """How an engine takes its rows. The defaults are the classical ones.

    A robust engine drops wild cells, allows for estimated slopes, and gives every nominal level a feature.
    """

    is_robust: bool = False
    averages_subjects: bool = False
    finds_copies: bool = False


@dataclass(frozen=True)
class Intake:
    """One table's rows, as a model learns from them.

    Attributes
    ----------
    wild_rows : positions among the rows in use
    subjects : (row in use,), or None
        Those given, or else the copies found; -1 for a row that has none.
    unadjusted : the rows in use, with their covariates after the features
    """

    evidence: Evidence
    units: Units
    wild_rows: list[int]
    subjects: Array | None
    unadjusted: Dataset

    @classmethod
    def of(cls, schema: Schema, labels: Labels, cells: Cells, habits: Habits, adjustment: Adjustment | None) -> Intake:
        """The slopes on the covariates are learned here, unless an `adjustment` is given."""
        rows = Dataset.of(cells, labels.codes, len(labels.typed_classes), labels.weights)
        if habits.is_robust:  # One memory layout gives one rounding, which a sampler would magnify.
            rows = replace(rows, values=np.ascontiguousarray(rows.values))
        rows = rows if labels.codes.min(initial=0) >= 0 else rows.take(labels.rows)
        schema = schema.having_seen(rows)
        n_features, summary, as_given = len(schema.features), Summary.of(rows), rows
        wild = []
        if may_hold_wild_cells(rows, summary.complete):
            is_measurement = np.zeros(rows.values.shape[1], dtype=bool)
            is_measurement[list(schema.measured)] = True
            wild = wild_cells(rows, is_measurement)
        notes = _wild_notes(wild, schema, labels, habits) if wild else []
        if wild and habits.is_robust:
            stated = rows.stated.copy()
            stated[tuple(np.transpose(wild))] = np.nan
            rows = rows.with_stated(stated, rows.sides)

        subjects = None if labels.groups is None else labels.groups[labels.rows]
        if subjects is None and habits.finds_copies and (subjects := find_copies(rows)) is not None:
            notes.append(copies_note(subjects, rows.frequencies) + " Each set counts as one case.")
        units = Units.of(rows, subjects) if subjects is not None and habits.averages_subjects else Units(rows)
        counts = summary.counts if labels.groups is None else units.means.counts
        if wild and habits.is_robust:  # A row may have been wild throughout.
            is_empty = np.isnan(units.means.stated[:, :n_features]).all(axis=1)
            units = replace(units, means=replace(units.means, weights=np.where(is_empty, 0, units.means.frequencies)))

        if schema.covariates:
            adjustment = adjustment or Adjustment.learn(rows, n_features, [schema.names[j] for j in schema.covariates])
            covariates, units = units.means.select(slice(n_features, None)), units.with_rows(adjustment.apply)
            units = allowing_for_slopes(units, covariates) if habits.is_robust else units

        within = units.within(None)
        evidence = Evidence(
            schema,
            labels.typed_classes,
            summary if units.means is as_given else Summary.of(units.means),
            counts,
            labels.n_unlabelled,
            labels.n_empty,
            notes,
            adjustment,
            within={} if within is None else {False: within},
            counts_subjects=labels.grouped and habits.averages_subjects,
        )
        return cls(evidence, units, [row for row, _ in wild] if habits.is_robust else [], subjects, rows)

    def evidence_under(self, transform: PowerTransform | None) -> Evidence:
        """The evidence with a transformed view."""
        if transform is None:
            return self.evidence
        views = {View(True): transformed_rows(self.units.means.complete(), transform).moments()}
        within = {} if (found := self.units.within(transform)) is None else {**self.evidence.within, True: found}
        return replace(self.evidence, transform=transform, views=views, within=within)


def _wild_notes(wild: list[tuple[int, int]], schema: Schema, labels: Labels, habits: Habits) -> list[str]:
    """Without the values, since notes are saved with the model."""
    shown = wild[:MOST_CELLS_NAMED]
    names = plain_labels(labels.index[labels.rows[[i for i, _ in shown]]])
    fate = "It counts as missing" if habits.is_robust else "It is used, and can ruin this fit"
    notes = [
        f"The value in row {quoted(name)}, column {quoted(schema.measured[j])} is wild for its class. {fate}; "
        "check it for a typo."
        for (_, j), name in zip(shown, names, strict=True)
    ]
    return notes if len(wild) == len(shown) else [*notes, f"In all, {len(wild)} values are wild."]
