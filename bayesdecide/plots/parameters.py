"""What a model believes of each class: ellipses and correlations, before and after the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.special import ndtri

from bayesdecide.arrays import Array, diagonal, outer
from bayesdecide.options import check_count
from bayesdecide.plots.plane import Plane
from bayesdecide.plots.style import (
    GREY,
    INK,
    Legend,
    axes,
    colour,
    finish,
    key,
    marker,
    name_rows,
    rows_height,
    short,
)

_DRAWS = 240
_THIN_ELLIPSES = 60  # Shared among the classes.
_RADIUS = np.sqrt(-2 * np.log(1 - 0.9))  # Holds 90% of a Gaussian in two dimensions.


def plot_ellipses(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    features: Any = None,
    prior: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The ellipse that holds 90% of each Gaussian class, with a thin one for each of some posterior draws.

    Under a power transform or heavy tails the ellipses show each class's centre and local shape.

    Parameters
    ----------
    model, X, y, features
        As in `plot_regions`, with two features.
    prior : bool
        Draw from the prior instead. `BayesianDiscriminant` only.
    """
    plane = Plane.of(model, X, y, features, shows_flags=False)
    if len(plane.names) < 2:
        raise ValueError("Ellipses need two features. For one, use plot_regions.")
    if prior and not hasattr(model, "sample_prior_predictive"):
        raise ValueError("Only BayesianDiscriminant draws from its prior; leave out prior=True.")
    means, covariances = _prior_draws(model) if prior else model.parameter_draws(_DRAWS)
    means, covariances = (
        means[..., plane.positions],
        covariances[..., plane.positions, :][..., plane.positions],
    )
    some = np.random.default_rng(0).permutation(len(means))[: _THIN_ELLIPSES // len(plane.classes) + 1]

    ax = axes(ax)
    legend = plane.draw_rows(ax)
    for k, label in enumerate(plane.classes):
        if len(means) > 1:
            outlines = _outlines(means[some, k], covariances[some, k])
            ax.add_collection(LineCollection(list(outlines), colors=colour(k), lw=0.6, alpha=0.3))
        if not prior:
            medians = (np.median(draws[:, k], axis=0, keepdims=True) for draws in (means, covariances))
            ax.plot(*_outlines(*medians)[0].T, color=colour(k), linewidth=2)
        if y is None:
            legend.append((key(color=colour(k), linewidth=2), short(label)))
    ax.autoscale_view()
    if len(means) > 1:
        legend.append((key(color=GREY, linewidth=0.6), "prior draws" if prior else "posterior draws"))
    return finish(ax, short(plane.names[0]), short(plane.names[1]), legend)


def plot_correlations(model: Any, *, most: int = 10, ax: Axes | None = None) -> Axes:
    """The `most` strongest correlations within classes: posterior medians and 90% intervals.

    Each interval also spans the classical one about the sample's own correlation, which a cross marks. For
    `BayesianDiscriminant` a grey bar holds 90% of the prior. Classes that share a covariance are drawn as one.
    """
    names, moments = model.features_, model.moments_
    if len(names) < 2:
        raise ValueError("Correlations need at least two features, and this model has one.")
    covariances = model.parameter_draws(_DRAWS)[1]
    is_shared = bool((covariances == covariances[:, :1]).all())
    factors = [np.concatenate(moments.factors)] if is_shared else moments.factors
    posterior = _correlations(covariances[:, : len(factors)])
    owners, (first, second) = model.schema_.owners[model.model_.screening.kept], np.triu_indices(len(names), 1)
    # The levels of one category exclude each other, which is no finding.
    strengths = np.where(owners[first] == owners[second], 0, np.abs(posterior.mean(axis=0)).mean(axis=0))
    strongest = np.argsort(-strengths)[: check_count("most", most, 1)]
    sample = _correlations(np.array([factor.T @ factor for factor in factors]))[:, strongest]
    dof = np.maximum(moments.counts - 1, 0)
    low, median, high = correlation_limits(posterior[..., strongest], sample, dof.sum() if is_shared else dof[:, None])
    rows = np.arange(len(strongest))

    ax = axes(ax, rows_height(len(rows) * min(len(factors) + 1, 4) // 2))
    legend: Legend = []
    for k, label in enumerate(["all classes"] if is_shared else model.classes_.tolist()):
        heights = rows + 0.7 * ((k + 0.5) / len(factors) - 0.5)
        ax.hlines(heights, low[k], high[k], color=colour(k), linewidth=1.6, zorder=2)
        dots = ax.scatter(median[k], heights, color=colour(k), marker=marker(k), s=22, zorder=3)
        crosses = ax.scatter(sample[k], heights, color=INK, marker="x", s=16, linewidths=0.9, zorder=4)
        legend.append((dots, short(label)))
    legend.append((crosses, "in the sample"))
    if hasattr(model, "sample_prior_predictive"):
        prior = _correlations(_prior_draws(model)[1])[..., strongest]
        start, end = np.quantile(prior, [0.05, 0.95], axis=(0, 1))
        legend.append((ax.barh(rows, end - start, 0.84, start, color=GREY, alpha=0.18), "prior"))
    ax.axvline(0, color=GREY, linewidth=0.6)
    ax.set_xlim(-1.03, 1.03)
    pairs = np.column_stack([first, second])[strongest]
    name_rows(ax, (f"{short(names[i])} and\n{short(names[j])}" for i, j in pairs))
    return finish(ax, "Correlation within class" + ", with 90% interval" * (len(posterior) > 1), "", legend)


def correlation_limits(draws: Array, sample: Array, dof: Array) -> tuple[Array, Array, Array]:
    """The posterior median between 90% limits. Priors that decide well pull correlations to 0 too firmly to be
    believed of any one, so the limits take in Fisher's.
    """
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95], axis=0)
    if len(draws) == 1:
        return low, median, high
    centre, reach = np.arctanh(np.clip(sample, -0.999999, 0.999999)), ndtri(0.95) / np.sqrt(np.maximum(dof - 2, 1e-3))
    return np.fmin(low, np.tanh(centre - reach)), median, np.fmax(high, np.tanh(centre + reach))


def _prior_draws(model: Any) -> tuple[Array, Array]:
    """Means and covariances, laid out as `parameter_draws` does."""
    prior = model.sample_prior_predictive(draws=_DRAWS)["prior"]
    means, sd, corr = (prior[name].to_numpy()[0] for name in ("mu", "sd", "corr"))
    shape = (*means.shape, means.shape[-1])
    return means, np.broadcast_to((corr * outer(sd)).reshape(len(means), -1, *shape[2:]), shape)


def _outlines(means: Array, covariances: Array) -> Array:
    """Points around each draw's ellipse, as (draw, point, feature)."""
    angles = np.linspace(0, 2 * np.pi, 61)
    sd = np.sqrt(diagonal(covariances))
    phase = np.arccos(np.clip(covariances[:, 0, 1] / sd.prod(axis=1), -1, 1))[:, None] / 2
    unit = np.stack([np.cos(angles + phase), np.cos(angles - phase)], axis=-1)
    return means[:, None] + _RADIUS * sd[:, None] * unit


def _correlations(covariances: Array) -> Array:
    """The correlation of each pair of features, along the last axis; NaN where one of them is constant."""
    first, second = np.triu_indices(covariances.shape[-1], 1)
    sd = np.sqrt(diagonal(covariances))
    with np.errstate(invalid="ignore"):
        return covariances[..., first, second] / (sd[..., first] * sd[..., second])
