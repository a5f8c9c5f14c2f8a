from pathlib import Path

import numpy as np
import pytest

from bayesdecide.cli.inputs import parse_stakes
from bayesdecide.cli.options import StakeFlags

CLASSES = ["ill", "well"]
COSTS = {"ill": {"ill": 0, "well": 10}, "well": {"ill": 0.5, "well": 0}}


@pytest.mark.parametrize(
    "flags", [["ill=10", "well=0.5"], ["Well:ILL=0,5", "ill:well=1e1"], ["ill:well=10", "ill=3", "well=0.5"]]
)
def test_cost_flags(flags):
    assert parse_stakes(StakeFlags(cost=flags), CLASSES)["costs"] == COSTS


@pytest.mark.parametrize(
    "text",
    [
        "truth,ill,well\nill,0,10\nwell,0.5,0\n",
        ";Well;Ill\nwell;;0,5\nill;10;\n",
        ",ill,well\nwell,0.5,-\nill,-,10\n",
        "class,cost\nill,10\nwell,0.5\n",
    ],
)
def test_cost_tables_go_by_label(tmp_path, text):
    (tmp_path / "costs.csv").write_text(text)
    assert parse_stakes(StakeFlags(costs=tmp_path / "costs.csv"), CLASSES)["costs"] == COSTS


@pytest.mark.parametrize("classes", [[1, 2], ["super", "average"]])
def test_cost_tables_with_labels_that_look_like_data_or_totals(tmp_path, classes):
    first, second = classes
    (tmp_path / "costs.csv").write_text(f",{first},{second}\n{first},,0.01\n{second},0.015,\n")
    costs = parse_stakes(StakeFlags(costs=tmp_path / "costs.csv"), classes)["costs"]
    assert (costs[first][second], costs[second][first]) == (0.01, 0.015)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("decision,ill,well\nill,0,0.5\nwell,10,0\n", "truth in rows"),
        (",ill,well\nill,0,10\nwell,1,0\nrefer,1,1\n", "'refer' is not among the classes"),
        (",ill,well\nill,0,10\nill,1,0\n", "once"),
        (",ill,well\nill,0,\nwell,1,0\n", "No cost is given for deciding 'well'"),
    ],
)
def test_bad_cost_tables(tmp_path, text, message):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        parse_stakes(StakeFlags(costs=tmp_path / "costs.csv"), CLASSES)


@pytest.mark.parametrize(
    ("stakes", "message"),
    [
        (StakeFlags(cost=["ill=10"]), "'well' is missing"),
        (StakeFlags(cost=["il=10", "well=1"]), "Unknown class 'il'"),
        (StakeFlags(cost=["ill:wel=10", "well=1"]), "misspelling"),
        (StakeFlags(cost=["ill=nan", "well=1"]), "plain number"),
        (StakeFlags(cost=["ill=1,000", "well=1"]), "plain number"),
        (StakeFlags(cost=["ill=1", "ILL=2", "well=1"]), "twice"),
        (StakeFlags(cost=["10"]), "TRUTH=VALUE"),
        (StakeFlags(prevalence=["ill=0.6", "well=0.6"]), "sum to 1.2"),
        (StakeFlags(prevalence=["ill=0.5", "sick=0.5"]), "Unknown class 'sick'"),
        (StakeFlags(prevalence=["ill=0.5", "ill=0.5"]), "twice"),
        (StakeFlags(prevalence=["ill=0.5", "0.5"]), "CLASS=SHARE"),
    ],
)
def test_bad_flags(stakes, message):
    with pytest.raises(ValueError, match=message):
        parse_stakes(stakes, CLASSES)


@pytest.mark.parametrize("flags", [["well=0,98", "ill=2%"], ["ill=0.02,well=0.98"], ["0.02,0.98"]])
def test_prevalence_flags(flags):
    found = parse_stakes(StakeFlags(prevalence=flags), CLASSES)["prevalence"]
    assert found == pytest.approx({"ill": 0.02, "well": 0.98})


def test_decide_changes_the_stakes_without_a_refit(run):
    run("fit two.csv --target species --method plugin --cost virginica=10 --cost versicolor=1 --out m.nc")
    own = run("decide m.nc two.csv").table()
    p = own["p_virginica"]
    assert ((own["action"] == "virginica") == (p > 1 / 11)).all()

    result = run("decide m.nc two.csv --reject-cost 0.2")
    assert "When the truth is 'virginica', deciding 'versicolor' costs 10; deciding 'refer' costs 0.2" in result.err
    assert ((result.table()["action"] == "refer") == p.between(0.02, 0.8)).all()

    Path("costs.csv").write_text(",virginica,versicolor\nversicolor,1,0\nvirginica,0,1\n")
    moved = run("decide m.nc two.csv --costs costs.csv --prevalence virginica=0.1,versicolor=0.9").table()
    np.testing.assert_allclose(moved["p_virginica"], 0.1 * p / (0.1 * p + 0.9 * (1 - p)))
    assert ((moved["action"] == "virginica") == (p > 0.9)).all()
