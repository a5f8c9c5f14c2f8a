"""The tables and models behind the files here. Run it with a release on the path to write that release's files:

python tests/estimators/saved/cases.py FORMAT_VERSION
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_iris

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, Prior, load

FOLDER = Path(__file__).parent
REFER = pd.DataFrame(1 - np.eye(3), index=[0, 1, 2], columns=[0, 1, 2]).assign(refer=0.2)
FEW_DRAWS = {"draws": 100, "chains": 2, "random_state": 0}


def untidy():
    """Skewed columns, a constant one, a total and a text flag."""
    X, y = load_iris(return_X_y=True)
    X = pd.DataFrame(np.exp(X), columns=list("abcd")).assign(total=lambda table: table["a"] + table["b"])
    X.insert(0, "zero", 0.0)
    return X.assign(smoker=np.where(np.arange(150) % 7 < 2 + y, "Yes", "no")), y


def holed():
    X, y = untidy()
    X.iloc[::9, 2], X.iloc[::15, 3], X.iloc[::21, 6] = np.nan, np.nan, None
    return X, y


def few_rows():
    data = load_breast_cancer(as_frame=True)
    return data.data, data.target_names[data.target]


def wide():
    y = np.arange(60) % 2 == 0
    return np.sin(np.arange(60 * 220) ** 2.0).reshape(60, 220) + 0.15 * y[:, None], y


def plain():
    return load_iris(return_X_y=True)


# For each name: the table, the step between its training rows, and the estimator.
CASES = {
    "untidy_lda": (untidy, 3, PluginDiscriminant(costs=REFER, prevalence={0: 0.2, 1: 0.5, 2: 0.3})),
    "untidy_conjugate": (untidy, 3, ConjugateDiscriminant(costs=REFER)),
    "holed_qda": (holed, 1, PluginDiscriminant("separate", divisor="mle")),
    "holed_conjugate": (holed, 3, ConjugateDiscriminant()),
    "holed_lkj": (holed, 3, BayesianDiscriminant(costs=REFER, **FEW_DRAWS)),
    "few_rows_conjugate": (few_rows, 20, ConjugateDiscriminant(costs={"malignant": 10, "benign": 1})),
    "wide_conjugate": (wide, 5, ConjugateDiscriminant()),
    "reference_conjugate": (plain, 3, ConjugateDiscriminant("separate", prior="reference")),
    "given_prior_lkj": (plain, 5, BayesianDiscriminant("separate", prior=Prior(2, 0.5, mean=3), **FEW_DRAWS)),
    "command_line": (holed, 3, None),
}


def new_rows(name):
    return CASES[name][0]()[0][1::4]


def _fit(name, path):
    table, step, estimator = CASES[name]
    X, y = (part[::step] for part in table())
    if estimator is not None:
        estimator.fit(X, y).metadata_["source"] = {"bench": 3, "drift": float("inf")}
        return estimator.save(path)
    with tempfile.TemporaryDirectory() as folder:
        X.assign(kind=y).rename_axis("ID").to_csv(f"{folder}/train.csv")
        arguments = ["fit", f"{folder}/train.csv", "--target", "kind", "--method", "conjugate", "--out", path]
        return subprocess.run([sys.executable, "-P", "-m", "bayesdecide", *arguments], check=True)


if __name__ == "__main__":
    prefix, decisions = f"v{sys.argv[1]}", {}
    for name in CASES:
        _fit(name, path := FOLDER / f"{prefix}_{name}.nc")
        rows = new_rows(name)
        if name == "command_line":
            rows["smoker"] = rows["smoker"].map({"no": 0, "Yes": 1})
        decisions[name] = load(path).decide(rows).reset_index(drop=True)
    table = pd.concat(decisions, names=["case", "row"]).filter(regex="^(?!.*_(low|high)$)(action|p_|expected|typical)")
    table.to_csv(FOLDER / f"{prefix}_cases.csv", float_format="%.12g")
