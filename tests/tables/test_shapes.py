"""Labels and names that look like numbers, and tables that are not one row for each case."""

import numpy as np
import pandas as pd
import pytest

from bayesdecide.tables import open_table, prepare_cases, read_table, select_training

X = np.random.default_rng(0).normal(size=(12, 3)).round(2)


def labelled(labels, ending=""):
    return "x,class\n" + "".join(f"{i}.25,{label}\n" for i, label in enumerate(labels)) + ending


@pytest.mark.parametrize("ending", ["", "\nSource: our lab\n"], ids=["regular", "cell by cell"])
@pytest.mark.parametrize(
    "labels", [["1.1", "1.10", "1.2"], ["01", "02"], ["01", "1"], ["1E1", "10"], ["+1", "-1"], ["<5", "5"]]
)
def test_labels_stay_as_typed(saved, labels, ending):
    assert select_training(open_table(saved(labelled(labels * 4, ending))), "class").y.tolist() == labels * 4


@pytest.mark.parametrize("labels", [["1.1", "1.10"], ["1E1", "10"], ["01", "1"]])
def test_spellings_of_one_number_are_named(saved, labels):
    path = saved(labelled(["2"] * 300 + labels * 4))
    frame = read_table(path)
    assert frame["class"].tolist()[-8:] == labels * 4
    for notes in (frame.attrs["notes"], select_training(open_table(path), "class").notes):
        assert f"'{labels[0]}', '{labels[1]}' spell the same number" in notes[0]


def test_subjects_stay_apart_and_measurements_stay_numbers(saved):
    text = "vial,x,class\n" + "1.1,5,a\n1.10,5.0,a\n2.1,6.50,b\n" * 3
    training = select_training(open_table(saved(text)), "class", group="vial")
    assert training.groups.tolist() == ["1.1", "1.10", "2.1"] * 3
    assert training.X["x"].tolist() == [5, 5, 6.5] * 3


@pytest.mark.parametrize(
    "new",
    [
        "1004,1002,1000\n3.5,2.5,1.5\n",
        "1004.0,1002.0,1000.0,998.0\n3.5,2.5,1.5,0.5\n",
        "Run 7, lab, B, spring\nid,1004,1002,1000\nS1,3.5,2.5,1.5\n",
        "1.5,2.5,3.5\n",
    ],
)
def test_numeric_names_are_matched(saved, new):
    frame = pd.DataFrame(X, columns=[1000, 1002, 1004]).assign(kind=["a", "b"] * 6)
    recipe = select_training(open_table(saved(frame.to_csv(index=False))), "kind").recipe
    cases = prepare_cases(open_table(saved(new), wanted=recipe.features), recipe)
    assert cases.X.to_dict("list") == {"1000": [1.5], "1002": [2.5], "1004": [3.5]}


def test_numeric_names_are_never_a_case(saved):
    frame = pd.DataFrame(X, ["a", "b"] * 6, [1000, 1002, 1004])
    recipe = select_training(open_table(saved(frame.to_csv())), "1").recipe
    with pytest.raises(ValueError, match=r"Line 1 holds the names.*header=1"):
        prepare_cases(open_table(saved("1004,1002,1000\n3.5,2.5,1.5\n")), recipe)
    with pytest.raises(ValueError, match="no column '1000'"):
        prepare_cases(open_table(saved("1004,1002,999\n3.5,2.5,1.5\n"), wanted=recipe.features), recipe)


def long_table(key, value, levels=("Na", "K", "Cl")):
    people = pd.DataFrame({"id": range(1, 13), "group": ["a", "b"] * 6, "age": range(40, 76, 3)})
    return people.merge(pd.Series(levels, name=key), how="cross").assign(**{value: X.ravel()})


@pytest.mark.parametrize(
    "frame",
    [
        long_table("analyte", "value"),
        long_table("analyte", "value").drop(columns="id"),
        long_table("Stoff", "Gehalt").sample(frac=0.9, random_state=0),
        long_table("wavelength", "value", (400, 410, 420)),
    ],
)
def test_long_layout_is_named(saved, frame):
    table, key = open_table(saved(frame.to_csv(index=False))), frame.columns[-2]
    with pytest.raises(ValueError, match=f"long layout.*'{key}' says which"):
        select_training(table, "group")
    assert key in select_training(table, "group", keep=[key]).X


@pytest.mark.parametrize(
    "frame", [long_table("replicate", "x", list("ABC")), long_table("place", "x").assign(y=X.ravel() ** 2)]
)
def test_replicates_are_no_long_layout(saved, frame):
    assert select_training(open_table(saved(frame.to_csv(index=False))), "group").groups.nunique() == 12


TURNED = "sample,s1,s2,s3,s4\nclass,a,a,b,b\nx,1.5,<0.5,3.5,4.5\ny,2,,5,4\n"


@pytest.mark.parametrize(
    "text", [TURNED, f"Run 7\n\n{TURNED}\nSource: lab\n", TURNED.replace(",", ";").replace(".", ",")]
)
def test_transposed(saved, text):
    training = select_training(open_table(saved(text), transpose=True), "class")
    assert training.X["x"].tolist() == [1.5, "<0.5", 3.5, 4.5]
    np.testing.assert_array_equal(training.X["y"], [2, np.nan, 5, 4])
    assert (training.y.tolist(), training.case_names.tolist()) == (list("aabb"), ["s1", "s2", "s3", "s4"])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [1, 2, 3], [0, 2, 3, 1], [1, 0, 2, 3]])
def test_samples_in_columns_are_named(saved, order):
    table = open_table(saved("\n".join(TURNED.splitlines()[i] for i in order)))
    with pytest.raises(ValueError, match="transpose=True"):
        select_training(table, "class")


def test_a_short_line_is_not_transposed(saved):
    with pytest.raises(ValueError, match="Line 4 has 4 cells"):
        read_table(saved(TURNED.replace("2,,", "2,")), transpose=True)


@pytest.mark.parametrize("name", ["{}", "S{}"])
@pytest.mark.parametrize(
    "totals",
    [
        ["Subtotal,"],
        ["Subtotal,{}"],
        [",Sub-total"],
        [",{} Total"],
        ["Total for {0},{0}"],
        ["Mean,{}", "SD,{}"],
        ["Min,{}", "Max,{}"],
        ["Average,{}"],
    ],
)
def test_totals_after_each_class_are_skipped_and_named(saved, name, totals):
    lines = ["id,class,x"]
    for label, numbers in (("a", (1, 2, 3)), ("b", (4, 5, 6))):
        lines += [f"{name.format(i)},{label},{i}.5" for i in numbers]
        lines += [f"{total.format(label)},99.5" for total in totals]
    frame = read_table(saved("\n".join(lines)))
    assert frame["x"].tolist() == [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
    assert frame.attrs["notes"][0].startswith("Skipped lines 5, ")


@pytest.mark.parametrize(
    "labels",
    [
        ["partial", "total", "subtotal", "partial", "subtotal", "total", "partial"],
        ["subtotal"] * 3 + ["total"] * 3,
        ["Ann", "Max", "Bob", "Mean Creek", "Cy", "Total knee"],
        ["", "total", "", "", "total", ""],
    ],
)
def test_labels_that_sound_like_totals_are_cases(saved, labels):
    assert len(read_table(saved(labelled(labels)))) == len(labels)


@pytest.mark.parametrize("features", ["Weight, kg,z", "z,weight,kg", '"Weight, kg",z', ["z", "Weight, kg"]])
def test_a_comma_inside_a_listed_name(saved, features):
    frame = pd.DataFrame(X, columns=["Weight, kg", "y", "z"]).assign(kind=["ill, mild", "well", "ill, bad"] * 4)
    table = open_table(saved(frame.to_csv(index=False)))
    training = select_training(table, "kind", features=features, classes=["well,ill, bad"])
    assert (sorted(training.X), training.classes) == (["Weight, kg", "z"], ["ill, bad", "well"])
