"""Check means, covariances and labels that a user supplies in place of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.labels import find_label, in_class_order, sorted_labels
from bayesdecide.data.schema import Schema


def given_means(means: Any, axes: tuple[str, ...]) -> Array:
    """The means with these axes; the last may be left out for a single feature."""
    values = np.asarray(means, dtype=float)
    values = values[..., None] if values.ndim == len(axes) - 1 else values
    if values.ndim != len(axes) or not np.isfinite(values).all():
        raise ValueError(f"The means must be finite numbers laid out as ({', '.join(axes)}), not {values.shape}.")
    return values


def given_covariance_roots(covariances: Any, n_classes: int, p: int, draws: tuple[int, ...] = ()) -> Array:
    """Upper Cholesky factors as (*draws, class or 1, feature, feature)."""
    values = np.asarray(covariances, dtype=float)
    shapes = [(p, p), (1, p, p), (n_classes, p, p)] + [(), (1,), (n_classes,)] * (p == 1)
    if values.shape not in [draws + shape for shape in shapes]:
        raise ValueError(
            f"The covariances have shape {values.shape}; give {(*draws, n_classes, p, p)}, "
            f"or {(*draws, p, p)} if all classes share one."
        )
    values = values.reshape(*draws, -1, p, p)
    try:
        roots = np.linalg.cholesky(values)
        scale = np.linalg.norm(roots, axis=-1)
        if (np.abs(values - values.mT) <= 1e-6 * scale[..., None] * scale[..., None, :]).all():
            return roots.mT
    except np.linalg.LinAlgError:
        pass
    raise ValueError("Each covariance must be finite, symmetric and positive definite. Check for a mistyped entry.")


def given_labels(classes: Any, features: Any, n_classes: int, p: int) -> tuple[Schema, Array, Array]:
    """The schema, the sorted classes, and for each of those its position in `classes`."""
    classes = np.asarray(range(n_classes) if classes is None else classes)
    schema, labels = Schema.of_names(features, p), sorted_labels(classes)
    if n_classes < 2:
        raise ValueError("The means are of one class only; telling classes apart takes at least two.")
    if not len(labels) == len(classes) == n_classes or not len(set(schema.names)) == len(schema.names) == p:
        raise ValueError(f"The means call for {n_classes} different classes and {p} different feature names.")
    return schema, labels, np.argsort(classes)


def given_counts(counts: Any, classes: Sequence[Any], least: int) -> Array:
    """The rows in each of `classes`, given in their order or by name."""
    if hasattr(counts, "items") and not (isinstance(counts, pd.Series) and _is_unnamed(counts.index, classes)):
        counts = in_class_order(counts.items(), classes, "counts")
    values, n_classes = np.asarray(counts, dtype=float), len(classes)
    if values.shape != (n_classes,) or not (values >= least).all():
        raise ValueError(f"counts must be {n_classes} numbers of at least {least}, one per class, not {values}.")
    return values


def _is_unnamed(index: pd.Index, labels: Sequence[Any]) -> bool:
    return all(find_label(name, labels) is None for name in index.tolist()) or isinstance(index, pd.RangeIndex)


def in_order_of(frame: Any, rows: Sequence[Any], columns: Sequence[Any]) -> Any:
    """A frame with each axis that names these labels put in their order. Anything else stays as it is."""
    if isinstance(frame, list | tuple):
        return [in_order_of(each, rows, columns) for each in frame]
    if isinstance(frame, pd.DataFrame | pd.Series):
        for axis, (names, wanted) in enumerate(zip(frame.axes, (rows, columns), strict=False)):
            if len(names) == len(wanted) and set(names) == set(wanted):
                frame = frame.reindex(list(wanted), axis=axis)
    return frame
