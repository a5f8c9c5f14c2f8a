import numpy as np
import pandas as pd
import pytest

from bayesdecide.tables import open_table, prepare_cases, select_training

RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"x": RNG.normal(size=40).round(2), "class": np.repeat(["a", "b"], 20)})
SUBSET = np.sort(RNG.choice(np.arange(1, 400), 40, replace=False))


@pytest.fixture
def table(saved):
    def read(content):
        return open_table(saved(content if isinstance(content, str) else content.to_csv(index=False)))

    return read


def with_first(name, values):
    return pd.concat([pd.Series(values, name=name), BASE], axis=1)


IDENTIFIERS = {
    "running": ("k", np.arange(1, 41)),
    "from 1001": ("k", np.arange(1001, 1041)),
    "shuffled": ("k", RNG.permutation(40)),
    "sorted by class afterwards": ("k", np.r_[1:41:2, 2:41:2]),
    "restarts in each class": ("k", np.r_[1:21, 1:21]),
    "dense subset": ("k", np.sort(RNG.choice(90, 40, replace=False))),
    "one entered twice": ("k", np.r_[1:40, 39]),
    "named subset": ("Case #", SUBSET),
    "run together": ("CASENO", SUBSET),
    "repeated visits": ("PatientID", np.repeat(SUBSET[:10], 4)),
    "row names of a subset": ("", SUBSET),
    "left by pandas": ("Unnamed: 0", SUBSET),
    "text": ("k", [f"S{number}" for number in SUBSET]),
}


@pytest.mark.parametrize(("name", "values"), IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_identifiers_are_left_out_and_named(table, name, values):
    training = select_training(table(with_first(name, values)), "class")
    assert training.recipe.features == ["x"]
    (identifier,) = training.recipe.identifiers
    assert f"Left out '{identifier}': an identifier" in training.notes[0]


MEASUREMENTS = {
    "dose steps": ("dose", np.arange(1, 41)),
    "even grid": ("k", np.arange(10, 410, 10)),
    "sorted with ties": ("k", np.repeat(np.arange(10), 4)),
    "sorted fractions": ("k", np.sort(RNG.normal(size=40))),
    "distinct counts": ("k", RNG.permutation(SUBSET)),
    "nitric oxide": ("NO", RNG.integers(5, 30, 40)),
    "an index": ("index", RNG.normal(size=40)),
    "age of patient": ("patient age", RNG.integers(20, 80, 40)),
}


@pytest.mark.parametrize(("name", "values"), MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_measurements_stay(table, name, values):
    assert select_training(table(with_first(name, values)), "class").recipe.features == [name, "x"]


def test_dates_that_lost_their_format_are_no_feature(table):
    training = select_training(table(with_first("Visit date", RNG.integers(45000, 45400, 40))), "class")
    assert (training.recipe.features, training.notes) == (["x"], ["Left out 'Visit date': a date."])


def test_rising_numbers_of_unknown_meaning_need_a_choice(table):
    doubtful = table(with_first("k", SUBSET))
    with pytest.raises(ValueError, match=r'ids=\["k"\] or keep=\["k"\]'):
        select_training(doubtful, "class")
    assert select_training(doubtful, "class", ids=["k"]).recipe.features == ["x"]
    assert select_training(doubtful, "class", keep=["k"]).recipe.features == ["k", "x"]


def test_a_repeated_name_never_means_the_case_number(table):
    frame = with_first("x", np.arange(1, 41))
    training = select_training(table(frame), "class", features=["x"])
    assert training.recipe.features == select_training(table(frame), "3", features=["2"]).recipe.features
    for new in (frame, frame.iloc[:, ::-1], frame.iloc[:1], BASE):
        found = prepare_cases(table(new), training.recipe).X["x#2"]
        np.testing.assert_array_equal(found, BASE["x"][: len(new)])
    with pytest.raises(ValueError, match="no column 'x#2'"):
        prepare_cases(table(frame.iloc[:, [0, 2]]), training.recipe)
    with pytest.raises(ValueError, match=r"'x#1' \(position 1\) or 'x#2'"):
        select_training(table(with_first("x", BASE["x"] * 2)), "class", features=["x"])


def test_two_valued_text_is_coded_alike_for_new_cases(table):
    training = select_training(table(with_first("sex", ["m", "F", "f", "f"] * 10)), "class")
    assert training.X["sex"].tolist() == ["m", "f", "f", "f"] * 10
    levels = {"sex": ["f", "m"]}
    assert prepare_cases(table("X,Sex\n0.5,M\n"), training.recipe, levels=levels).X.iloc[0].tolist() == ["m", 0.5]
    assert prepare_cases(table("x,sex\n0.5,w\n"), training.recipe, levels=levels).X["sex"].tolist() == ["w"]


def test_damage_stops_only_a_column_that_is_used(table):
    damaged = table(with_first("w", ["1,2 g", *RNG.normal(size=39)]))
    with pytest.raises(ValueError, match=r"'w' holds '1,2 g' on line 2.*missing=.*ignore="):
        select_training(damaged, "class")
    assert select_training(damaged, "class", ignore=["w"]).recipe.features == ["x"]


def test_measurements_with_units_are_not_taken_for_names(table):
    with pytest.raises(ValueError, match=r"'w' holds '0.5 mg' on line 2.*unit"):
        select_training(table(with_first("w", [f"{k + 0.5} mg" for k in range(40)])), "class")


def test_two_stray_remarks_are_no_feature(table):
    remarks = table(with_first("remark", ["repeated", "clotted"] + [None] * 38))
    assert select_training(remarks, "class").recipe.features == ["x"]


def test_rows_and_columns_left_out_are_counted(table):
    text = "x,site,class\n1.5,n,a\n2.5,s,\n,e,a\n3.5,w,b\n4.5,n,c\n0.5,s,b\n"
    training = select_training(table(text), "class", classes=["A,b"])
    assert training.y.to_dict() == {2: "a", 5: "b", 7: "b"}
    notes = " ".join(training.notes)
    for part in [
        "no class in 'class': line 3",
        "1 row of class 'c'",
        "no measurement: line 4",
    ]:
        assert part in notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (BASE, {"target": "clas"}, "Did you mean 'class'"),
        (BASE, {"target": "x"}, "does not hold classes"),
        (BASE, {"target": "class", "features": ["1-2"]}, "is the class column"),
        (BASE, {"target": "class", "classes": ["a,z"]}, "no class 'z'"),
        ("x,class\n1.5,a\ninf,b\n", {"target": "class"}, "'x' holds inf on line 3"),
        ("t,class\np,a\nq,b\nr,a\n", {"target": "class"}, "no numeric column"),
        ("x,g,class\n1.5,p,a\n2.5,,b\n", {"target": "class", "group": "g"}, "'g' is empty on line 3"),
    ],
)
def test_bad_choices(table, content, options, message):
    with pytest.raises(ValueError, match=message):
        select_training(table(content), **options)


def test_tables_without_names_match_by_position(table):
    recipe = select_training(table("a,1.5,2.5\nb,3.5,4.5\na,0.5,1.5\n"), "1").recipe
    for text in ("b,7.5,8.5\n", "7.5,8.5\n"):
        assert prepare_cases(table(text), recipe).X.iloc[0].tolist() == [7.5, 8.5]
    with pytest.raises(ValueError, match="`features`"):
        prepare_cases(table("1,2,7.5,8.5\n"), recipe)
    assert prepare_cases(table("1,2,7.5,8.5\n"), recipe, ["4,3"]).X.iloc[0].tolist() == [8.5, 7.5]


def test_an_empty_row_keeps_its_place_where_nothing_else_identifies_cases(table):
    recipe = select_training(table(BASE), "class").recipe
    assert len(prepare_cases(table("x,y\n1.5,2\n,\n2.5,3\n,\n"), recipe).X) == 3
    assert len(prepare_cases(table("x,y\n1.5,2\n,\nSite B,\nx,y\n2.5,3\n"), recipe).X) == 2
    assert prepare_cases(table("x,id\n1.5,2\n,\n2.5,3\n"), recipe).identifiers["id"].tolist() == [2, 3]
