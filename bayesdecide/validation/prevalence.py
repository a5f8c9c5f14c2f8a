"""The prevalence of each class among new cases that have no labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from bayesdecide.arrays import Array
from bayesdecide.data.labels import plain_labels
from bayesdecide.decision import parse_prevalence
from bayesdecide.scoring.intervals import check_level
from bayesdecide.validation.classifiers import proba_at

# Keeps the log likelihood finite at a prevalence of 0.
_LEAST_SHARE = 1e-10


def estimate_prevalence(model: Any, X: Any, *, level: float = 0.95, fitted_prevalence: Any = None) -> pd.DataFrame:
    """Estimate the class shares among unlabelled rows by maximum likelihood.

    Counting predictions is biased towards the training shares; this is not, as long as each class
    looks as it did in training. Pass the ``prevalence`` column to `decide`.

    Parameters
    ----------
    model : a fitted classifier with ``predict_proba``
    X : the new rows
    level : float
        The coverage of the profile-likelihood intervals. They take the fitted model as right, so they
        are too narrow when the new rows far outnumber the training rows.
    fitted_prevalence : optional
        The class shares in training, for a classifier that does not record them.

    Returns
    -------
    DataFrame, a row per class: ``prevalence``, ``low`` and ``high``.
    """
    classes = plain_labels(model.classes_)
    if not len(X):
        raise ValueError("There are no rows to estimate the prevalence from.")
    shares = None if fitted_prevalence is None else parse_prevalence(fitted_prevalence, classes)
    # At equal prevalences a row's probabilities are in proportion to its density in each class.
    densities = proba_at(model, X, classes, np.full(len(classes), 1 / len(classes)), shares)
    estimate, peak = _most_likely(densities)
    cutoff = peak - chdtri(1, 1 - check_level(level)) / 2
    limits = [[_limit(densities, k, share, end, cutoff) for end in (0, 1)] for k, share in enumerate(estimate)]
    table = np.column_stack([estimate, limits]).round(9)
    return pd.DataFrame(table, index=pd.Index(classes, name="class"), columns=["prevalence", "low", "high"])


def _most_likely(densities: Array) -> tuple[Array, float]:
    """The mixture weights of highest likelihood, and that log likelihood."""
    from scipy.optimize import minimize

    # Less the sum of the weights, the mean log likelihood peaks where they sum to 1, so bounds suffice.
    def loss(weights: Array) -> tuple[float, Array]:
        mixture = densities @ weights
        return weights.sum() - np.log(mixture).mean(), 1 - (1 / mixture) @ densities / len(mixture)

    size = densities.shape[1]
    options = {"ftol": 1e-15, "gtol": 1e-10}
    bounds = [(_LEAST_SHARE, None)] * size
    weights = minimize(loss, np.full(size, 1 / size), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    weights /= weights.sum()
    return weights, float(np.log(densities @ weights).sum())


def _limit(densities: Array, k: int, estimate: float, end: int, cutoff: float) -> float:
    """Where, between the estimate and `end`, the profile log likelihood of class k falls to the cutoff."""
    from scipy.optimize import brentq

    others = np.delete(densities, k, axis=1)

    def excess(share: float) -> float:
        share = float(np.clip(share, _LEAST_SHARE, 1 - _LEAST_SHARE))
        return _most_likely(share * densities[:, [k]] + (1 - share) * others)[1] - cutoff

    return float(end if excess(end) >= 0 else brentq(excess, estimate, end, xtol=1e-6))
