"""Tables with categories, limits, holes, subjects and covariates, beside a forest on the same table."""

import tempfile
from collections.abc import Iterator
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesdecide as bd
from bayesdecide.arrays import Array
from benchmarks.data import UNSEEN_SETS, small_sample
from benchmarks.scores import peer_probabilities
from benchmarks.timing import Result, Work, process, race, simulated


def study_table(n_rows: int) -> tuple[pd.DataFrame, Array]:
    """Eight skewed measurements, two flags and two categories."""
    X, y, _ = simulated(n_rows, 12, 2)
    table = pd.DataFrame(np.exp(X / 2)).add_prefix("x")
    flags = {name: table[name] > 1.5 for name in ("x8", "x9")}
    levels = {name: pd.qcut(table[name], 4, list("abcd")).astype(str) for name in ("x10", "x11")}
    return table.assign(**flags, **levels), y


def fit_and_decide(X: pd.DataFrame, y: Array, groups: Any, interval: float | None) -> None:
    bd.ConjugateDiscriminant().fit(X, y, groups=groups).decide(X, groups=groups, interval=interval)


def with_limits(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(**{name: X[name].astype(object).where(X[name] > 0.7, "<0.7") for name in ("x1", "x2")})


def with_holes(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(x0=X["x0"].where(X.index % 5 > 0), x10=X["x10"].where(X.index % 7 > 0))


def subjects_of(y: Array) -> Array:
    """About three rows each."""
    return np.arange(len(y)) // 6 * 2 + y


def beside_a_forest() -> Iterator[Result]:
    """The forest gives no intervals, so each job is timed both with and without them."""
    tables: dict[str, tuple[pd.DataFrame, Array, Any]] = {}
    for n_rows in (60, 600):
        X, y = study_table(n_rows)
        tables |= {
            f"{n_rows} x 12, categories": (X, y, None),
            f"{n_rows} x 12, and holes": (with_holes(X), y, None),
            f"{n_rows} x 12, and limits": (with_limits(X), y, None),
            f"{n_rows} x 12, and subjects": (X, y, subjects_of(y)),
        }
    for name, source in UNSEEN_SETS.items():
        X, y = source.read()
        train, _ = small_sample(y, 30, seed=0)
        tables[f"{name}, {len(train)} x {X.shape[1]}"] = X.iloc[train], y[train], None
    for size, (X, y, groups) in tables.items():
        numbers = study_table(len(y))[0] if "limits" in size else X
        forest = {"Forest": partial(peer_probabilities, "forest", numbers, y, numbers)}
        yield race("Fit and `decide`", size, partial(fit_and_decide, X, y, groups, 0.9), forest, 5)
        yield race("The same, `interval=None`", size, partial(fit_and_decide, X, y, groups, None), forest)


def every_feature() -> Iterator[Result]:
    """On a table that has categories, holes, limits and subjects all at once."""
    for n_rows in (60, 600):
        X, y = study_table(n_rows)
        X, groups, size = with_holes(with_limits(X)), subjects_of(y), f"{n_rows} x 12"
        for model in (bd.ConjugateDiscriminant(), bd.BayesianDiscriminant(random_state=0, progress=False)):
            with tempfile.TemporaryDirectory() as folder:
                for name, work in _jobs(model, X, y, groups, Path(folder, "report.html")).items():
                    yield race(f"`{name}`, {type(model).__name__}", size, work)
        with tempfile.TemporaryDirectory() as folder:
            table, saved, report = (Path(folder, name) for name in ("study.csv", "model.nc", "report.html"))
            X.assign(state=y, patient=groups).to_csv(table, index=False)
            commands = {
                "fit": ["fit", table, "--target", "state", "--out", saved],
                "fit --report": ["fit", table, "--target", "state", "--report", report],
                "decide": ["decide", saved, table],
                "decide --explain --next-test": ["decide", saved, table, "--explain", "--next-test"],
                "validate --report": ["validate", saved, table, "--report", report],
                "update": ["update", saved, table, "--out", Path(folder, "more.nc")],
                "panel": ["panel", table, "--target", "state"],
                "compare": ["compare", table, "--target", "state"],
                "study --model": ["study", "--model", saved, "--replicates", 20, "--width", 0.1],
            }
            for name, words in commands.items():
                yield Result(f"`bayesdecide {name}`", size, *process(["-m", "bayesdecide", *words], 1))


def _jobs(model: Any, X: pd.DataFrame, y: Array, groups: Array, report: Path) -> dict[str, Work]:
    jobs: dict[str, Work] = {
        "fit": partial(model.fit, X, y, groups=groups),
        "decide": partial(model.decide, X),
        "explain": partial(model.explain, X),
        "next_test": partial(model.next_test, X),
        "loo_proba": partial(model.loo_proba, X, y, groups=groups),
        "error_rates": model.error_rates,
        "error_rate_draws": model.error_rate_draws,
        "update": lambda: copy(model).update(X, y, groups=groups),
        "validate": lambda: str(bd.validate(model, X, y, groups=groups)),
        "panels": lambda: str(bd.panels(model, X, y, groups=groups, progress=False)),
        "points_card": partial(bd.points_card, model),
        "estimate_prevalence": partial(bd.estimate_prevalence, model, X),
        "prior_sensitivity": partial(bd.prior_sensitivity, model, X),
        "inference_data": partial(model.inference_data, X, y),
        "write_report": partial(bd.write_report, model, report, X, y, groups=groups),
    }
    if hasattr(model, "pymc_model"):
        jobs["pymc_model"] = partial(model.pymc_model, X, y, groups=groups)
    return jobs
