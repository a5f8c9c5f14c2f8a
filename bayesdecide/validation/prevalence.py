"""The prevalence of each class among new cases that have no labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from bayesdecide.arrays import Array
from bayesdecide.data.cells import Cells
from bayesdecide.data.labels import plain_labels
from bayesdecide.decision import parse_prevalence, reweight
from bayesdecide.estimators import ConjugateDiscriminant
from bayesdecide.estimators.base import Discriminant
from bayesdecide.fitted.actions import quick_probabilities
from bayesdecide.fitted.model import Model
from bayesdecide.fitted.simulation import class_means
from bayesdecide.messages import collected_notes, listed, warn
from bayesdecide.preparation.space import WIDE_FEATURES
from bayesdecide.progress import shows_progress
from bayesdecide.scoring.intervals import check_level
from bayesdecide.scoring.result import Evaluation
from bayesdecide.validation.classifiers import final_classifier, proba_at, probed_prevalence

# Keeps the log likelihood finite at a prevalence of 0.
_LEAST_SHARE = 1e-10
# Populations, rows of each class in each, and patterns of holes: enough for the ends of an interval to about 0.01.
_DRAWS, _ROWS, _PATTERNS = 240, 256, 32
_RESAMPLES = 2000


@shows_progress("Estimating the prevalence")
def estimate_prevalence(
    model: Any, X: Any, *, level: float = 0.95, fitted_prevalence: Any = None, held_out: Evaluation | None = None
) -> pd.DataFrame:
    """Estimate the class shares among unlabelled rows by maximum likelihood.

    Counting predictions is biased towards the training shares; this is not, as long as each class
    looks as it did in training. Pass the ``prevalence`` column to `decide`.

    Parameters
    ----------
    model : a fitted classifier with ``predict_proba``
    X : the new rows
    level : float
        The coverage of the intervals. They allow both for the new rows being a sample and for the model being unsure.
    fitted_prevalence : optional
        The class shares in training, for a classifier that does not record them.
    held_out : the result of `evaluate` on the training rows, optional
        Shows how unsure the model is. Another library's classifier needs it, and so does a model of over 200 features.

    Returns
    -------
    DataFrame, a row per class: ``prevalence``, ``low`` and ``high``.
    """
    classes, tail = plain_labels(model.classes_), (1 - check_level(level)) / 2
    if not len(X):
        raise ValueError("There are no rows to estimate the prevalence from.")

    def measure() -> Array:
        if fitted_prevalence is None:
            raise ValueError(f"{type(model).__name__} does not record its class shares; give fitted_prevalence.")
        return probed_prevalence(model, X, parse_prevalence(fitted_prevalence, classes))

    # At equal prevalences a row's probabilities are in proportion to its density in each class.
    densities = proba_at(model, X, classes, np.full(len(classes), 1 / len(classes)), measure)
    estimate, peak = _most_likely(densities)
    cutoff = peak - chdtri(1, 1 - level) / 2
    sampling = np.transpose(
        [[_limit(densities, k, share, end, cutoff) for end in (0, 1)] for k, share in enumerate(estimate)]
    )
    last, rows = final_classifier(model, X)
    if held_out is not None:
        shares = _matching_shares(_resampled_means(held_out, classes), densities.mean(axis=0))
    elif isinstance(last, Discriminant) and len(last.features_) <= WIDE_FEATURES:
        shares = _matching_shares(*_posterior_means(last.model_, last.used_values(rows)))
    else:
        warn("Nothing shows how unsure this model is, so the intervals run from 0 to 1. Give held_out=evaluate(...).")
        shares = np.array([[-1.0], [2.0]]).repeat(len(classes), axis=1)
    low, high = np.quantile(shares, [tail, 1 - tail], axis=0)
    low = estimate - np.hypot(estimate - sampling[0], np.maximum(estimate - low, 0))
    high = estimate + np.hypot(sampling[1] - estimate, np.maximum(high - estimate, 0))
    table = {"prevalence": estimate, "low": low, "high": high}
    return pd.DataFrame(table, index=pd.Index(classes, name="class")).clip(0, 1).round(9)


def _matching_shares(class_means: Array, mean: Array) -> Array:
    """For each draw of the classes' mean probabilities (draw, class, probability), the shares that mix to `mean`."""
    return mean @ np.linalg.pinv(class_means)


def _posterior_means(model: Model, new: Array) -> tuple[Array, Array]:
    """The mean probabilities of each class in populations from the posterior, and those of the new rows."""
    source, rng = model, np.random.default_rng(0)
    if model.is_point_estimate:  # It knows no doubt, but any rows with its moments tell as much as its own did.
        gaussian = ConjugateDiscriminant(model.engine.covariance, power_transform=False, heavy_tails=False)  # type: ignore[attr-defined]
        with collected_notes():
            source = gaussian.fit(*model.moments.like_rows(rng)).model_
    even = np.full(model.moments.n_classes, 1 / model.moments.n_classes)
    holes = np.isnan(new[rng.integers(len(new), size=_PATTERNS)])

    def proba(rows: Array) -> Array:
        return quick_probabilities(model, Cells(rows), even)  # Any statistic serves, if both sides use the same.

    def proba_with_holes(rows: Array) -> Array:
        return proba(np.where(holes[rng.integers(_PATTERNS, size=len(rows))], np.nan, model.as_real_rows(rows)))

    return class_means(source.populations(_DRAWS), proba_with_holes, _ROWS), proba(new).mean(axis=0)


def _resampled_means(held_out: Evaluation, classes: tuple[Any, ...]) -> Array:
    """The mean probabilities of each class under the Bayesian bootstrap of its subjects."""
    if held_out.classes != classes:
        raise ValueError(f"held_out has the classes {listed(held_out.classes)}, but the model has {listed(classes)}.")
    rng, even, means = np.random.default_rng(0), np.full(len(classes), 1 / len(classes)), []
    proba = pd.DataFrame(reweight(held_out.proba, held_out.prevalence, even))
    for _, subjects in proba.groupby([held_out.truth, held_out.design.uncertainty.subjects]).mean().groupby(level=0):
        # One more subject, of whom the model can say nothing, keeps a perfect record from meaning certainty.
        weights = rng.dirichlet(np.full(len(subjects) + 1, 1 / held_out.design.inflation), _RESAMPLES)
        means.append(weights @ np.vstack([subjects, even]))
    return np.stack(means, axis=1)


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
