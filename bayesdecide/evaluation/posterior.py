"""Summaries and checks that rest on draws of a fitted estimator's parameters."""

from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.decision.labels import plain_labels
from bayesdecide.estimators.base import Discriminant
from bayesdecide.evaluation.cases import Labels, class_position
from bayesdecide.evaluation.folds import check_count
from bayesdecide.evaluation.intervals import check_level, holm

_MOST_COVARIANCE_CELLS = 3e7
_FEWEST_DRAWS = 40
_MOST_POPULATIONS = 250
_FEWEST_ROWS_TO_CHECK = 5
_MOST_ROWS_TO_CHECK = 500
_STATISTICS = ("skewness", "kurtosis", "outlier")


def coefficients(
    model: Discriminant, reference: Any = None, *, level: float = 0.9, draws: int = 2000
) -> pd.DataFrame:
    """How the log odds of each class against a reference class change with each feature.

    With a shared covariance these are LDA's coefficients, inv(Sigma) (mu_k - mu_reference). Otherwise the
    log odds are curved, and these are their slopes halfway between the two class means. They are per
    unit of each feature, and approximate under a power transform or heavy tails.

    Returns
    -------
    DataFrame, a row per class and feature
        `coefficient` is the posterior median, and `standardised` is that per pooled standard deviation
        of the feature. Bayesian estimators add the credible interval `low` to `high`, and `p_positive`,
        the posterior probability that the coefficient is above 0. `reference` defaults to the first class.
    """
    means, covariances = model.parameter_draws(_affordable(model, check_count("draws", draws, 1)))
    classes, moments, tail = plain_labels(model.classes_), model.moments_, (1 - check_level(level)) / 2
    base = 0 if reference is None else class_position(reference, classes)
    pooled_sd = np.sqrt(moments.squares().sum(axis=0) / (moments.counts.sum() - moments.n_classes))
    tables = {}
    for k in (k for k in range(len(classes)) if k != base):
        midpoint = moments.means[[k, base]].mean(axis=0)
        pulls = np.linalg.solve(covariances[:, [k, base]], (means[:, [k, base]] - midpoint)[..., None])[
            ..., 0
        ]
        slopes = pulls[:, 0] - pulls[:, 1]
        low, median, high = np.quantile(slopes, [tail, 0.5, 1 - tail], axis=0)
        spread = (
            {"low": low, "high": high, "p_positive": (slopes > 0).mean(axis=0)} if len(slopes) > 1 else {}
        )
        columns = {"coefficient": median} | spread | {"standardised": median * pooled_sd}
        tables[classes[k]] = pd.DataFrame(columns, index=model.features_)
    return pd.concat(tables, names=["class", "feature"])


def predictive_check(
    model: Discriminant, X: Any, y: Any, *, replicates: int = 999, random_state: Any = 0
) -> pd.DataFrame:
    """A posterior-predictive check of the normal assumption, as the model makes it.

    Each class's complete rows are set beside samples of the same size, each from one draw of the
    parameters (on the plug-in path, from the estimates). The samples carry any power transform and heavy
    tails that the model learned, so fit without those to check plain normality. The statistics are the
    mean squared `skewness` and mean `kurtosis` of the features, and the worst `outlier`'s squared distance.
    Classes with fewer than 5 complete rows are left out, and larger ones are thinned to 500.

    Returns
    -------
    DataFrame, a row per class and statistic
        The `observed` value, the `expected` one, the share of samples with one as large (`p_value`), and
        that adjusted over the whole table by Holm's method. A small `p_adjusted` marks a misfit.
    """
    replicates, rng = check_count("replicates", replicates, 1), np.random.default_rng(random_state)
    model._check_narrow()
    drawn = model._fitted().fit.populations(_affordable(model, min(replicates, _MOST_POPULATIONS)))
    populations = [(each, draw) for each in drawn for draw in range(len(each.means))]
    labels, rows = Labels.read(y, table=X, classes=model.classes_), model.used_values(X)
    records = []
    for k, label in enumerate(labels.classes):
        members = rng.permutation(np.flatnonzero((labels.codes == k) & ~np.isnan(rows).any(axis=1)))
        sample = rows[members[:_MOST_ROWS_TO_CHECK]]
        if len(sample) < _FEWEST_ROWS_TO_CHECK or not (varies := np.ptp(sample, axis=0) > 0).any():
            continue
        shape, observed, simulated = (len(sample), sample.shape[1] + 1), _statistics(sample[:, varies]), []
        for position in rng.integers(len(populations), size=replicates):
            each, draw = populations[position]
            simulated.append(
                _statistics(each.rows_from_uniforms(draw, k, rng.uniform(1e-16, 1, shape))[:, varies])
            )
        p_values = (1 + (np.array(simulated) >= observed).sum(axis=0)) / (1 + replicates)
        columns = zip(_STATISTICS, observed, np.median(simulated, axis=0), p_values, strict=True)
        records += [(label, *row) for row in columns]
    if not records:
        raise ValueError(f"No class has the {_FEWEST_ROWS_TO_CHECK} complete rows that the check needs.")
    table = pd.DataFrame(records, columns=["class", "statistic", "observed", "expected", "p_value"])
    return table.assign(p_adjusted=holm(table["p_value"].to_numpy())).set_index(["class", "statistic"])


def _affordable(model: Discriminant, draws: int) -> int:
    """Fewer draws than wanted where their covariances would fill the memory."""
    most = int(_MOST_COVARIANCE_CELLS / len(model.classes_) / len(model.features_) ** 2)
    return min(draws, max(most, _FEWEST_DRAWS))


def _statistics(sample: Array) -> Array:
    n_rows, n_features = sample.shape
    z = (sample - sample.mean(axis=0)) / sample.std(axis=0)
    squares = z * z
    # Shrunken correlations keep the distances informative when rows are no more than features.
    shrinkage = n_features / (n_features + n_rows)
    correlation = (1 - shrinkage) * z.T @ z / n_rows + shrinkage * np.eye(n_features)
    distances = (z @ np.linalg.inv(correlation) * z).sum(axis=1)
    return np.array([((squares * z).mean(axis=0) ** 2).mean(), (squares * squares).mean(), distances.max()])
