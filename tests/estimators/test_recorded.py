"""Probabilities on public tables, as commit 5b472b4 gave them. Running this file records them anew."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant

RECORD = Path(__file__).with_name("recorded.csv")
TABLES = "biopsy crabs cushings fgl fish ionosphere olive penguins salmon thyroid vehicle wine".split()  # noqa: SIM905
MODELS = {
    "lda": PluginDiscriminant(),
    "reference": ConjugateDiscriminant("shared", prior="reference"),
    "conjugate": ConjugateDiscriminant(),
    "lkj": BayesianDiscriminant(random_state=0),
}


def results(model, X, y):
    """The first class's probability on the most doubtful new rows, then on some training rows left out."""
    step = max(len(y) // 80, 1)
    model.fit(X[::step], y[::step])
    new = X[1::3].reset_index(drop=True)
    new.iloc[::4, 0] = np.nan
    table = model.decide(new)
    found = pd.DataFrame({"p": table.iloc[:, 2], "error": table.get("mc_error", 0.0)})
    if isinstance(model, BayesianDiscriminant):
        return found
    left_out = pd.DataFrame({"p": model.loo_proba(X[::step], y[::step])[:, 0], "error": 0.0})
    return pd.concat([found, left_out], ignore_index=True)


@pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("method", MODELS)
def test_the_recorded_probabilities_hold(dataset, name, method):
    recorded = pd.read_csv(RECORD).query("table == @name and method == @method").set_index("row")
    found = results(MODELS[method], *dataset(name)).loc[recorded.index]
    assert len(recorded) > 5
    np.testing.assert_array_less(
        (found["p"] - recorded["p"]).abs(), 1e-9 + 5 * np.hypot(found["error"], recorded["error"])
    )


if __name__ == "__main__":
    records = {}
    for name in TABLES:
        table = pd.read_csv(Path(__file__).parents[3] / "shared" / "data" / f"{name}.csv")
        for method, model in MODELS.items():
            found = results(model, table.drop(columns="class"), table["class"])
            records[name, method] = found.loc[(found["p"] - 0.5).abs().nsmallest(12).index]
    pd.concat(records, names=["table", "method", "row"]).to_csv(RECORD, float_format="%.12g")
