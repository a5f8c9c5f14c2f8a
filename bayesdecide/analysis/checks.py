"""Summaries and checks that rest on draws of a fitted estimator's parameters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array, diagonal
from bayesdecide.data.categories import ColumnKind
from bayesdecide.data.labels import Labels, class_position, plain_labels
from bayesdecide.inference.populations import Populations
from bayesdecide.options import check_count
from bayesdecide.progress import shows_progress
from bayesdecide.scoring.intervals import check_level, holm

_MOST_COVARIANCE_CELLS = 3e7
_FEWEST_DRAWS = 40
_MOST_POPULATIONS = 250
_FEWEST_ROWS_TO_CHECK = 5
_MOST_ROWS_TO_CHECK = 500
_STATISTICS = ("skewness", "kurtosis", "outlier")


@shows_progress("Finding the coefficients")
def coefficients(model: Any, reference: Any = None, *, level: float = 0.9, draws: int = 2000) -> pd.DataFrame:
    """How the log odds of each class against a reference class change with each feature.

    With a shared covariance these are LDA's coefficients, inv(Sigma) (mu_k - mu_reference). Otherwise the
    log odds are curved, and these are their slopes halfway between the two class means. They are per
    unit of each feature (for a flag or level, from one value to the other), and approximate under a power transform
    or heavy tails.

    Returns
    -------
    DataFrame, a row per class and feature
        `coefficient` is the posterior median, and `standardised` is that per pooled standard deviation
        of the feature. Bayesian estimators add the credible interval `low` to `high`, and `p_positive`,
        the posterior probability that the coefficient is above 0. `reference` defaults to the first class.
    """
    classes, moments, tail = plain_labels(model.classes_), model.moments_, (1 - check_level(level)) / 2
    base = 0 if reference is None else class_position(reference, classes)
    pooled_sd = np.sqrt(moments.squares().sum(axis=0) / (moments.counts.sum() - moments.n_classes))
    tables = {}
    for k, slopes in slope_draws(model, base, draws):
        low, median, high = np.quantile(slopes, [tail, 0.5, 1 - tail], axis=0)
        spread = {"low": low, "high": high, "p_positive": (slopes > 0).mean(axis=0)} if len(slopes) > 1 else {}
        columns = {"coefficient": median} | spread | {"standardised": median * pooled_sd}
        tables[classes[k]] = pd.DataFrame(columns, index=model.features_)
    return pd.concat(tables, names=["class", "feature"])


def slope_draws(model: Any, base: int, draws: int) -> Iterator[tuple[int, Array]]:
    """For each class but `base`: its position, and draws (draw, feature) of what `coefficients` sums up."""
    means, covariances = model.parameter_draws(_affordable(model, check_count("draws", draws, 1)))
    flags, halfway = _flag_middles(model.model_)
    for k in (k for k in range(len(model.classes_)) if k != base):
        midpoint = model.moments_.means[[k, base]].mean(axis=0)
        pulls = np.linalg.solve(covariances[:, [k, base]], (means[:, [k, base]] - midpoint)[..., None])[..., 0]
        slopes = pulls[:, 0] - pulls[:, 1]
        if len(flags):  # On a parabola, the slope from one value to the other is that halfway between them.
            curvatures = diagonal(np.linalg.inv(covariances[:, [k, base]]))[..., flags]
            slopes[:, flags] -= (curvatures[:, 0] - curvatures[:, 1]) * (halfway - midpoint[flags])
        yield k, slopes


@shows_progress("Checking the model")
def predictive_check(model: Any, X: Any, y: Any, *, replicates: int = 999, random_state: Any = 0) -> pd.DataFrame:
    """A posterior-predictive check of the normal assumption.

    Each class's complete rows are set beside normal samples of the same size, each from one draw of the
    parameters (on the plug-in path, from the estimates). The statistics are the mean squared `skewness`
    and mean `kurtosis` of the features, and the squared distance of the furthest `outlier`.
    Flags, categories and classes with fewer than 5 complete rows are left out. Large classes are thinned to 500.

    Returns
    -------
    DataFrame, a row per class and statistic
        The `observed` value, the median one of normal samples (`expected`), the share of those with one as
        large (`p_value`), and that adjusted over the table by Holm's method (`p_adjusted`). `p_model` is the
        share among samples with the power transform and heavy tails that the model learned: where only
        `p_value` is small, the class is not normal but the model allows for it.
    """
    replicates, rng = check_count("replicates", replicates, 1), np.random.default_rng(random_state)
    drawn = model.model_.populations(_affordable(model, min(replicates, _MOST_POPULATIONS)))
    normal = [replace(each, tail_dof=np.full(len(each.means), np.inf), transform=None) for each in drawn]
    is_normal = all(each.transform is None and np.isinf(each.tail_dof).all() for each in drawn)
    labels, rows = Labels.of_table(X, y, classes=model.classes_), model.used_values(X)
    records, is_measured = [], model.model_.kinds == ColumnKind.MEASUREMENT
    for k, label in enumerate(labels.classes):
        members = rng.permutation(np.flatnonzero((labels.codes == k) & ~np.isnan(rows).any(axis=1)))
        sample = rows[members[:_MOST_ROWS_TO_CHECK]]
        if len(sample) < _FEWEST_ROWS_TO_CHECK or not (varies := is_measured & (np.ptp(sample, axis=0) > 0)).any():
            continue
        observed = _statistics(sample[:, varies])
        plain = _simulate(normal, k, len(sample), varies, replicates, rng)
        learned = plain if is_normal else _simulate(drawn, k, len(sample), varies, replicates, rng)
        p_values = [(1 + (each >= observed).sum(axis=0)) / (1 + replicates) for each in (plain, learned)]
        columns = zip(_STATISTICS, observed, np.median(plain, axis=0), *p_values, strict=True)
        records += [(label, *row) for row in columns]
    if not records:
        raise ValueError(
            f"No class has the {_FEWEST_ROWS_TO_CHECK} complete rows of measurements that the check needs."
        )
    table = pd.DataFrame(records, columns=["class", "statistic", "observed", "expected", "p_value", "p_model"])
    table.insert(5, "p_adjusted", holm(table["p_value"].to_numpy()))
    return table.set_index(["class", "statistic"])


def _simulate(
    drawn: list[Populations], k: int, n_rows: int, columns: Array, replicates: int, rng: np.random.Generator
) -> Array:
    """The statistics [replicate, statistic] of some columns of samples from class k."""
    populations = [(each, draw) for each in drawn for draw in range(len(each.means))]
    samples = (
        each.rows_from_uniforms(draw, k, rng.uniform(1e-16, 1, (n_rows, len(columns) + 1)))
        for each, draw in (populations[i] for i in rng.integers(len(populations), size=replicates))
    )
    return np.array([_statistics(sample[:, columns]) for sample in samples])


def _flag_middles(model: Any) -> tuple[Array, Array]:
    """The places of the flags and levels among the features in use, and the middle of each one's two values."""
    schema, kept = model.evidence.schema, model.screening.kept
    places = np.flatnonzero(np.isin(schema.kinds[kept], [ColumnKind.BINARY, ColumnKind.NOMINAL]))
    return places, np.array([np.mean(schema.flags.get(j, (0, 1))) for j in kept[places].tolist()])


def _affordable(model: Any, draws: int) -> int:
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
