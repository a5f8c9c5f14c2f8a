import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesdecide import ConjugateDiscriminant, load, read_table

FIT = "fit study.csv --target state --method conjugate --out m.nc"


@pytest.fixture
def study(run):
    """Thirty subjects with three rows each, as a spreadsheet with decimal commas saves them."""
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(30), 3)
    ill = subject % 2
    crp = np.exp(rng.normal(size=30)[subject] + rng.normal(0, 0.3, 90) + ill).round(2)
    table = pd.DataFrame(
        {
            "sample_id": [f"S{number}" for number in subject],
            "age": rng.integers(30, 80, 30)[subject],
            "site": rng.choice(["North", "South", "West"], 30)[subject],
            "crp": np.where(crp < 0.8, "<0.8", crp.astype(object)),
            "diagnosis": np.array(["none", "flu", "none", "cold"])[subject % 4],
            "state": np.where(ill, "ill", "well"),
        }
    )
    table.assign(crp=table["crp"].astype(str).str.replace(".", ",")).to_csv("study.csv", sep=";", index=False)
    return table


def test_a_study_table_gives_the_librarys_decisions(run, study):
    fitted = run(f"{FIT} --adjust-for age")
    for part in ["Took 'sample_id' as the subject", "'diagnosis': it spells the class", "30 subjects in 2 classes"]:
        assert part in fitted.err
    X, groups = study[["age", "site", "crp"]], study["sample_id"]
    model = ConjugateDiscriminant(covariates=["age"]).fit(X, study["state"], groups=groups)
    table = run("decide m.nc study.csv").table()
    assert table["sample_id"].tolist() == groups.unique().tolist()
    for found in (table, load("m.nc").decide(X, groups=groups)):
        np.testing.assert_allclose(found["p_ill"], model.decide(X, groups=groups)["p_ill"], atol=1e-9)


def test_new_cases_with_only_limits_and_new_levels(run, study, tmp_path):
    run(FIT)
    (tmp_path / "new.csv").write_text("visit;age;site;crp\n1;50;NORTH;<0,8\n1;60;East;< 0,5\n")
    result = run("decide m.nc new.csv")
    assert "'East' counts as missing" in result.err
    new = pd.DataFrame({"age": [50, 60], "site": ["North", None], "crp": ["<0.8", "<0.5"]})
    np.testing.assert_allclose(result.table()["p_ill"], load("m.nc").decide(new)["p_ill"], atol=1e-12)
    assert run("decide m.nc new.csv --group visit").table()["visit"].tolist() == [1]


def test_replicates_of_noise_are_not_better_than_chance(run):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(12), 3)
    noise = pd.DataFrame(rng.normal(size=(12, 20))[subject] + rng.normal(0, 0.8, (36, 20))).add_prefix("x")
    noise.assign(sample_id=subject + 101, state=subject % 2).to_csv("study.csv", index=False)
    table = run(f"{FIT} --format csv").table().query("estimate == 'leave-one-out' and truth != action")
    assert table["rows"].sum() >= 9
    result = run("compare study.csv --target state --methods conjugate")
    assert "Took 'sample_id' as the subject" in result.err
    assert "each group kept in one fold" in " ".join(result.out.split())


def test_compare_and_its_report_take_a_study_table(run, study, tmp_path):
    result = run("compare study.csv --target state --adjust-for age --exclude lkj --report r.html")
    assert result.status == 0, result.err
    page = (tmp_path / "r.html").read_text()
    assert "adjusted for &#39;age&#39;" in page
    assert "Decision regions: not shown" not in page


def test_the_objects_of_the_glass_table_are_its_subjects(run, shared):
    result = run(f"fit {shared}/saved-tables/glass_replicates.csv --target class --method conjugate --no-loo")
    assert "Took 'regno' as the subject" in result.err


def test_declared_categories_are_no_measurements(run, tmp_path):
    import pyreadstat

    rng, y = np.random.default_rng(0), np.arange(60) % 2
    table = pd.DataFrame({"x": rng.normal(size=60), "site": rng.integers(1, 5, 60), "pain": rng.integers(3, size=60)})
    table["state"] = y
    grades = {0: "none", 1: "mild", 2: "bad"}
    measures = {"site": "nominal", "pain": "ordinal"}
    pyreadstat.write_sav(table, "t.sav", variable_value_labels={"pain": grades}, variable_measure=measures)
    pain = pd.Categorical.from_codes(table["pain"], list(grades.values()), ordered=True)
    table.astype({"site": "category"}).assign(pain=pain).to_parquet("t.parquet")
    attributes = "@attribute x numeric\n@attribute site {1,2,3,4}\n@attribute pain numeric\n@attribute state {0,1}"
    (tmp_path / "t.arff").write_text(f"@relation t\n{attributes}\n@data\n{table.to_csv(index=False, header=False)}")
    expected = ConjugateDiscriminant().fit(table.astype({"site": "category"}).drop(columns="state"), y)
    for name in ("t.sav", "t.parquet", "t.arff"):
        assert read_table(name)["site"].dtype == "category"
        assert run(f"fit {name} --target state --method conjugate --out m.nc").status == 0
        assert load("m.nc").features_ == ["x", "site=1", "site=2", "site=3", "site=4", "pain"]
        np.testing.assert_allclose(
            run(f"decide m.nc {name}").table()["p_1"], expected.predict_proba(table.iloc[:, :3])[:, 1]
        )


@pytest.mark.parametrize(("name", "rows_each", "is_subject"), [("site_id", 15, False), ("patient", 2, True)])
def test_an_identifier_that_spans_the_classes_merges_no_decisions(run, name, rows_each, is_subject):
    table = pd.DataFrame({name: np.arange(60) // rows_each, "x": np.sin(np.arange(60)), "state": np.arange(60) % 2})
    table.to_csv("study.csv", index=False)
    assert ("as the subject" in run(FIT).err) == is_subject
    assert len(run("decide m.nc study.csv").table()) == 60


@pytest.mark.parametrize("batches", [[1, 2, 3], ["p", "q", "r"]])
def test_a_batch_is_adjusted_for_level_by_level(run, batches):
    rng, y, batch = np.random.default_rng(0), np.arange(120) % 2, np.arange(120) % 3
    x = rng.normal(size=120) + 4 * y + np.array([0, 9, 1])[batch]
    pd.DataFrame({"batch_id": np.array(batches)[batch], "x": x, "state": y}).to_csv("study.csv", index=False)
    assert run(f"{FIT} --adjust-for batch_id").status == 0
    assert (run("decide m.nc study.csv").table()["action"] == y).mean() > 0.93


def test_a_model_of_version_1_decides_as_it_did(run):
    folder = Path(__file__).parents[1] / "estimators" / "saved"
    runpy.run_path(str(folder / "cases.py"))["new_rows"]("command_line").to_csv("new.csv", index=False)
    expected = pd.read_csv(folder / "v1_cases.csv", index_col=0).loc["command_line", "p_1"]
    np.testing.assert_allclose(run(f"decide {folder}/v1_command_line.nc new.csv").table()["p_1"], expected, atol=1e-9)
