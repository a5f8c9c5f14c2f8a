"""Comparison, studies, files and the report, through Python and through the command line."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, compare, read_table, study
from bayesdecide import load as load_model
from bayesdecide.report import write_report
from benchmarks.data import load
from benchmarks.speed_lkj import textbook_repeat_fit
from benchmarks.timing import Result, process, race, simulated

# Small, usual, and ten times the usual in rows, in features and in classes.
SHAPES = [(20, 3, 2), (150, 6, 3), (1500, 6, 3), (150, 60, 3), (1500, 6, 30)]
SCIKIT_LEARN_SCRIPT = """
import pickle, sys, pandas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
table = pandas.read_csv(sys.argv[1])
pickle.dump(LinearDiscriminantAnalysis().fit(table.drop(columns="y"), table["y"]), open(sys.argv[2], "wb"))
"""


def write_csv(folder: str, shape: tuple[int, int, int]) -> tuple[Path, str]:
    X, y, size = simulated(*shape)
    path = Path(folder, "table.csv")
    pd.DataFrame(X.round(4)).add_prefix("x").assign(y=[f"c{k}" for k in y]).to_csv(path, index=False)
    return path, size


def in_python() -> Iterator[Result]:
    ours = race("", "", partial(compare, *load("wine"), progress=False))
    seconds, _, stopped = textbook_repeat_fit("wine", "shared")
    yield Result("`compare`", "wine", ours.seconds, ours.megabytes, "Two textbook fits", 2 * seconds, 1, None, stopped)
    with tempfile.TemporaryDirectory() as folder:
        for shape in SHAPES:
            X, y, size = simulated(*shape)
            comparing = partial(compare, X, y, exclude="lkj", progress=False)
            yield race("`compare` without LKJ", size, comparing)
            yield race("`write_report`", size, partial(write_report, comparing(), Path(folder, "report.html"), X))
        X, y, size = simulated(*SHAPES[1])
        yield race("`study`, 50 replicates", size, partial(study, X, y, progress=False))
        for model in (PluginDiscriminant(), ConjugateDiscriminant(), BayesianDiscriminant(random_state=0)):
            path, name = Path(folder, "model.nc"), type(model).__name__
            yield race(f"`{name}.save`", size, partial(model.fit(X, y).save, path))
            yield race(f"`load` of a `{name}`", size, partial(load_model, path))
        for shape in [SHAPES[1], (100_000, 10, 3), (100, 5000, 2)]:
            path, size = write_csv(folder, shape)
            yield race("`read_table`", size, partial(read_table, path), {"`read_csv`": partial(pd.read_csv, path)})


def commands() -> Iterator[Result]:
    def command(*words: object, repeats: int = 1) -> tuple[float, float]:
        return process(["-m", "bayesdecide", *words], repeats)

    yield Result(
        "`--help`", "", *command("--help", repeats=5), "`import pandas`", process(["-c", "import pandas"], 5)[0], 1
    )
    with tempfile.TemporaryDirectory() as folder:
        model, report = Path(folder, "model.nc"), Path(folder, "report.html")
        for shape in [SHAPES[1], (100_000, 10, 3)]:
            table, size = write_csv(folder, shape)
            script, _ = process(["-c", SCIKIT_LEARN_SCRIPT, table, model])
            for method in ("plugin", "conjugate", "bayes"):
                fit = command("fit", table, "--target", "y", "--method", method, "--out", model, repeats=2)
                peer = ("scikit-learn script", script) if method == "plugin" else ()
                yield Result(f"`fit --method {method}`", size, *fit, *peer)
                yield Result(f"`decide`, {method}", size, *command("decide", model, table))
        table, size = write_csv(folder, SHAPES[1])
        yield Result("`compare --report`", size, *command("compare", table, "--target", "y", "--report", report))
        yield Result("`study`", size, *command("study", table, "--target", "y"))
        yield Result("`demo`", "", *command("demo"))
