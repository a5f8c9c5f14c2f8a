"""Check means, covariances and labels that a user supplies in place of rows."""

from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.decision.labels import plain_labels
from bayesdecide.estimators.features import Schema
from bayesdecide.estimators.targets import sorted_labels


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
    names = [f"x{j}" for j in range(p)] if features is None else list(plain_labels(features))
    labels = sorted_labels(classes)
    if not len(labels) == len(classes) == n_classes or not len(set(names)) == len(names) == p:
        raise ValueError(f"The means call for {n_classes} different classes and {p} different feature names.")
    return Schema(names, features is not None, {}), labels, np.argsort(classes)
