"""Which rows each model is fitted on and which it is scored on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset, take_rows
from bayesdecide.data.labels import Labels
from bayesdecide.data.schema import Schema, as_table
from bayesdecide.messages import counted, listed
from bayesdecide.options import check_count
from bayesdecide.preparation.copies import copies_note, find_copies


@dataclass(frozen=True, eq=False)
class Folds:
    """Test rows of each fold, and its training rows where they are not simply all the others."""

    description: str
    labelled: Array
    tests: list[Array]
    trains: list[Array] | None = None

    def __len__(self) -> int:
        return len(self.tests)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        others = (np.setdiff1d(self.labelled, test, assume_unique=True) for test in self.tests)
        return zip(others if self.trains is None else self.trains, self.tests, strict=True)

    @property
    def rows(self) -> Array:
        """The row of each prediction, fold after fold."""
        return np.concatenate(self.tests)

    @property
    def leaves_one_out(self) -> bool:
        return self.trains is None and all(len(test) == 1 for test in self.tests)

    @property
    def inflation(self) -> float:
        """Nadeau and Bengio's factor on a variance that treats the scored rows as independent.

        Every row also trains the models that score the others. For k folds the factor is 1 + k / (k - 1).
        """
        if self.trains is None:
            training_rows = len(self.labelled) - len(self.rows) / len(self)
        else:
            training_rows = np.mean([len(train) for train in self.trains])
        return float(1 + len(np.unique(self.rows)) / training_rows)


def make_folds(X: Any, labels: Labels, cv: Any, repeats: int, seed: int) -> Folds:
    """Folds from a number, "loo", a scikit-learn splitter, or (train, test) pairs of row positions."""
    check_count("repeats", repeats, 1)
    if (labels.counts > 1).sum() < 2:
        raise ValueError(
            "Cross-validation needs at least two classes with two rows or more, but the classes "
            f"{listed(labels.classes)} have {listed(labels.counts)} rows."
        )
    if len(np.unique(labels.subjects[labels.rows])) < 2:
        raise ValueError("All rows are in one group, so none can be held out. Check the groups.")
    if isinstance(cv, Integral):
        return _stratified(labels, check_count("cv", cv, 2), repeats, np.random.default_rng(seed))
    if repeats != 1:
        raise ValueError("repeats needs a number of folds as cv; leave it out for any other cv.")
    if isinstance(cv, str) and cv == "loo":
        unit = "group" if labels.grouped else "one"
        return Folds(f"leave-{unit}-out cross-validation", labels.rows, _by_subject(labels))
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be a number of folds, 'loo' or a scikit-learn splitter, not {cv!r}.")
    return _from_splitter(X, labels, cv)


def with_copies_grouped(X: Any, labels: Labels) -> Labels:
    """With each set of copies or near-copies as a group, if there are any."""
    try:
        table = as_table(X)
        cells = Schema.learn(table, contrasts=False).encode(table, [])
    except (ValueError, TypeError):  # Another library's pipeline may take what these estimators do not.
        return labels
    found = find_copies(Dataset.of(cells, labels.codes, len(labels.classes)).take(labels.rows))
    if found is None:
        return labels
    groups = np.arange(len(cells))
    groups[labels.rows[found >= 0]] = len(cells) + found[found >= 0]
    note = f"{copies_note(found, np.ones(len(found)))} Each set is held out whole."
    return replace(labels, groups=groups, notes=(note,))


def _stratified(labels: Labels, n_folds: int, repeats: int, rng: np.random.Generator) -> Folds:
    """Deal the subjects out like cards, class by class, which also works for classes smaller than n_folds."""
    rows = labels.rows
    subject = np.unique(labels.subjects[rows], return_inverse=True)[1]
    holdings = np.zeros((subject.max() + 1, len(labels.classes)))
    np.add.at(holdings, (subject, labels.codes[rows]), 1)
    # A subject with rows in several classes is dealt with the rarest of them.
    stratum = np.where(holdings > 0, np.count_nonzero(holdings, axis=0), np.inf).argmin(axis=1)
    n_folds = min(n_folds, len(stratum))
    tests = []
    for _ in range(repeats):
        fold = np.empty(len(stratum), dtype=int)
        fold[np.lexsort((rng.random(len(stratum)), stratum))] = np.arange(len(stratum)) % n_folds
        tests += [rows[fold[subject] == k] for k in range(n_folds)]
    description = f"stratified {n_folds}-fold cross-validation"
    description += ", with each group kept in one fold" if labels.grouped else ""
    description += f", repeated {repeats} times" if repeats > 1 else ""
    return Folds(description, rows, tests)


def _by_subject(labels: Labels) -> list[Array]:
    rows = labels.rows[np.argsort(labels.subjects[labels.rows], kind="stable")]
    ends = [*(np.flatnonzero(np.diff(labels.subjects[rows])) + 1).tolist(), len(rows)]
    return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _from_splitter(X: Any, labels: Labels, cv: Any) -> Folds:
    rows, everything = labels.rows, np.arange(len(labels.codes))
    if hasattr(cv, "split"):
        splits = cv.split(take_rows(X, rows), labels.codes[rows], labels.subjects[rows] if labels.grouped else None)
        pairs = [(rows[train], rows[test]) for train, test in splits]
    else:
        pairs = [(everything[train], everything[test]) for train, test in cv]
        pairs = [(np.intersect1d(train, rows), np.intersect1d(test, rows)) for train, test in pairs]
    pairs = [(train, test) for train, test in pairs if len(test)]
    if not pairs:
        raise ValueError("cv gave no rows to test. A generator of splits can be used only once.")
    if any(np.isin(labels.subjects[test], labels.subjects[train]).any() for train, test in pairs):
        raise ValueError(
            "cv puts one row or group into both the training and the test rows of a fold, which would "
            "flatter the scores. Give a number of folds, or a splitter such as StratifiedGroupKFold."
        )
    source = type(cv).__name__ if hasattr(cv, "split") else "the given splits"
    trains, tests = (list(side) for side in zip(*pairs, strict=True))
    return Folds(f"cross-validation on {counted(len(pairs), 'fold')} from {source}", rows, tests, trains)
