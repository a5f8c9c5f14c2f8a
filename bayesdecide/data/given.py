"""Check means, covariances and labels that a user supplies in place of rows."""

from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.labels import sorted_labels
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


def given_counts(counts: Any, n_classes: int, least: int) -> Array:
    """The rows in each class."""
    values = np.asarray(counts, dtype=float)
    if values.shape != (n_classes,) or not (values >= least).all():
        raise ValueError(f"counts must be {n_classes} numbers of at least {least}, one per class, not {values}.")
    return values
