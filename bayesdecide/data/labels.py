"""Read the labels, weights and subjects of a table's rows, and match what users type to the classes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from bayesdecide.arrays import Array
from bayesdecide.messages import TooLittleDataError, counted, listed, on_command_line, quoted, warn

NOT_USED = -1
# A label may be a typo if so few rows have it, and another class has so many times as many.
MOST_STRAY_ROWS, STRAY_RATIO = 3, 5


@dataclass(frozen=True, eq=False)
class Labels:
    """The class, weight and subject of each row of a table.

    Attributes
    ----------
    typed_classes : (class,)
        The classes in an array of the labels' own type.
    codes : (row,)
        Positions among the classes. A row with no label, no measurement or no weight is `NOT_USED`.
    weights, groups : (row,) or None
        Frequencies, and a number that the rows of one subject share.
    notes : tuple of str
        Why there are groups, where the user gave none.
    """

    typed_classes: Array
    codes: Array
    weights: Array | None
    groups: Array | None
    index: pd.Index
    n_unlabelled: int
    n_empty: int
    notes: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        y: Any,
        is_empty: Array,
        index: pd.Index | None,
        groups: Any = None,
        weights: Any = None,
        classes: Any = None,
        remedy: str = "",
    ) -> Labels:
        """Code the rows of a table that has this index, if any. `classes` default to the sorted labels in use."""
        codes, found = _factorize(y)
        if len(codes) != len(is_empty):
            raise ValueError(f"X has {len(is_empty)} rows but y has {len(codes)} labels; give one label per row.")
        check_same_order(X=index, y=y, groups=groups, sample_weight=weights)
        index = pd.RangeIndex(len(codes)) if index is None else index
        weights = None if weights is None else _read_weights(weights, len(codes))
        is_labelled = codes != NOT_USED
        usable = is_labelled & ~is_empty
        n_labelled = int(np.count_nonzero(is_labelled))
        n_empty = n_labelled - int(np.count_nonzero(usable))
        if weights is not None:
            usable &= weights > 0
        present = np.arange(len(found))
        if not usable.all():
            codes, present = np.where(usable, codes, NOT_USED), np.unique(codes[usable])
        typed = sorted_labels(found[present]) if classes is None else _typed(classes)
        if not len(typed):
            raise TooLittleDataError("No rows have both a label and a measurement, so there is nothing to learn from.")
        known, places = typed.tolist(), np.full(len(found) + 1, NOT_USED, dtype=np.int32)
        places[present] = [class_position(label, known, remedy) for label in found[present].tolist()]
        groups = None if groups is None else read_groups(groups, index, usable)[0]
        return cls(typed, places.take(codes), weights, groups, index, len(codes) - n_labelled, n_empty)

    @classmethod
    def of_table(cls, X: Any, y: Any, groups: Any = None, classes: Any = None) -> Labels:
        """For scoring: `X` is any table that a classifier takes, or None. Warns of the rows that are left out."""
        named = next((part for part in (X, y) if isinstance(part, pd.DataFrame | pd.Series)), y)
        index = row_index(named) if X is None or len(X) == len(named) else row_index(X)
        missing = np.asarray(pd.isna(X if isinstance(X, pd.DataFrame) else np.asarray(X)))
        is_empty = missing.all(axis=1) if missing.ndim == 2 else np.zeros(len(index), dtype=bool)
        is_named = isinstance(named, pd.DataFrame | pd.Series)
        labels = cls.read(y, is_empty, index if is_named else None, groups, classes=classes)
        for note in left_out_notes(labels.n_unlabelled, labels.n_empty):
            warn(note)
        if len(labels.classes) < 2:
            raise ValueError(f"Scores need at least two classes, but y holds {listed(labels.classes) or 'none'}.")
        return labels

    @cached_property
    def classes(self) -> tuple[Any, ...]:
        return plain_labels(self.typed_classes)

    @cached_property
    def rows(self) -> Array:
        """Positions of the rows in use."""
        return np.flatnonzero(self.codes != NOT_USED)

    @property
    def grouped(self) -> bool:
        return self.groups is not None

    @cached_property
    def subjects(self) -> Array:
        """As `groups`; without groups, every row is its own subject."""
        return np.arange(len(self.codes)) if self.groups is None else self.groups

    @property
    def counts(self) -> Array:
        """Rows in each class."""
        return np.bincount(self.codes[self.rows], minlength=len(self.classes))

    def declared_groups(self, rows: Array) -> Array | None:
        """The subjects of some rows, if the user named them."""
        return None if self.groups is None or self.notes else self.groups[rows]

    def values(self, rows: Array) -> Array:
        """The labels of some rows, in their own type."""
        return self.typed_classes[self.codes[rows]]


def left_out_notes(n_unlabelled: int, n_empty: int) -> list[str]:
    reasons = {"no label": n_unlabelled, "no measurement": n_empty}
    return [f"Left out {counted(count, 'row')} with {reason}." for reason, count in reasons.items() if count]


def stray_label_notes(classes: Sequence[Any], counts: Array) -> list[str]:
    """Name the classes that look like a slip of the keyboard."""
    notes, largest = [], counts.max()
    spellings = [str(label).strip().casefold() for label in classes]
    for k, (label, count) in enumerate(zip(classes, counts.tolist(), strict=True)):
        is_rare = count <= MOST_STRAY_ROWS and largest >= STRAY_RATIO * count
        if not (is_rare or (isinstance(label, str) and spellings.count(spellings[k]) > 1)):
            continue
        larger = {spellings[j]: classes[j] for j in range(len(classes)) if (counts[j], j) > (count, k)}
        close = get_close_matches(spellings[k], larger, n=1, cutoff=0.7 if is_rare else 1)
        if close or (is_rare and count <= 1):
            doubt = f"Is it a misspelling of {quoted(larger[close[0]])}?" if close else "Check that label."
            notes.append(f"Class {quoted(label)} has {counted(count, 'row')}. {doubt}")
    return notes


def row_index(table: Any) -> pd.Index:
    """The names of a table's rows, or else their positions."""
    return table.index if isinstance(table, pd.DataFrame | pd.Series) else pd.RangeIndex(len(table))


def check_same_order(**parts: Any) -> None:
    """Refuse pandas inputs whose row names show that pairing them by position would mix rows up.

    Aligning them would be as wrong where one was shuffled and the other numbered afresh. A part may be an index.
    """
    indexes = {name: getattr(part, "index", part) for name, part in parts.items()}
    named = [(name, index) for name, index in indexes.items() if isinstance(index, pd.Index)]
    for (first, one), (second, other) in combinations(named, 2):
        if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
            continue
        is_shared, positions = one.isin(other), pd.RangeIndex(len(one))
        is_renumbered = (one.equals(positions) or other.equals(positions)) and not is_shared.all()
        if not is_renumbered and not one[is_shared].equals(other[is_shared]):
            raise ValueError(
                f"{first} and {second} name the same rows in another order. To pair them by name, pass "
                f"{second}.loc[{first}.index]; to pair them by position, pass {second}.to_numpy()."
            )


def read_groups(groups: Any, index: pd.Index, needed: Array | bool = True) -> tuple[Array, Array]:
    """A number for each row's subject, in order of first appearance, and the subjects' names."""
    column = np.asarray(groups, dtype=object)
    if column.shape not in {(len(index),), (len(index), 1)}:
        raise ValueError(f"groups has shape {column.shape}; give one value for each of the {len(index)} rows.")
    numbers, names = pd.factorize(column.ravel())
    if (homeless := (numbers < 0) & needed).any():
        raise ValueError(f"Row {quoted(index[homeless.argmax()])} has no group; give every row one.")
    return numbers, names


def sorted_labels(labels: Any) -> Array:
    """The different labels in order, in an array of their own type."""
    labels = np.asarray(labels)
    if labels.dtype == object and len(labels):
        if len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError(f"The labels mix text and other values ({listed(labels)}). Make them all one type.")
        labels = label_array(plain_labels(labels))
    if labels.dtype.kind == "f" and not (np.isfinite(labels).all() and (labels % 1 == 0).all()):
        raise ValueError(
            "Unknown label type: continuous. The labels hold fractions or infinite values, so they look "
            "like a measurement. Give classes, as whole numbers or text."
        )
    return np.unique(labels)


def plain_labels(labels: Iterable[Any]) -> tuple[Any, ...]:
    """Labels as built-in Python values."""
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def label_array(labels: Sequence[Any]) -> Array:
    """Labels in an array that keeps each one's type, also where numbers and text are mixed."""
    alike = len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str)
    return np.array(labels, dtype=None if alike else object)


def find_label(label: Any, labels: Sequence[Any]) -> int | None:
    """The position of a label. Its text also matches, since flags and file headers hold only text."""
    if label in labels:
        return labels.index(label)
    texts = [str(known) for known in labels]
    return texts.index(str(label)) if str(label) in texts else None


def class_position(label: Any, classes: Sequence[Any], remedy: str = "") -> int:
    """The position of a class that the user names."""
    position = find_label(label, classes)
    if position is None:
        raise ValueError(f"Unknown class {quoted(label)}. The classes are {listed(classes)}. {remedy}".strip())
    return position


def names_lost_to_codes(given: Any, classes: Iterable[Any]) -> list[Any]:
    """The labels that costs or prevalences name, if a wrapper has turned the classes into 0, 1, ..."""
    codes = list(plain_labels(classes))
    if codes != list(range(len(codes))) or not (hasattr(given, "items") or hasattr(given, "classes")):
        return []
    names = list(given.index if isinstance(given, pd.DataFrame) else getattr(given, "classes", None) or given.keys())
    return names if len(names) >= len(codes) and any(find_label(name, codes) is None for name in names) else []


def in_class_order(entries: Iterable[tuple[Any, Any]], classes: Sequence[Any], what: str) -> list[Any]:
    """The values of (label, value) pairs that must name every class once."""
    found: dict[int, Any] = {}
    for label, value in entries:
        position = find_label(label, classes)
        if position is None:
            are_codes = list(classes) == list(range(len(classes))) and not on_command_line.get()
            remedy = (
                f" If a scikit-learn wrapper has recoded the labels, give the {what} as a list, in the sorted order of "
                "the labels. If y itself holds codes, name those."
            )
            raise ValueError(
                f"Unknown class {quoted(label)} in the {what}. The classes are "
                f"{listed(classes)}.{remedy if are_codes else ''}"
            )
        if position in found:
            raise ValueError(f"Class {quoted(label)} appears twice in the {what}; give it once.")
        found[position] = value
    if absent := [label for position, label in enumerate(classes) if position not in found]:
        raise ValueError(f"Class {listed(absent)} is missing from the {what}; every class needs a value.")
    return [found[position] for position in range(len(classes))]


def _typed(classes: Any) -> Array:
    return classes if isinstance(classes, np.ndarray) else label_array(plain_labels(classes))


def _factorize(y: Any) -> tuple[Array, Array]:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series | pd.Categorical | pd.Index):
        y = getattr(y, "array", y)
    else:
        # As an array of text, a list's NaN would become the label "nan".
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        y = y if y.ndim == 1 and y.dtype.kind != "c" else column_or_1d(y, warn=True)
        if y.dtype.kind in "iu" and len(y) and 0 <= y.min() <= y.max() < 1000:  # Counting beats hashing.
            seen = np.bincount(y.astype(np.intp, copy=False)) > 0
            return (seen.cumsum() - 1).take(y), np.flatnonzero(seen).astype(y.dtype)
        if y.dtype.kind == "U":
            codes, labels = pd.factorize(y.astype(object))
            return codes, labels.astype(y.dtype)
    codes, labels = pd.factorize(y)
    return codes, np.asarray(labels)


def _read_weights(sample_weight: Any, n_rows: int) -> Array:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}; give one number for each of the {n_rows} rows.")
    if (weights < 0).any() or not weights.any():
        raise ValueError("sample_weight counts rows, so no weight may be negative, and not all may be zero.")
    return weights
