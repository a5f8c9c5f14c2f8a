import sys

import pandas as pd
import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text as a file and return its path."""

    def save(text, encoding="utf-8", name="table.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def weighted_spss(tmp_path):
    """Save six rows, weighted by the column n, with the third filtered out."""
    import pyreadstat

    def save(weights):
        columns = {"remark": "r" * 20, "x": [1.5, 2.5, 3, 4.5, 5, 7.5], "n": weights, "class": list("aaabbb")}
        frame = pd.DataFrame(columns | {"filter_$": [1, 1, 0, 1, 1, 1]})
        path, labels = tmp_path / "study.sav", {"filter_$": {0: "Not Selected", 1: "Selected"}}
        described = {"column_labels": {"x": "Length"}, "missing_ranges": {"x": [99]}}
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, **described)
        # pyreadstat writes no weights. The remark fills three records and x one, so n is the fifth.
        data = path.read_bytes()
        path.write_bytes(data[:76] + (5).to_bytes(4, sys.byteorder) + data[80:])
        return path

    return save
