"""What fit prints: how the rule does on its training rows, and where its decisions change."""

from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.cli.console import note
from bayesdecide.data.cells import Cells
from bayesdecide.decision import best_action
from bayesdecide.estimators import PluginDiscriminant
from bayesdecide.fitted.actions import quick_probabilities, with_close_calls_in_full
from bayesdecide.messages import quoted
from bayesdecide.scoring.result import evaluate_proba
from bayesdecide.tables import Training

MOST_TERMS = 30


def assess(model: Any, training: Training, loo: bool) -> tuple[pd.DataFrame, str]:
    """The confusions as a table with a row per truth and action, and as text with the boundary."""
    X, y = training.X, training.y
    rows = model.model_, model.used_cells(X), model.prevalence_
    probabilities = {"apparent": with_close_calls_in_full(*rows, model.costs_.values, quick_probabilities(*rows))}
    if loo:
        try:
            probabilities["leave-one-out"] = model.loo_proba(X, y, groups=training.groups)
        except ValueError as error:
            note([f"There is no leave-one-out result. {error}"])
    if loo and training.groups is not None:
        note(["Leave-one-out holds each subject out whole, and decides each of its rows alone."])
    tables, paragraphs = {}, []
    for name, proba in probabilities.items():
        result = evaluate_proba(y, proba, model.classes_, costs=model.costs_, prevalence=model.prevalence_)
        cost = result.weights @ result.losses["cost"].values
        tables[name] = result.confusion.stack().rename("rows")
        paragraphs.append(
            f"{name.capitalize()} confusion (rows: truth, columns: action)\n"
            f"{result.confusion.rename_axis(index=None, columns=None).to_string()}\n"
            f"Expected cost per case, at the prevalences above: {cost:.4g}"
        )
    if boundary := describe_boundary(model, X):
        paragraphs.append(f"Boundary{', at average covariates' if model.schema_.covariates else ''}: {boundary}")
    return pd.concat(tables, names=["estimate"]).reset_index(), "\n\n".join(paragraphs)


def describe_boundary(model: Any, X: pd.DataFrame) -> str:
    """A formula for two plug-in classes, or the cut points of any rule on one feature; else nothing."""
    n_features, named_levels = len(model.features_), [model.schema_.names[j] for j in model.schema_.categories]
    has_formula = isinstance(model, PluginDiscriminant) and len(model.classes_) == 2
    if has_formula and (n_features <= MOST_TERMS if model.covariance == "shared" else 1 < n_features <= 3):
        try:
            return str(model.boundary())
        except ValueError as error:  # One action is always best.
            return str(error)
    return _cut_points(model, X) if n_features == 1 and model.features_[0] not in named_levels else ""


def _cut_points(model: Any, X: pd.DataFrame) -> str:
    (name,) = model.features_

    def actions(values: Array) -> Array:
        return best_action(model.predict_proba(Cells(values[:, None])), model.costs_.values)[0]

    seen = model.used_values(X)
    grid = np.linspace(np.nanmin(seen), np.nanmax(seen), 1001)
    chosen = actions(grid)
    changes = np.flatnonzero(np.diff(chosen))
    low, high = grid[changes], grid[changes + 1]
    for _ in range(16 if len(changes) else 0):
        middle = (low + high) / 2
        is_below = actions(middle) == chosen[changes]
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    labels = [quoted(model.costs_.actions[k]) for k in [chosen[0], *chosen[changes + 1]]]
    steps = "".join(f", {label} above {cut:.5g}" for label, cut in zip(labels[1:], low, strict=True))
    return f"As {name} rises from {grid[0]:.5g} to {grid[-1]:.5g}, decide {labels[0]}{steps or ' throughout'}"
