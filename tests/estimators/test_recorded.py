"""Classical probabilities on public tables, as commit 5b472b4 gave them. Running this file records them anew."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesdecide import ConjugateDiscriminant, PluginDiscriminant

RECORD = Path(__file__).with_name("recorded.csv")
TABLES = "biopsy crabs cushings fgl fish ionosphere olive penguins salmon thyroid vehicle wine".split()  # noqa: SIM905
WITH_HOLES = ["biopsy", "fish", "penguins"]
MODELS = {
    "lda": PluginDiscriminant(),
    "reference": ConjugateDiscriminant("shared", prior="reference"),
}
# The reference prior imputes holes at random, and no release promises the same draws.
CASES = [(name, method) for name in TABLES for method in MODELS if method == "lda" or name not in WITH_HOLES]


def results(model, X, y):
    """The first class's probability on new rows, then on training rows left out."""
    step = max(len(y) // 80, 1)
    model.fit(X[::step], y[::step])
    new = X[1::3].reset_index(drop=True)
    new.iloc[::4, 0] = np.nan
    proba = model.predict_proba(new)
    if not X.isna().any(axis=None):  # The record's rows with holes were left out without estimating the holes again.
        proba = np.concatenate([proba, model.loo_proba(X[::step], y[::step])])
    return pd.DataFrame({"p": proba[:, 0]})


@pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
@pytest.mark.parametrize(("name", "method"), CASES)
def test_the_recorded_probabilities_hold(dataset, name, method):
    recorded = pd.read_csv(RECORD).query("table == @name and method == @method").set_index("row")
    X, y = dataset(name)
    found = results(MODELS[method], X, y).loc[recorded.index]
    assert len(recorded) > 5
    np.testing.assert_allclose(found["p"], recorded["p"], atol=1e-9, rtol=0)


if __name__ == "__main__":
    records = {}
    for name, method in CASES:
        table = pd.read_csv(Path(__file__).parents[3] / "shared" / "data" / f"{name}.csv")
        found = results(MODELS[method], table.drop(columns="class"), table["class"])
        records[name, method] = found.loc[(found["p"] - 0.5).abs().nsmallest(12).index]
    pd.concat(records, names=["table", "method", "row"]).to_csv(RECORD, float_format="%.12g")
