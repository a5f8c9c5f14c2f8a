"""Tables with categories, limits, holes, subjects and covariates, beside a forest on the same table."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide import ConjugateDiscriminant
from bayesdecide.arrays import Array
from benchmarks.scores import peer_probabilities, tuned_logistic
from benchmarks.timing import Result, process, race, simulated


def study_table(n_rows: int) -> tuple[pd.DataFrame, Array]:
    """Eight skewed measurements, two flags and two categories."""
    X, y, _ = simulated(n_rows, 12, 2)
    table = pd.DataFrame(np.exp(X / 2)).add_prefix("x")
    flags = {name: table[name] > 1.5 for name in ("x8", "x9")}
    levels = {name: pd.qcut(table[name], 4, list("abcd")).astype(str) for name in ("x10", "x11")}
    return table.assign(**flags, **levels), y


def fit_and_decide(X: pd.DataFrame, y: Array, groups: Any = None, covariates: Any = None) -> None:
    ConjugateDiscriminant(covariates=covariates).fit(X, y, groups=groups).decide(X, groups=groups)


def study_tables() -> Iterator[Result]:
    for n_rows in (60, 600):
        (X, y), size = study_table(n_rows), f"{n_rows} x 12"
        dummies = pd.get_dummies(X).astype(float)
        peer = {"`LogisticRegressionCV`": partial(tuned_logistic(y).fit, dummies, y)}
        yield race("Fit, categories", size, partial(ConjugateDiscriminant().fit, X, y), peer, 2)
        limited = X.assign(**{name: X[name].astype(object).where(X[name] > 0.7, "<0.7") for name in ("x0", "x1")})
        holed = X.assign(x0=X["x0"].where(X.index % 5 > 0), x10=X["x10"].where(X.index % 7 > 0))
        cases = {
            "categories": partial(fit_and_decide, X, y),
            "and holes": partial(fit_and_decide, holed, y),
            "and limits": partial(fit_and_decide, limited, y),
            "and subjects": partial(fit_and_decide, X, y, groups=np.arange(n_rows) // 6 * 2 + y),
            "and covariates": partial(fit_and_decide, X, y, covariates=["x0", "x10"]),
        }
        for name, work in cases.items():
            forest = {"Forest": partial(peer_probabilities, "forest", X, y, X)}
            yield race(f"Fit and `decide`, {name}", size, work, forest, 2)
        with tempfile.TemporaryDirectory() as folder:
            limited.assign(state=y).to_csv(f"{folder}/study.csv", index=False)
            fit = ["fit", f"{folder}/study.csv", "--target", "state", "--method", "conjugate", "--out", f"{folder}/m"]
            for command in (fit, ["decide", f"{folder}/m", f"{folder}/study.csv"]):
                yield Result(
                    f"`bayesdecide {command[0]}`, with limits", size, *process(["-m", "bayesdecide", *command])
                )
