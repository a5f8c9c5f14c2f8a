import csv
import json
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayesdecide.tables import write_table, writing

FRAME = pd.DataFrame({"=id": ["=1+1", "@a", "-2", "{=A1}", "é"], "x": [-1.5, 0.1 + 0.2, np.nan, 1e-300, 2]})


def test_csv_keeps_text_from_running_and_numbers_exact(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()))
    assert [row[0] for row in rows] == ["'=id", "'=1+1", "'@a", "-2", "{=A1}", "é"]
    assert [row[1] for row in rows] == ["x", "-1.5", "0.30000000000000004", "", "1e-300", "2.0"]


def test_json_is_strict_and_exact(tmp_path):
    write_table(FRAME, tmp_path / "out.JSON")
    records = json.loads((tmp_path / "out.JSON").read_text(encoding="utf-8"))
    assert records[:3] == [
        {"=id": "=1+1", "x": -1.5},
        {"=id": "@a", "x": 0.1 + 0.2},
        {"=id": "-2", "x": None},
    ]


def test_workbook_cells_have_their_types(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(x, "s") for x in ["=id", *FRAME["=id"]]]
    assert (sheet["B2"].value, sheet["B4"].value) == (-1.5, None)


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def interrupt(frame, file, format):
        file.write("half")
        raise KeyboardInterrupt

    path = tmp_path / "out.csv"
    path.write_text("earlier")
    monkeypatch.setattr(writing, "print_table", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_table(FRAME, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_workbook_dates_are_dates_and_no_cell_loses_a_part(tmp_path):
    kept = [datetime(2024, 1, 1, 8, 30), time(8, 30), timedelta(hours=30), True, "<r>a</r>"]
    as_text = [datetime(2024, 1, 1, tzinfo=UTC), date(1850, 2, 3), 12345678901234567891, [1, 2]]
    write_table(pd.DataFrame({"day": pd.Timestamp("2024-01-01"), "x": [*kept, *as_text]}), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert sheet["A2"].value == datetime(2024, 1, 1)
    texts = ["2024-01-01T00:00:00+00:00", "1850-02-03", "12345678901234567891", "[1, 2]"]
    assert [cell.value for cell in sheet["B"]] == ["x", *kept, *texts]


def test_a_cell_too_long_for_a_workbook_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"Row 2 of column 'remark' has 40,000 characters.*CSV"):
        write_table(pd.DataFrame({"remark": ["a", "a" * 40_000], "x": 1}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_format_that_is_only_read_is_not_faked(tmp_path):
    with pytest.raises(ValueError, match="not xls"):
        write_table(FRAME, tmp_path / "out.xls")
