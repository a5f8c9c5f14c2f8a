import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesdecide.messages import DataWarning
from bayesdecide.tables import read_table, reading

HEADER = "id,Größe,weight,class\n"
BODY = "1,1.52,1234.5,well\n2,-1.7,980.25,ill\n3,1.815,,well\n4,1.66,2100,ill\n5,0.5,12,well\n6,1.9,7,ill\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {
        "id": [1, 2, 3, 4, 5, 6],
        "Größe": [1.52, -1.7, 1.815, 1.66, 0.5, 1.9],
        "weight": [1234.5, 980.25, np.nan, 2100, 12, 7],
        "class": ["well", "ill"] * 3,
    }
)
SAME_TABLE = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "padded with zeros": CLEAN + "\0" * 50,
    "tabs": CLEAN.replace(",", "\t"),
    "aligning tabs": CLEAN.replace(",", "\t").replace("2\t-", "2\t\t-"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned spaces": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("\n", "\n "),
    "space after comma": CLEAN.replace(",", ", "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "european": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("2100", "2.100"),
    "thousands spaces": EUROPEAN.replace("1234", "1\N{NO-BREAK SPACE}234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("2100", '"2,100"'),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Study 7,,,\n,,,\n" + CLEAN,
    "title with commas": "Study of ills, 2024, site A, winter\n\n" + CLEAN,
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in (HEADER + "---,---,---,---\n" + BODY).splitlines()
    ),
    "export details": "# Exported: 2020-01-02\nSamples,6\n\n" + CLEAN,
    "units": HEADER + ",m,g,\n" + BODY,
    "dashes for units": HEADER + ",-,-,\n" + BODY,
    "group names": "Case,Measured,,\n" + CLEAN,
    "second block": CLEAN.replace("4,1.66", ",,,\nSite B,,,\n" + HEADER + "4,1.66"),
    "totals": CLEAN + "Total,5.7,4333,\nMean,0.9,866,\n",
    "footnote": CLEAN + "\nSource: our lab\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("3,1.8", " \n3,1.8") + ",,,\n,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data only": HEADER + BODY.replace("\n", ",\n"),
    "label spellings": CLEAN.replace("12,well", "12, WELL ").replace("7,ill", "7,ill."),
    "decomposed accent": CLEAN.replace("ö", "o\N{COMBINING DIAERESIS}"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "brackets": CLEAN.replace("-1.7", "(1.7)"),
    "one decimal comma": CLEAN.replace("1.66", '"1,66"'),
    **{f"missing as {mark}": CLEAN.replace(",,", f",{mark},") for mark in ["NA", "?", ".", "-", "#DIV/0!"]},
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_ways_of_saving_give_the_same_table(saved, text):
    pd.testing.assert_frame_equal(read_table(saved(text)), EXPECTED, check_exact=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(saved, encoding):
    pd.testing.assert_frame_equal(read_table(saved(CLEAN, encoding)), EXPECTED)


@pytest.mark.parametrize(
    ("label", "encoding"),
    [("鳞斑孤版鳞斑", "utf-8"), ("Sië Tödî", "cp1252"), ("Solefué", "cp1252"), ("恶性", "utf-16-le")],
)
@pytest.mark.parametrize("padding", ["", "0"])
def test_labels_that_look_like_another_encoding(saved, label, encoding, padding):
    text = f"size,class\n1.5{padding},plain\n" + f"2.5,{label}\n3.5,plain\n" * 9
    assert set(read_table(saved(text, encoding))["class"]) == {label, "plain"}


@pytest.mark.parametrize(
    ("written", "named"),
    [("utf-8-sig", "utf-8-sig"), ("utf-8", "UTF-8-SIG"), ("utf-8-sig", "utf8"), ("utf-16-be", "utf-16-be")],
)
def test_a_named_encoding_is_used(saved, written, named):
    path = saved(SAME_TABLE["quoted"], written)
    pd.testing.assert_frame_equal(read_table(path, encoding=named), EXPECTED)


@pytest.mark.parametrize("named", ["utf-8", "no-such", "hex"])
def test_a_named_encoding_that_does_not_fit(saved, named):
    with pytest.raises(ValueError, match=f"cannot be read as {named}"):
        read_table(saved(CLEAN, "cp1252"), encoding=named)


def test_other_code_pages_go_by_name(saved):
    path = saved("рост,класс\n1.5,да\n2.5,нет\n", "cp1251")
    assert "`encoding`" in read_table(path).attrs["notes"][0]
    assert list(read_table(path, encoding="windows-1251")) == ["рост", "класс"]


@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=12),
    separator=st.sampled_from(";\t"),
    decimal=st.sampled_from(".,"),
    blank_line=st.booleans(),
)
def test_floats_come_back_to_the_last_bit(tmp_path_factory, values, separator, decimal, blank_line):
    frame = pd.DataFrame({"x": [0.1, *values], "class": "a"})
    text = frame.to_csv(index=False, sep=separator, decimal=decimal)
    path = tmp_path_factory.mktemp("floats") / "table.txt"
    path.write_text(text.replace("a\n", "a\n\n", blank_line))
    assert read_table(path)["x"].tolist() == [0.1, *values]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("x;class\n1.234;a\n980;b\n", 1.234, 1234),
        ("x\tclass\n1.234\ta\n980\tb\n", 1.234, 1234),
        ("x;class\n1,234;a\n2,500;b\n", 1234, 1.234),
        ('x,class\n"1,234",a\n980,b\n', 1234, 1.234),
        ('x,class\n"1,815",a\n1.52,b\n1.7,a\n', 1815, 1.815),
    ],
)
def test_ambiguous_numbers_are_not_guessed(saved, text, point, comma):
    path = saved(text)
    with pytest.raises(ValueError, match=r"line 2, which is ambiguous.*decimal="):
        read_table(path)
    assert read_table(path, decimal=".")["x"][0] == point
    assert read_table(path, decimal=",")["x"][0] == comma


def test_another_column_settles_the_decimal_mark(saved):
    assert read_table(saved("n;x\n1.234;0,5\n980;1,25\n"))["n"].tolist() == [1234, 980]
    assert read_table(saved('n,x\n"1,234",0.5\n980,1.25\n'))["n"].tolist() == [1234, 980]


@pytest.mark.parametrize("cell", ["about 2", "<LOD", "14.6 9", "1.2.3", "12%"])
@pytest.mark.parametrize("rows_before", [0, 300])
def test_a_damaged_cell_is_named_and_nothing_is_lost(saved, cell, rows_before):
    path = saved("x,y,class\n" + "1.5,2,a\n" * rows_before + f"{cell},3,a\n2.5,4,b\n3.5,5,a\n")
    with pytest.warns(DataWarning, match=f"'x' holds .* on line {rows_before + 2}"):
        assert read_table(path)["x"].tolist()[-3:] == [cell, "2.5", "3.5"]
    np.testing.assert_array_equal(read_table(path, missing=cell)["x"][-3:], [np.nan, 2.5, 3.5])


@pytest.mark.parametrize("rows_before", [0, 300])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_limits_are_read_as_limits(saved, rows_before, separator, mark):
    text = "x;class\n" + "1.5;a\n" * rows_before + "<0.5;a\n≤ 0.25;b\n2.5;b\n>=100;a\nNA;b\n"
    cells = read_table(saved(text.replace(";", separator).replace(".", mark)))["x"].tolist()
    assert cells[-5:-1] == ["<0.5", "<0.25", 2.5, ">100.0"]
    assert np.isnan(cells[-1])


@pytest.mark.parametrize("line", ["1,5,2.5,3.5", "1,2.5"])
@pytest.mark.parametrize("rows_before", [3, 300])
def test_a_line_with_shifted_cells_is_refused(saved, line, rows_before):
    with pytest.raises(ValueError, match=f"Line {rows_before + 2} has"):
        read_table(saved("class,x,y\n" + "1,1.5,2.5\n" * rows_before + f"{line}\n2,3.5,4.5\n"))


def test_an_open_quote_does_not_swallow_rows(saved):
    with pytest.raises(ValueError, match=r"Line 3 .*stray"):
        read_table(saved(CLEAN.replace("980.25,ill", '980.25,"ill')))


def test_unquoted_decimal_commas_are_refused(saved):
    with pytest.raises(ValueError, match="Line 2 has"):
        read_table(saved("x,class\n1,5,a\n2,25,b\n3,5,a\n"))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1.5,2.5,a\n3.5,4.5,b\n5.5,1.5,a\n", ["column 1", "column 2", "column 3"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["column 1", "column 2"], 2),
        ("400,410,class\n" + "0.1,0.2,a\n0.3,0.4,b\n" * 3, ["400", "410", "class"], 6),
        ("0,1,2\n0.5,1.5,2.5\n", ["0", "1", "2"], 1),
        ('"x" "class"\n"r1" 1.5 "a b"\n"r2" 2.5 "c"\n', ["column 1", "x", "class"], 2),
        ("x,note\n1.5,p;q;r\n2.5,p;q;s\n3.5,q;r;s\n", ["x", "note"], 3),
        ("N,x,N\n1,2,3\n", ["N#1", "x", "N#2"], 1),
        ("x\n1.5\n2.5\n", ["x"], 2),
        ("body mass\n1.5\n2.5\n", ["body mass"], 2),
        ("name,x,y\nAnn,,\nBob,1.5,2\nMax,2.5,3\n", ["name", "x", "y"], 3),
        ("x,y\nNA,NA\n1.5,2\n", ["x", "y"], 2),
        ("x,y\n,2\n", ["x", "y"], 1),
        ("grade,x\nsuper,1.5\npoor,3.5\naverage,2.5\n", ["grade", "x"], 3),
        ("name,x\nAnn Lee,1.5\nBob Roe,3.5\nCy de Vos,2.5\n", ["name", "x"], 3),
    ],
)
def test_names_and_rows(saved, text, names, rows):
    frame = read_table(saved(text))
    assert (list(frame), len(frame)) == (names, rows)


@pytest.mark.parametrize("labels", [["AA", "Aa", "aa"], ["hid", "hId", "had"], ["+", "-"], ["None", "Na"]])
def test_distinct_labels_stay_distinct(saved, labels):
    text = "x,class\n" + "".join(f"1.5,{label}\n" for label in labels * 4)
    assert read_table(saved(text))["class"].tolist() == labels * 4


def test_options_overrule_detection(saved):
    path = saved("a:b\nx:region\n-999:NA\n2:EU\n3:eu\n4:EU\n")
    frame = read_table(path, separator=":", header=2, missing=-999, exact_labels=True)
    assert frame["region"].tolist() == ["NA", "EU", "eu", "EU"]
    np.testing.assert_array_equal(frame["x"], [np.nan, 2, 3, 4])


def test_identifiers_keep_their_zeros_and_digits(saved):
    frame = read_table(saved("id,barcode,month,share\n007,12345678901234567891,06,12%\n010,2,07,5.5%\n"))
    assert frame.iloc[0].tolist() == ["007", "12345678901234567891", 6, 0.12]


@pytest.mark.parametrize(
    ("text", "message"), [("", "empty"), ("x,class\n", "no rows"), ("<html><table></table>", "HTML")]
)
def test_no_table(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(text))


def test_size_limits(saved, monkeypatch):
    with pytest.raises(ValueError, match="20,001 columns"):
        read_table(saved(",".join(["1.5"] * 20_001)))
    monkeypatch.setattr(reading, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="limit is 10"):
        read_table(saved(CLEAN))
