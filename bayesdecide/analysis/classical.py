"""The classical tables of discriminant analysis, as SPSS and SAS print them.

All are computed from a fitted estimator's class moments, in the features' own units.
The p-values assume Gaussian classes.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, fdtrc

from bayesdecide.arrays import Array, log_or_minus_inf
from bayesdecide.data.cells import patterns
from bayesdecide.data.moments import Moments
from bayesdecide.decision import parse_prevalence
from bayesdecide.messages import counted, quoted

# A column whose own part is a smaller share of its spread than this is a combination of the others.
_LEAST_PIVOT = 1e-7


def mahalanobis_distances(model: Any, X: Any = None, *, squared: bool = False) -> pd.DataFrame:
    """Distances between the class means, or from each row of `X` to each class mean.

    They use the pooled covariance with the unbiased divisor. A row with missing values is measured on
    the features that it has.
    """
    free = model.model_.free_features
    moments, classes = model.moments_.select(free), pd.Index(model.classes_, name="class")
    root = _within_root(moments) / np.sqrt(moments.counts.sum() - moments.n_classes)
    rows = moments.means if X is None else model.used_values(X)[:, free]
    squares = np.full((len(rows), len(classes)), np.nan)
    for members, seen in patterns(rows):
        if seen.any():
            part = np.linalg.qr(root[:, seen], mode="r")
            for k, mean in enumerate(moments.means):
                squares[members, k] = (_whiten(part, (rows[members] - mean)[:, seen]) ** 2).sum(axis=1)
    index = classes if X is None else X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(squares if squared else np.sqrt(squares), index=index, columns=classes)


def wilks_lambda(model: Any) -> pd.DataFrame:
    """Tests that the class means differ, a row per canonical function.

    Each row has the function's `eigenvalue`, `share` and `canonical_correlation`, and tests it together
    with all later ones: `wilks_lambda` with Bartlett's `chi_square`, `df` and `p_value`.
    The first row is therefore the overall test.
    """
    moments = model.model_.sample_moments
    n_classes, n_features = moments.means.shape
    earlier = np.arange(min(n_classes - 1, n_features))
    _within_root(moments)  # Refuses a singular covariance, which `canonical_` would regularise.
    eigenvalues = model.canonical_.eigenvalues
    minus_log_lambda = np.cumsum(np.log1p(eigenvalues)[::-1])[::-1]
    chi_square = (moments.counts.sum() - 1 - (n_features + n_classes) / 2) * minus_log_lambda
    df = (n_features - earlier) * (n_classes - 1 - earlier)
    table = {
        "eigenvalue": eigenvalues,
        "share": eigenvalues / (eigenvalues.sum() or 1),
        "canonical_correlation": np.sqrt(eigenvalues / (1 + eigenvalues)),
        "wilks_lambda": np.exp(-minus_log_lambda),
        "chi_square": chi_square,
        "df": df,
        "p_value": chdtrc(df, chi_square),
    }
    return pd.DataFrame(table, index=pd.Index(earlier + 1, name="function"))


def box_m(model: Any) -> pd.Series:
    """Box's test that the classes share one covariance: `M`, `chi_square`, `df` and `p_value`.

    `F` on `df` and `df2`, with `p_value_f`, is the approximation that SPSS prints. It is better on few rows.

    It also rejects for heavy tails, so choose between LDA and QDA with `compare`, not with this.
    """
    moments = model.model_.sample_moments
    n_classes, n_features = moments.means.shape
    degrees = moments.counts - 1
    roots = [
        _root(factor, count - 1, f"The covariance of class {quoted(label)}, from {counted(count, 'row')},")
        for label, count, factor in zip(model.classes_.tolist(), moments.counts, moments.factors, strict=True)
    ]

    def weighted_log_det(root: Array, degree: float) -> float:
        return float(degree * np.log(root.diagonal() ** 2 / degree).sum())

    m = weighted_log_det(_within_root(moments), degrees.sum()) - sum(map(weighted_log_det, roots, degrees))
    shape = (2 * n_features**2 + 3 * n_features - 1) / (6 * (n_features + 1) * (n_classes - 1))
    first = shape * ((1 / degrees).sum() - 1 / degrees.sum())
    chi_square = max(m, 0) * (1 - first)
    df = (n_classes - 1) * n_features * (n_features + 1) / 2
    second = (
        (n_features - 1) * (n_features + 2) / (6 * (n_classes - 1)) * ((1 / degrees**2).sum() - 1 / degrees.sum() ** 2)
    )
    df2, size = (df + 2) / max(abs(second - first**2), 1e-300), max(m, 0)
    if second > first**2:
        f = size * (1 - first - df / df2) / df
    else:
        bound = df2 / (1 - first + 2 / df2)
        f = df2 * size / (df * (bound - size)) if size < bound else np.inf
    table = {"M": m, "chi_square": chi_square, "df": df, "p_value": chdtrc(df, chi_square)}
    return pd.Series(table | {"F": f, "df2": df2, "p_value_f": fdtrc(df, df2, f)})


def structure_matrix(model: Any) -> pd.DataFrame:
    """The correlation within classes of each feature (rows) with each canonical function (columns)."""
    within = np.concatenate(model.moments_.factors)
    scores = within @ model.canonical_.scalings
    lengths = np.outer(np.linalg.norm(within, axis=0), np.linalg.norm(scores, axis=0))
    correlations = np.divide(within.T @ scores, lengths, out=np.full(lengths.shape, np.nan), where=lengths > 0)
    return _by_function(correlations, pd.Index(model.features_, name="feature"))


def group_centroids(model: Any) -> pd.DataFrame:
    """The mean canonical score of each class (rows) on each function (columns)."""
    canonical = model.canonical_
    return _by_function(
        (model.moments_.means - canonical.centre) @ canonical.scalings, pd.Index(model.classes_, name="class")
    )


def classification_functions(model: Any, prevalence: Any = None) -> pd.DataFrame:
    """Fisher's linear function of each class (columns): a weight for each feature, and a last row "(constant)".

    The class whose function is highest is the most probable under LDA. The constants include the log of the
    model's prevalence, or of the one given; SPSS's default is equal ones.
    """
    free = model.model_.free_features
    moments = model.moments_.select(free)
    root = _within_root(moments) / np.sqrt(moments.counts.sum() - moments.n_classes)
    white = _whiten(root, moments.means)
    shares = model.prevalence_ if prevalence is None else parse_prevalence(prevalence, model.classes_)
    table = np.vstack([solve_triangular(root, white.T), log_or_minus_inf(shares) - (white**2).sum(axis=1) / 2])
    names = pd.Index([*(model.features_[j] for j in free), "(constant)"], name="feature")
    return pd.DataFrame(table, names, pd.Index(model.classes_, name="class"))


def _by_function(values: Array, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(values, index, pd.RangeIndex(1, values.shape[1] + 1, name="function"))


def feature_importance(model: Any) -> pd.DataFrame:
    """Which features separate the classes, the most important first.

    `f_alone` and `p_alone` test a feature by itself (one-way ANOVA). `partial_lambda`, `f_to_remove` and
    `p_to_remove` test what it adds to all the others; they are NaN when there are too few rows for that.
    The p-values are not adjusted for the number of features.
    """
    moments = model.model_.sample_moments
    between, df_between = moments.between_factor(), moments.n_classes - 1
    df_within = moments.counts.sum() - moments.n_classes
    with np.errstate(divide="ignore"):
        f_alone = (between**2).sum(axis=0) / moments.squares().sum(axis=0) * df_within / df_between
    try:
        within = _within_root(moments)
    except ValueError:
        partial = np.full(moments.n_features, np.nan)
    else:
        total = np.linalg.qr(np.vstack([within, between]), mode="r")
        partial = np.minimum(_inverse_diagonal(total) / _inverse_diagonal(within), 1)
    df_left = df_within - moments.n_features + 1
    f_to_remove = (1 / partial - 1) * df_left / df_between
    table = {
        "f_alone": f_alone,
        "p_alone": fdtrc(df_between, df_within, f_alone),
        "partial_lambda": partial,
        "f_to_remove": f_to_remove,
        "p_to_remove": fdtrc(df_between, df_left, f_to_remove),
    }
    frame = pd.DataFrame(table, index=pd.Index(model.features_, name="feature")[model.model_.free_features])
    return frame.sort_values(["f_to_remove", "f_alone"], ascending=False)


def _within_root(moments: Moments) -> Array:
    rows = moments.counts.sum()
    what = f"The pooled covariance, from {counted(rows, 'row')},"
    return _root(np.concatenate(moments.factors), rows - moments.n_classes, what)


def _root(factor: Array, degrees: float, what: str) -> Array:
    """The triangular square root of a scatter matrix that must be invertible."""
    n_features = factor.shape[1]
    if min(degrees, len(factor)) >= n_features:
        root = np.linalg.qr(factor, mode="r")
        if (np.abs(root.diagonal()) > _LEAST_PIVOT * np.linalg.norm(factor, axis=0)).all():
            return root
    raise ValueError(
        f"{what} is singular in {counted(n_features, 'feature')}, so this classical statistic is not "
        "defined. Use fewer features, and none that is constant within a class."
    )


def _whiten(root: Array, rows: Array) -> Array:
    return solve_triangular(root, rows.T, trans="T").T


def _inverse_diagonal(root: Array) -> Array:
    """The diagonal of the inverse of ``root.T @ root``."""
    return (solve_triangular(root, np.eye(len(root))) ** 2).sum(axis=1)
