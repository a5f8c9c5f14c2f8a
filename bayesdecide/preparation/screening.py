"""Find the columns that add nothing: constant, empty, or an exact function of others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesdecide.arrays import Array, equal_groups
from bayesdecide.data.cells import Cells
from bayesdecide.data.moments import compact, safe_cholesky
from bayesdecide.messages import TooLittleDataError, listed, quoted
from bayesdecide.preparation.summary import Summary

# A relation that holds to this share of the columns' spread is exact but for rounding (float32's too).
REDUNDANT_BELOW = 5e-7
# A spread below this share of a column's size is the rounding of a constant.
CONSTANT_BELOW = 1e-15
# A new row breaks a relation if it is off by more than this share of the terms, which rounding is not.
BROKEN_ABOVE = 1e-3
MOST_NAMED = 5


@dataclass(frozen=True)
class Relation:
    """``row[columns] @ weights == total`` in every training row. The first column is the one left out."""

    columns: list[int]
    weights: list[float]
    total: float


@dataclass(frozen=True)
class Screening:
    """Which columns a model uses, by position."""

    kept: Array
    constant: list[int]
    relations: list[Relation]
    # The value of each constant column; NaN for an empty one.
    levels: list[float]

    @classmethod
    def of(cls, summary: Summary, may_repeat: Array | None = None) -> Screening:
        """Judge the columns on their total scatter, so that one that tells classes apart is never lost.

        Those marked in `may_repeat` are kept even where others determine them.
        """
        moments = summary.complete
        everything = np.arange(moments.n_features)
        if not len(summary.holed) and summary.n_distinct > moments.n_features:
            total = moments.total_factor()
            gram = total.T @ total
            floor = (CONSTANT_BELOW * moments.means[0]) ** 2 * moments.counts.sum()
            if (gram.diagonal() > floor).all() and safe_cholesky(gram) is not None:
                return cls(everything, [], [], [])
        mean, sd = summary.observed_spread()
        varies = sd > CONSTANT_BELOW * np.abs(mean)
        if not varies.any():
            raise TooLittleDataError("Every column is constant or empty, so there is nothing to learn from.")
        relations = _find_relations(summary, everything[varies if may_repeat is None else varies & ~may_repeat])
        kept = np.setdiff1d(everything[varies], [relation.columns[0] for relation in relations])
        levels = np.where(summary.observed_moments()[0].any(axis=0), mean, np.nan)[~varies]
        return cls(kept, everything[~varies].tolist(), relations, levels.tolist())

    @classmethod
    def keeping_all(cls, n_columns: int) -> Screening:
        return cls(np.arange(n_columns), [], [], [])

    def apply[Table: Cells](self, cells: Table) -> Table:
        """The kept columns, with any hole or limit filled that a column left out determines."""
        if not self.constant and not self.relations:
            return cells
        if self.relations and not cells.is_complete:
            values = cells.values.copy()
            for relation in sorted(self.relations, key=lambda relation: len(relation.columns)):
                related, weights = values[:, relation.columns], np.array(relation.weights)
                rows = np.flatnonzero(np.isnan(related).sum(axis=1) == 1)
                holes = np.isnan(related[rows]).argmax(axis=1)
                rest = relation.total - np.nan_to_num(related[rows]) @ weights
                values[rows, np.array(relation.columns)[holes]] = rest / weights[holes]
            is_open = np.isnan(values)
            cells = cells.with_stated(np.where(is_open, cells.stated, values), np.where(is_open, cells.all_sides(), 0))
        return cells.select(self.kept)

    def reduce(self, summary: Summary) -> Summary:
        """The summary of the kept columns. Some of its holed rows may have no holes left."""
        if not self.constant and not self.relations:
            return summary
        holed = self.apply(summary.holed)
        return Summary(summary.complete.select(self.kept), holed, summary.n_distinct)

    def surprises(self, values: Array, names: Sequence[Any], rows: Sequence[Any]) -> list[str]:
        """Name the new rows that break what held in every training row, since the model cannot see that."""
        constants = [Relation([j], [1.0], level) for j, level in zip(self.constant, self.levels, strict=True)]
        notes = []
        for relation in [*constants, *self.relations]:
            terms = values[:, relation.columns] * relation.weights
            broken = np.flatnonzero(
                np.abs(terms.sum(axis=1) - relation.total) > BROKEN_ABOVE * np.abs(terms).sum(axis=1)
            )
            if len(broken):
                first, *others = (names[j] for j in relation.columns)
                rule = f"followed from {listed(others)}" if others else f"was always {relation.total:g}"
                notes.append(
                    f"In training, column {quoted(first)} {rule}, so the model ignores it. That does not hold in "
                    f"row {listed(rows[i] for i in broken[:MOST_NAMED].tolist())}"
                    f"{' and others' if len(broken) > MOST_NAMED else ''}: check whether the model suits those cases."
                )
        return notes[:MOST_NAMED]

    def notes(self, names: Sequence[Any]) -> list[str]:
        """What was left out and why, in sentences."""
        notes = []
        if self.constant:
            notes.append(f"Left out column {listed(names[j] for j in self.constant)}: constant or empty.")
        reasons = [
            f"column {quoted(names[first])}, a linear function of {listed(names[j] for j in others)}"
            for first, *others in (relation.columns for relation in self.relations[:10])
        ]
        if reasons:
            more = f"; and {len(self.relations) - 10} more" if len(self.relations) > 10 else ""
            notes.append(f"Left out as redundant: {'; '.join(reasons)}{more}.")
        return notes


def giveaway_columns(summary: Summary) -> list[int]:
    """Columns that vary between classes but never within one."""
    counts, means, squares = summary.observed_moments()
    seen = counts > 0
    gaps = means.max(axis=0, where=seen, initial=-np.inf) - means.min(axis=0, where=seen, initial=np.inf)
    return np.flatnonzero(squares.sum(axis=0) <= 1e-22 * gaps**2).tolist()


def _find_relations(summary: Summary, columns: Array) -> list[Relation]:
    if len(columns) < 2:
        return []
    # A hole in an empty or constant column leaves a row complete for this purpose.
    rest = Summary.of(summary.holed.with_values(summary.holed.values[:, columns]))
    n_distinct, moments = summary.n_distinct + rest.n_distinct, summary.complete.select(columns)
    if n_distinct < 3:  # Any two columns of two rows are on a line.
        return []
    if rest.n_distinct:
        moments = moments.merged(rest.complete)
    factor = moments.total_factor()
    scale = np.linalg.norm(factor, axis=0)
    factor /= np.where(scale > 0, scale, 1)
    varying = np.flatnonzero(scale > 0)
    found = _copies(factor, varying)
    distinct = np.setdiff1d(varying, [involved[0] for involved, _ in found])
    # With no more distinct rows than columns, any column is a function of the others, by chance.
    if n_distinct > len(distinct) > 1:
        found += _combinations(factor, distinct)
    mean, relations = moments.grand_mean, []
    for used, standard_weights in found:
        weights = standard_weights / scale[used]
        if all(_holds_within(part[:, used], weights) for part in moments.factors):
            relations.append(Relation(columns[used].tolist(), weights.tolist(), float(weights @ mean[used])))
    return relations


def _holds_within(factor: Array, weights: Array) -> bool:
    """A gross outlier makes all columns look alike, but not in the other classes."""
    return bool(np.linalg.norm(factor @ weights) <= 1e-3 * np.linalg.norm(factor * weights))


def _copies(factor: Array, columns: Array) -> list[tuple[Array, Array]]:
    """Columns that repeat an earlier one up to units. Grouping by a few projections avoids comparing all pairs."""
    directions = np.cos(np.arange(4 * len(factor)) ** 2).reshape(4, -1)
    keys = np.floor(np.abs(directions @ factor)[:, columns] * 300 + 0.5).T
    found = []
    for places in equal_groups(keys):
        group = columns[places]
        while len(group) > 1:
            first, group = group[0], group[1:]
            signs = np.sign(factor[:, first] @ factor[:, group])
            same = np.linalg.norm(factor[:, group] * signs - factor[:, [first]], axis=0) < REDUNDANT_BELOW
            found += [(np.array([j, first]), np.array([1, -s])) for j, s in zip(group[same], signs[same], strict=True)]
            group = group[~same]
    return found


def _combinations(factor: Array, columns: Array) -> list[tuple[Array, Array]]:
    """Other exact relations. Each loses the column that weighs most in it (a total, say), in any order."""
    _, lengths, directions = np.linalg.svd(compact(factor[:, columns]))
    null = directions[(lengths > REDUNDANT_BELOW).sum() :]
    remaining, dropped = null, []
    for _ in null:
        leverage = (remaining**2).sum(axis=0)
        dropped.append(np.flatnonzero(leverage > leverage.max() * (1 - 1e-6))[-1])
        pivot = remaining[:, dropped[-1]]
        remaining = remaining - np.outer(pivot, pivot @ remaining) / (pivot @ pivot)
    found = []
    for first, weights in zip(dropped, np.linalg.solve(null[:, dropped], null), strict=True):
        others = np.setdiff1d(np.flatnonzero(np.abs(weights) > REDUNDANT_BELOW), [first])
        involved = np.append(first, others)
        found.append((columns[involved], weights[involved]))
    return found
