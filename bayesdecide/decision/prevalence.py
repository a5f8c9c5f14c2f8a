"""Class probabilities in the population where a model is used."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesdecide.arrays import Array
from bayesdecide.data.labels import in_class_order, plain_labels
from bayesdecide.messages import listed

# Lets shares rounded to three decimals through.
SUM_TOLERANCE = 2e-3


def parse_prevalence(prevalence: Any, classes: Iterable[Any]) -> Array:
    """Check prevalences, given by label or in the order of `classes`, and return them in that order."""
    labels = plain_labels(classes)
    if hasattr(prevalence, "items"):
        prevalence = in_class_order(prevalence.items(), labels, "prevalence")
    try:
        values = np.asarray(prevalence, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"The prevalence must be one number per class, not {prevalence!r}.") from None
    if values.shape != (len(labels),):
        raise ValueError(
            f"The prevalence has {values.size} values, but there are {len(labels)} classes "
            f"({listed(labels)}); give one for each."
        )
    if not (values >= 0).all():
        raise ValueError(f"A prevalence is negative or NaN: {values.tolist()}. Each must lie from 0 to 1.")
    if abs(values.sum() - 1) > SUM_TOLERANCE:
        raise ValueError(f"The prevalences sum to {values.sum():g}; they must sum to 1. Divide by that sum.")
    return values / values.sum()


def reweight(proba: ArrayLike, old_prevalence: ArrayLike, new_prevalence: ArrayLike) -> Array:
    """Carry (row, class) probabilities from one prevalence to another by Bayes' rule."""
    old, new = np.asarray(old_prevalence, dtype=float), np.asarray(new_prevalence, dtype=float)
    if (new[old == 0] > 0).any():
        raise ValueError("A class of prevalence 0 cannot be given weight later; predict at the new prevalence.")
    weighted = np.asarray(proba, dtype=float) * np.divide(new, old, out=np.zeros_like(new), where=old > 0)
    totals = weighted.sum(axis=-1, keepdims=True)
    if not totals.all():
        raise ValueError(
            f"Row {np.flatnonzero(totals == 0)[0]} has all its probability on classes of prevalence 0; "
            "give those classes a small prevalence."
        )
    return weighted / totals
