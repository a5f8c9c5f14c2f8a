import bz2
import gzip
import lzma
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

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


def test_hidden_rows_and_columns_are_named(workbook):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = sheet.column_dimensions["B"].hidden = True

    frame = read_table(workbook(hide, About=[["Notes"]], Data=ROWS))
    pd.testing.assert_frame_equal(frame, EXPECTED)
    assert "hides line 3." in frame.attrs["notes"][1]
    assert "hides column 2," in frame.attrs["notes"][2]


def test_formulas_without_a_result_are_refused(workbook):
    with pytest.raises(ValueError, match="formulas in 'B3' were never calculated"):
        read_table(workbook(Data=[*ROWS[:2], [2.5, "=1+2", "Mean Creek"], *ROWS[3:]]))
    skipped = read_table(workbook(Data=[["=TODAY()"], *ROWS, ["=SUM(A3:A6)", "=SUM(B3:B6)", "Total"]]))
    pd.testing.assert_frame_equal(skipped, EXPECTED)


def test_a_stand_in_zero_is_no_result(tmp_path):
    def save(results):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            for i, row in enumerate(ROWS):
                sheet.write_row(i, 0, row)
            for i, result in enumerate(results, start=1):
                sheet.write_formula(i, 1, "=1+1", None, result)
        return tmp_path / "book.xlsx"

    with pytest.raises(ValueError, match="formulas in 'B2', 'B3' were never"):
        read_table(save([0, 0]))
    assert read_table(save([0, 7]))["y"].tolist() == [0, 7, 5, 4]


def test_a_transposed_workbook_with_merged_classes(workbook):
    rows = [["Run 7"], ["class", "a", None, "b", "b"], *zip(*(row[:2] for row in ROWS), strict=True)]
    frame = read_table(workbook(lambda sheet: sheet.merge_cells("B2:C2"), Data=rows), transpose=True)
    pd.testing.assert_frame_equal(frame, EXPECTED[["class", "x", "y"]])


def test_a_transposed_parquet_file(tmp_path):
    pd.DataFrame({"gene": ["p", "q"], "s1": [1.5, 2], "s2": [3.5, None]}).to_parquet(tmp_path / "t.parquet")
    expected = pd.DataFrame({"gene": ["s1", "s2"], "p": [1.5, 3.5], "q": [2, None]})
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet", transpose=True), expected)


def test_open_table_takes_the_options_of_read_table(workbook):
    table = open_table(workbook(train=ROWS, new=ROWS[:3]), sheet="new", missing=3)
    np.testing.assert_array_equal(table.frame["y"], [2, np.nan])


def test_spss_weights_and_filter(weighted_spss):
    table = open_table(weighted_spss([2, 1, 3, 1, 0, 1]))
    training = select_training(table, "class")
    assert training.X.to_dict("list") == {"x": [1.5, 1.5, 2.5, 4.5, 7.5]}
    assert training.y.tolist() == ["a", "a", "a", "b", "b"]
    notes = " ".join(training.notes)
    assert "'n' as the file's weights" in notes and "'filter_$' as the file's filter" in notes
    assert "no weight: line 3, 5." in notes
    assert select_training(table, "class", ignore=["n", "filter_$"]).X.shape == (6, 1)
    assert select_training(table, "class", keep=["n"]).X["n"].tolist() == [2, 1, 1, 0, 1]


def test_weights_that_are_no_counts_stay_weights(weighted_spss):
    training = select_training(open_table(weighted_spss([0.5, 1, 3, 1.25, 2, 1])), "class")
    assert training.weights.to_dict() == {1: 0.5, 2: 1, 4: 1.25, 5: 2, 6: 1}


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata(tmp_path, version):
    expected = EXPECTED.rename(columns={"class": "kind"})  # Stata reserves the word.
    expected.astype({"kind": "category"}).to_stata(tmp_path / "t.dta", write_index=False, version=version)
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.dta"), expected)


def test_sas_transport(tmp_path):
    import pyreadstat

    pyreadstat.write_xport(EXPECTED, tmp_path / "t.xpt")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xpt"), EXPECTED)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_r_data_is_named(tmp_path, pack):
    (tmp_path / "study.RData").write_bytes(pack(b"RDX3\nX\n\0\0\0\3"))
    with pytest.raises(ValueError, match=r"R data.*write\.csv"):
        read_table(tmp_path / "study.RData")


ARFF = "@relation r\n@attribute\tx real % cm\n@attribute class{x, X, NA, 'it\\'s', '5%', 01, not sure}\n@data\n"


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("1.5,x % checked", "x"),
        ("1.5\tx", "x"),
        ("1.5 X", "X"),
        ("1.5,NA", "NA"),
        ("1.5,'it\\'s'", "it's"),
        ("'1.5',\"it's\"", "it's"),
        ("1.5,'5%' % a, b", "5%"),
        ("1.5,01", "01"),
        ("1.5, not sure", "not sure"),
    ],
)
def test_arff_lines(saved, line, label):
    frame = read_table(saved(f"{ARFF}{line}\n" + "2.5,x\n" * 4))
    assert frame.iloc[0].tolist() == [1.5, label]


@pytest.mark.parametrize(("line", "message"), [("1.5,y", "'y', which .* not declare"), ("1.5", "1 values for 2")])
def test_arff_lines_that_weka_refuses(saved, line, message):
    with pytest.raises(ValueError, match=f"Line 5 .*{message}"):
        read_table(saved(f"{ARFF}{line}\n"))


def test_arff_weights(saved):
    training = select_training(open_table(saved(f"{ARFF}1.5,x,{{2}}\n2.5,X\n3.5,X\n")), "class")
    assert training.X.to_dict("list") == {"x": [1.5, 1.5, 2.5, 3.5]}


def test_arff(saved):
    text = (
        "% About\n@RELATION r\n@attribute name string\n@attribute 'pH value' numeric\n"
        "@attribute class {bénin,'not, sure'}\n@data\n\"Ann\", 1.234, bénin\n% Gap\nBob,?,'not, sure'\n"
    )
    expected = pd.DataFrame({"name": ["Ann", "Bob"], "pH value": [1.234, None], "class": ["bénin", "not, sure"]})
    pd.testing.assert_frame_equal(read_table(saved(text)), expected)
