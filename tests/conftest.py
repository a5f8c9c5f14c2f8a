from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of public reference tables beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference tables are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def dataset(shared):
    """Read a reference table as (features, labels)."""

    def read(name):
        table = pd.read_csv(shared / "data" / f"{name}.csv")
        if "student" in table:
            table["student"] = (table["student"] == "Yes").astype(float)
        return table.drop(columns="class"), table["class"]

    return read


@pytest.fixture
def iris():
    from sklearn.datasets import load_iris

    data = load_iris()
    columns = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    return pd.DataFrame(data.data, columns=columns), pd.Series(data.target_names[data.target], name="species")
