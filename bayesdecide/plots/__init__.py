"""Plots. Each takes an optional `ax`, returns the matplotlib axes, and leaves global settings alone."""

from bayesdecide.plots.cases import plot_cases
from bayesdecide.plots.curves import (
    plot_calibration,
    plot_cost_by_ratio,
    plot_cost_by_threshold,
    plot_net_benefit,
    plot_reject_curve,
    plot_roc,
)
from bayesdecide.plots.features import plot_explanation, plot_panels
from bayesdecide.plots.parameters import plot_correlations, plot_ellipses
from bayesdecide.plots.regions import plot_regions
from bayesdecide.plots.scores import plot_learning_curves, plot_scores

__all__ = [
    "plot_calibration",
    "plot_cases",
    "plot_correlations",
    "plot_cost_by_ratio",
    "plot_cost_by_threshold",
    "plot_ellipses",
    "plot_explanation",
    "plot_learning_curves",
    "plot_net_benefit",
    "plot_panels",
    "plot_regions",
    "plot_reject_curve",
    "plot_roc",
    "plot_scores",
]
