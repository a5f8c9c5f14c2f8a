"""How a study's mean scores would vary: with other replicates and, when subsampling, with another pilot table."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array


def training_inflation(n_replicates: int, size: int, n_subjects: Array | None) -> float:
    """The factor on the variance of a mean over replicates, whose training rows all come from the one pilot."""
    return 1.0 if n_subjects is None else 1 + n_replicates * size / float(n_subjects.min() - size)


def block_effects(details: pd.Series, score: str, prevalence: Array) -> Array:
    """What each block of a pilot's subjects adds to a mean score, as test rows. The squares add up to a variance."""
    found = [each for each in details if isinstance(each, dict) and score in each]
    if not found:
        return np.zeros(1)
    rows, totals = (
        np.sum([each[name] for each in found], axis=0).reshape(len(prevalence), -1) for name in ("rows", score)
    )
    means, n_blocks = np.ma.masked_where(rows == 0, totals) / rows, np.count_nonzero(rows, axis=1)
    scale = prevalence / np.sqrt(np.maximum(n_blocks * (n_blocks - 1), 1))
    return ((means - means.mean(axis=1, keepdims=True)).filled(0) * scale[:, None]).ravel()
