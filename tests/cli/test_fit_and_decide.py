import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, load

FIT = "fit iris.csv --target species --method plugin --out m.nc"
PROBA = ["p_setosa", "p_versicolor", "p_virginica"]


@pytest.mark.parametrize(
    ("costs", "boundary", "confusion", "cost"),
    [
        ("--cost 1=0.01 --cost 2=0.015", "57.974", r"1\s+27\s+23\s+2\s+5\s+45", "0.00274"),
        ("", "62.742", r"1\s+32\s+18\s+2\s+9\s+41", "0.252"),
    ],
)
def test_cork_stoppers_from_the_original_workbook(run, shared, costs, boundary, confusion, cost):
    """Marques de Sá, Pattern Recognition, section 4.2."""
    result = run(
        f"fit {shared}/saved-tables/cork_stoppers.xls --target C --features N --classes 1,2 "
        f"--method plugin --prevalence 1=0.4 --prevalence 2=0.6 {costs}"
    )
    apparent = result.out.partition("Leave-one-out")[0]
    assert re.search(confusion, apparent)
    assert f": {cost}\n" in apparent
    assert f"Decide 2 rather than 1 where N#2 > {boundary}" in result.out
    assert "Left out 50 rows of class 3" in result.err


@pytest.mark.parametrize(("covariance", "errors"), [("shared", 3), ("separate", 4)])
def test_leave_one_out_errors_on_iris(run, covariance, errors):
    table = run(f"{FIT} --covariance {covariance} --format csv").table()
    wrong = table[table["truth"] != table["action"]].groupby("estimate")["rows"].sum()
    assert wrong.to_dict() == {"apparent": 3, "leave-one-out": errors}


def test_cut_points_found_by_search_match_the_formula(run, iris):
    found = run("fit two.csv --target species --features 4 --method plugin --covariance separate").out
    model = PluginDiscriminant("separate").fit(iris[0][["petal_width"]][50:], iris[1][50:])
    cut = float(re.search(r"decide 'versicolor', 'virginica' above ([\d.]+)", found)[1])
    assert cut == pytest.approx(max(model.boundary().cut_points), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--method plugin --divisor mle", PluginDiscriminant(divisor="mle")),
        ("--method conjugate", ConjugateDiscriminant()),
        ("--seed 3 --no-loo", BayesianDiscriminant(random_state=3)),
    ],
    ids=["plugin", "conjugate", "bayes"],
)
def test_decisions_are_those_of_the_library_to_the_last_digit(run, iris, options, model):
    assert run(f"fit iris.csv --target species --out m.nc {options}").status == 0
    expected = model.fit(*iris).decide(iris[0])
    pd.testing.assert_frame_equal(run("decide m.nc iris.csv").table(), expected, check_dtype=False, rtol=1e-12)


def test_case_numbers_are_no_feature_and_reach_the_output(run, iris):
    table = pd.concat(iris, axis=1)
    table.insert(0, "Case #", [f"{number:03}" for number in range(1, 151)])
    table.to_csv("iris.csv", index=False)
    assert "Left out 'Case #': an identifier" in run(FIT).err
    table.iloc[[70], ::-1].assign(comment="new", action="x").to_csv("new.csv", index=False, sep=";")
    (row,) = json.loads(run("decide m.nc new.csv --format json --id action").out)
    assert (row["Case #"], row["action (input)"], row["action"]) == ("071", "x", "virginica")
    assert [row[name] for name in PROBA] == pytest.approx([0, 0.2532, 0.7468], abs=5e-5)
    assert "comment" not in row


def test_missing_cells_at_decision(run):
    run(FIT)
    header = "sepal_length,sepal_width,petal_length,petal_width"
    Path("new.csv").write_text(f"{header}\n,3.2,4.8,1.8\n,,,\n5.9,3.2,4.8,1.8\nNA,-,?,\n")
    result = run("decide m.nc new.csv")
    expected = [[0, 0.5528, 0.4472], [1 / 3] * 3, [0, 0.2532, 0.7468], [1 / 3] * 3]
    np.testing.assert_allclose(result.table()[PROBA], expected, atol=5e-5)
    assert "2 rows with no measurement, decided on the prevalences alone: line 3, 5" in result.err


def test_what_was_used_is_stated_once_in_plain_lines(run, iris):
    pd.concat(iris, axis=1).assign(zero=0, copy=iris[0]["sepal_width"]).to_csv("iris.csv", index=False)
    err = run(FIT).err
    assert err.count("'zero'") == err.count("'copy'") == 1
    assert "Warning" not in err
    for part in ["150 rows", "4 features", "the training shares", "Every error costs 1"]:
        assert part in err


def test_labels_stay_text(run, iris):
    labels = iris[1].map({"setosa": "=1+1", "versicolor": "[b]a:b[/b]", "virginica": "\x1b[2Jc"})
    pd.concat([iris[0], labels], axis=1).to_csv("iris.csv", index=False)
    result = run(f"{FIT} --cost '=1+1=2' --cost '[b]a:b[/b]=3' --cost '\x1b[2Jc=1' --cost '[b]a:b[/b]:=1+1=4'")
    assert "When the truth is '[b]a:b[/b]', deciding '\\x1b[2Jc' costs 3; deciding '=1+1' costs 4." in result.err
    assert "\x1b" not in result.out + result.err
    assert run("decide m.nc iris.csv").table()["action"][0] == "'=1+1"
    run("decide m.nc iris.csv --out d.xlsx")
    cell = openpyxl.load_workbook("d.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_models_saved_from_python(run, iris):
    X = iris[0].assign(sex=["f", "m"] * 75)
    X.to_csv("named.csv", index=False)
    iris[0].to_csv("bare.csv", index=False, header=False)
    for features, file in [(X, "named.csv"), (iris[0].to_numpy(), "bare.csv")]:
        model = PluginDiscriminant().fit(features, iris[1])
        model.save("m.nc")
        np.testing.assert_allclose(run(f"decide m.nc {file}").table()[PROBA], model.predict_proba(features))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target species", "absent.csv: No such file"),
        ("fit iris.csv", "--target"),
        ("fit iris.csv --target species --classes setosa", "one class only"),
        ("fit iris.csv --target species --divisor mle", "belongs to --method plugin"),
        ("fit iris.csv --target species --out nowhere/m.nc", "folder does not exist"),
        ("fit iris.csv --target species --out two.csv", "not a table"),
        ("decide iris.csv iris.csv", "not a bayesdecide model"),
        ("decide m.nc m.nc", "not a table"),
        ("decide m.nc iris.csv --out iris.csv", "would replace"),
        ("decide m.nc iris.csv --out ./m.nc", "would replace"),
        ("decide m.nc iris.csv --features 1,2", "one column for each"),
        ("decide m.nc iris.csv --interval 90", "between 0 and 1"),
        ("compare iris.csv --target species --folds 1", "--folds"),
        ("compare iris.csv --target species --methods svm", "Unknown method 'svm'"),
        ("compare iris.csv --target species --report iris.csv", "would replace"),
        ("study", "one source"),
        ("study --model m.nc --classes setosa", "need a TABLE"),
        ("study iris.csv --target species --sizes 60", "with --model"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(run, command, message):
    run(FIT)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(command)
    assert (result.status, result.out, result.err.count("Error: ")) == (1, "", 1)
    assert message in result.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interrupted_fit_leaves_the_earlier_model(run, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    run(FIT)
    before = Path("m.nc").read_bytes()
    monkeypatch.setattr(BayesianDiscriminant, "fit", interrupt)
    assert run("fit iris.csv --target species --out m.nc").status == 130
    assert Path("m.nc").read_bytes() == before


def test_a_text_flag_has_one_coding_in_python_and_on_the_command_line(run, iris):
    X, y = iris[0].assign(smoker=np.where(np.arange(150) % 7 < 2 + np.arange(150) // 50, "Yes", "no")), iris[1]
    pd.concat([X, y], axis=1).to_csv("flag.csv", index=False)
    assert "as 0 for 'no' and 1 for 'Yes'" in run("fit flag.csv --target species --method plugin --out m.nc").err
    saved, own = load("m.nc"), PluginDiscriminant().fit(X, y)
    np.testing.assert_allclose(saved.means_, own.means_)
    X.assign(smoker=X["smoker"].str.upper()).to_csv("new.csv", index=False)
    for table in (saved.decide(X), run("decide m.nc new.csv").table()):
        np.testing.assert_allclose(table["p_virginica"], own.decide(X)["p_virginica"], atol=1e-12)
