import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayesdecide.tables import open_table, read_table, select_training

ROWS = [["x", "y", "class"], [1.5, 2, "a"], [0.1 + 0.7, 3, "a"], [3.5, 5, "b"], [4.5, 4, "b"]]
EXPECTED = pd.DataFrame(ROWS[1:], columns=ROWS[0])


@pytest.fixture
def workbook(tmp_path):
    def save(edit=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if edit:
            edit(sheet)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_finds_an_offset_table_behind_a_sheet_of_notes(workbook):
    rows = [["Results"], [], *([None, *row] for row in ROWS), [None, 10.3, 14, "Total"]]
    frame = read_table(workbook(About=[["Version", 2]], Data=rows))
    pd.testing.assert_frame_equal(frame, EXPECTED, check_exact=True)


def test_two_sheets_of_data_need_a_choice(workbook):
    path = workbook(train=ROWS, new=[row[:2] for row in ROWS[:3]])
    with pytest.raises(ValueError, match=r"'train', 'new'.*`sheet`"):
        read_table(path)
    assert len(read_table(path, sheet="NEW")) == len(read_table(path, sheet=2)) == 2
    assert len(open_table(path, wanted=["class"]).frame) == 4
    with pytest.raises(ValueError, match="no sheet 'old'"):
        read_table(path, sheet="old")


def test_merged_labels_and_numbers_typed_as_text(workbook):
    rows = [ROWS[0], ["1,5", " 2", "a"], *ROWS[2:]]
    frame = read_table(workbook(lambda sheet: sheet.merge_cells("C2:C3"), Data=rows))
    pd.testing.assert_frame_equal(frame, EXPECTED)


def test_a_far_stray_cell_is_refused_before_it_fills_the_memory(workbook):
    with pytest.raises(ValueError, match="cells up to CUZ30000"):
        read_table(workbook(lambda sheet: sheet.cell(30_000, 2600, "x"), Data=ROWS))


def test_a_cut_off_workbook(workbook):
    path = workbook(Data=ROWS)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


def test_opendocument(tmp_path):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<d><table:table table:name="Data">{rows}</table:table></d>')
    pd.testing.assert_frame_equal(read_table(tmp_path / "book.ods"), EXPECTED)


def test_the_content_decides_the_kind(saved):
    path = saved(EXPECTED.to_csv(sep="\t", index=False), name="export.xls")
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)


def test_parquet_keeps_a_named_index(tmp_path):
    EXPECTED.astype({"class": "category"}).set_index("y").to_parquet(tmp_path / "table.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "table.parquet"), EXPECTED[["y", "x", "class"]])


def test_spss_labels_and_user_missing_values(tmp_path):
    import pyreadstat

    frame = pd.DataFrame({"x": [1.5, 99, 2.5, 3], "pain": [1.0, 3, 2, 3], "group": [1.0, 1, 2, 2]})
    labels = {"group": {1: "well", 2: "ill"}, "pain": {1: "mild", 2: "bad", 3: "worst"}, "x": {99: "lost"}}
    path = tmp_path / "study.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"x": [99]})
    training = select_training(open_table(path), "group", keep=["pain"])
    assert training.y.tolist() == ["well", "well", "ill", "ill"]
    np.testing.assert_array_equal(training.X, [[1.5, 1], [np.nan, 3], [2.5, 2], [3, 3]])


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "study.sav").write_bytes(b"$FL2")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ValueError, match=r"bayesdecide\[formats\]"):
        read_table(tmp_path / "study.sav")


def test_arff(saved):
    text = (
        "% About\n@RELATION r\n@attribute name string\n@attribute 'pH value' numeric\n"
        "@attribute class {bénin,'not, sure'}\n@data\n\"Ann\", 1.234, bénin\n% Gap\nBob,?,'not, sure'\n"
    )
    expected = pd.DataFrame({"name": ["Ann", "Bob"], "pH value": [1.234, None], "class": ["bénin", "not, sure"]})
    pd.testing.assert_frame_equal(read_table(saved(text)), expected)
