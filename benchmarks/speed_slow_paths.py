"""Jobs that could be slow, each beside the plain job that should bound it; and each estimator near its limits."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import bayesdecide as bd
from benchmarks.data import FOLDER
from benchmarks.speed_workflow import write_csv
from benchmarks.timing import Result, process, race, simulated

AT_THE_LIMIT = """
import sys, bayesdecide as bd, benchmarks.timing as timing
X, y, _ = timing.simulated(*map(int, sys.argv[2:]))
getattr(bd, sys.argv[1])().fit(X, y).decide(X[:100])
"""


def _bayesian() -> dict[str, bd.ConjugateDiscriminant | bd.BayesianDiscriminant]:
    return {"conjugate": bd.ConjugateDiscriminant(), "LKJ": bd.BayesianDiscriminant(random_state=0, progress=False)}


def holes() -> Iterator[Result]:
    X, y, _ = simulated(2060, 17, 2)
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.25, np.nan, X)
    for name, model in {"plug-in": bd.PluginDiscriminant(), **_bayesian()}.items():
        model.fit(X[-60:], y[-60:])
        for n_rows in (200, 2000):
            ours, complete = partial(model.decide, holed[:n_rows]), partial(model.decide, X[:n_rows])
            yield race(f"`decide`, 25% holes, {name}", f"{n_rows:,} x 17", ours, {"Complete rows": complete}, 1 / 10)


def error_rates() -> Iterator[Result]:
    for n_features, n_classes in [(14, 2), (14, 5), (14, 10), (14, 20), (60, 2)]:
        X, y, _ = simulated(10_000, n_features, n_classes)
        for name, model in _bayesian().items():
            model.fit(X[: 20 * n_classes], y[: 20 * n_classes])
            size, peer = f"{n_features} features, {n_classes} classes", partial(model.decide, X)
            yield race(f"`error_rates`, {name}", size, model.error_rates, {"`decide`, 10,000 rows": peer}, 1 / 3)


def fit_command() -> Iterator[Result]:
    """The peer is a process that reads the same file and fits the same model, and does no more."""
    with tempfile.TemporaryDirectory() as folder:
        tables = [(*write_csv(folder, (100_000, 10, 3)), "y", 2)]
        if (glass := FOLDER.parent / "saved-tables" / "glass_replicates.csv").exists():
            tables.append((glass, glass.name, "class", 8))
        for table, size, target, most in tables:
            ours = process(["-m", "bayesdecide", "fit", table, "--target", target, "--out", Path(folder, "model.nc")])
            alone, _ = process(["-c", FIT_ALONE, table, target])
            yield Result("`bayesdecide fit`", size, *ours, "Reading and fitting", alone, 1 / most)


FIT_ALONE = """
import sys, bayesdecide as bd, bayesdecide.tables as tables
rows = tables.select_training(tables.open_table(sys.argv[1]), sys.argv[2])
bd.BayesianDiscriminant(random_state=0).fit(rows.X, rows.y, groups=rows.groups)
"""


def limits() -> Iterator[Result]:
    shapes = {
        "PluginDiscriminant": [(5000, 2000, 2), (20_000, 10, 1000)],
        "ConjugateDiscriminant": [(2000, 2000, 2), (100, 100_000, 2), (2000, 200, 200)],
        "BayesianDiscriminant": [(400, 120, 2), (2000, 25, 200)],
    }
    for name, own in shapes.items():
        for shape in own:
            size = "{:,} x {:,}, {} classes".format(*shape)
            yield Result(f"`{name}`: fit, and `decide` 100 rows", size, *process(["-c", AT_THE_LIMIT, name, *shape], 1))
