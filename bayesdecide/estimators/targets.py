"""Read labels and weights, and set aside the rows that cannot be used."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from bayesdecide.arrays import Array
from bayesdecide.decision.labels import label_array, plain_labels
from bayesdecide.messages import counted, listed
from bayesdecide.preparation.rows import Rows

NO_LABEL = -1


@dataclass(frozen=True)
class Labelled:
    """The usable rows, their positions in the table (None if all are usable), and why others are not."""

    rows: Rows
    classes: Array
    positions: Array | None
    n_unlabelled: int = 0
    n_empty: int = 0

    @classmethod
    def read(cls, values: Array, has_holes: bool, y: Any, sample_weight: Any, classes: Array | None = None) -> Labelled:
        """Without `classes`, they are the sorted labels of the usable rows."""
        codes, labels = _factorize(y)
        if len(codes) != len(values):
            raise ValueError(f"X has {len(values)} rows but y has {len(codes)} labels; give one label per row.")
        weights = None if sample_weight is None else _read_weights(sample_weight, len(values))
        usable = codes != NO_LABEL
        n_unlabelled, n_empty = len(codes) - int(usable.sum()), 0
        if has_holes:
            empty = usable & np.isnan(values).all(axis=1)
            usable, n_empty = usable & ~empty, int(empty.sum())
        if weights is not None:
            usable &= weights > 0
        rows, positions = Rows(values, codes, len(labels), weights), None
        if not usable.all():
            positions = np.flatnonzero(usable)
            rows = rows.take(positions)
        present = labels if positions is None else labels[np.unique(rows.codes)]
        classes = sorted_labels(present) if classes is None else classes
        places = {label: k for k, label in enumerate(classes.tolist())}
        if unknown := [label for label in present.tolist() if label not in places]:
            raise ValueError(
                f"The label {listed(unknown)} is not among the model's classes ({listed(classes.tolist())}). "
                "To fit in chunks, name every class in the first call: partial_fit(X, y, classes=...)."
            )
        order = np.array([places.get(label, NO_LABEL) for label in labels.tolist()], dtype=np.int32)
        rows = Rows(rows.values, order.take(rows.codes), len(classes), rows.weights)
        return cls(rows, classes, positions, n_unlabelled, n_empty)


def left_out_notes(n_unlabelled: int, n_empty: int) -> list[str]:
    reasons = {"no label": n_unlabelled, "no measurement": n_empty}
    return [f"Left out {counted(count, 'row')} with {reason}." for reason, count in reasons.items() if count]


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
