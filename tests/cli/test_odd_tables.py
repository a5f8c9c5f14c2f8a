"""Tables that are easily misread, from the file to the decisions."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesdecide import PluginDiscriminant, load

FIT = "fit t.csv --target species --method plugin --out m.nc"


def save_with_labels(labels):
    table = pd.read_csv("iris.csv")
    table.assign(species=np.repeat(labels, 50)).to_csv("t.csv", index=False)


def test_labels_stay_as_typed_from_fit_to_decide(run):
    save_with_labels(["1.1", "1.10", "01"])
    fit = run(f"{FIT} --cost 1.1=2 --cost 1.10=3 --cost 01=5 --prevalence 1.10=0.2,1.1=0.7,01=0.1")
    assert "'1.1', '1.10' spell the same number" in fit.err
    model = load("m.nc")
    assert model.classes_.tolist() == ["01", "1.1", "1.10"]
    assert model.costs_.values.max(axis=1).tolist() == [5, 2, 3]
    assert model.prevalence_.tolist() == pytest.approx([0.1, 0.7, 0.2])
    Path("costs.csv").write_text("class,cost\n1.10,1\n01,1\n1.1,1\n")
    decided = pd.read_csv(io.StringIO(run("decide m.nc t.csv --costs costs.csv").out), dtype=str)
    assert decided["action"][[0, 50, 100]].tolist() == ["1.1", "1.10", "01"]
    assert list(decided.filter(like="p_")) == ["p_01", "p_1.1", "p_1.10"]


def test_identifiers_are_carried_as_typed(run):
    run("fit iris.csv --target species --method plugin --out m.nc")
    pd.read_csv("iris.csv")[:2].assign(vial=["1.1", "1.10"]).to_csv("new.csv", index=False)
    records = json.loads(run("decide m.nc new.csv --id vial --format json").out)
    assert [record["vial"] for record in records] == ["1.1", "1.10"]


def test_a_comma_inside_a_class(run):
    save_with_labels(["well", "ill, mild", "ill, bad"])
    assert run(f"{FIT} --classes 'ill, bad,well' --prevalence 'well=0.9,ill, bad=0.1'").status == 0
    assert load("m.nc").prevalence_.tolist() == pytest.approx([0.1, 0.9])


@pytest.mark.parametrize("in_python", [False, True])
def test_a_reversed_numeric_header(run, iris, in_python):
    X, y = iris[0].set_axis([1000, 1002, 1004, 1006], axis=1), iris[1]
    X.join(y).to_csv("t.csv", index=False)
    X.iloc[:, ::-1].to_csv("new.csv", index=False)
    model = PluginDiscriminant().fit(X, y)
    model.save("m.nc") if in_python else run(FIT)
    assert run("decide m.nc new.csv").table()["action"].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    "command",
    [
        "fit {} --target species --method plugin",
        "decide m.nc {}",
        "compare {} --target species --methods plugin-lda --folds 2",
        "study {} --target species --methods plugin-lda --sizes 10 --replicates 2",
    ],
)
def test_every_command_transposes(run, command):
    pd.read_csv("two.csv").T.to_csv("turned.csv", header=False)
    run("fit two.csv --target species --method plugin --out m.nc")
    refused = run(command.format("turned.csv"))
    assert refused.status == 1 and "--transpose" in refused.err
    assert run(command.format("turned.csv --transpose")).out == run(command.format("two.csv")).out != ""


@pytest.mark.parametrize(("weights", "compare_status"), [([2, 1, 3] * 50, 0), ([0.5, 1, 2.25] * 50, 1)])
def test_the_weights_of_a_file_reach_the_fit(run, iris, weights, compare_status):
    X, y = iris
    lines = ["@relation r", *(f"@attribute {name} real" for name in X), "@attribute species string", "@data"]
    lines += [f"{row},{{{w}}}" for row, w in zip(X.join(y).to_csv(index=False).split()[1:], weights, strict=True)]
    Path("t.csv").write_text("\n".join(lines))
    assert run(FIT).status == 0
    expected = PluginDiscriminant().fit(X, y, sample_weight=weights).predict_proba(X)
    np.testing.assert_allclose(load("m.nc").predict_proba(X), expected, atol=1e-9)
    compared = run("compare t.csv --target species --methods plugin-lda --folds 2")
    assert compared.status == compare_status, compared.err
