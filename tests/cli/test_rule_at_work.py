from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesdecide import load, validate

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")


@pytest.fixture
def fitted(run, liver):
    table = pd.concat(liver, axis=1).rename_axis("id")
    table[::4].to_csv("train.csv")
    table[1::4].assign(stage=table["stage"].str.upper()).iloc[:, ::-1].to_csv("new.csv")
    done = run("fit train.csv --target stage --method conjugate --cost cirrhosis=3 --cost earlier=1 --out model.nc")
    assert done.status == 0, done.err
    return load("model.nc"), liver[0][1::4], liver[1][1::4]


def test_decide_explains_and_names_the_next_test(run, fitted):
    model, X, _ = fitted
    table = run("decide model.nc new.csv --explain-class Cirrhosis --next-test --price HEPATO=0.01,copper=9").table()
    shares, savings = model.explain(X, "cirrhosis"), model.next_test(X, {"hepato": 0.01, "copper": 9})
    np.testing.assert_allclose(table.filter(like="share_"), shares, atol=1e-9)
    np.testing.assert_allclose(table["saving_hepato"], savings["hepato"], atol=1e-9)
    assert table["why"].str.contains("makes cirrhosis").all()
    assert set(table["next_test"][X.notna().all(axis=1).to_numpy()]) == {"decide now"}
    assert "hepato" in set(table["next_test"]) and "copper" not in set(table["next_test"])
    assert "add --next-test" in run("decide model.nc new.csv --price age=1").err
    assert "prices name 'mri'" in run("decide model.nc new.csv --next-test --price mri=1").err


def test_validate_gives_pythons_figures_and_a_report(run, fitted):
    table = run("validate model.nc new.csv --format csv --report report.html").table().set_index("measure")
    pd.testing.assert_frame_equal(table, validate(*fitted).to_frame().rename_axis("measure"), atol=1e-9)
    assert "Of every 1,000 cases" in Path("report.html").read_text()
    Path("typo.csv").write_text(Path("new.csv").read_text().replace("EARLIER", "erlier", 1))
    assert "no class 'erlier' (1 row, from line" in run("validate model.nc typo.csv --target stage").err


def test_update_adds_the_cases_and_keeps_the_costs(run, fitted):
    model, X, y = fitted
    assert "Added 103 cases to 103" in run("update model.nc new.csv --target stage --out model.nc").err
    np.testing.assert_allclose(
        run("decide model.nc new.csv").table()["expected_cost"],
        model.update(X, y).decide(X)["expected_cost"],
        atol=1e-9,
    )


def test_fit_writes_a_report_without_flags(run, fitted):
    assert (
        run("fit train.csv --target stage --method plugin --features age,hepato,albumin --report rule.html").status == 0
    )
    page = Path("rule.html").read_text().partition("<main>")[2]
    assert "Points card" in page and " --" not in page and "(--" not in page


def test_fit_prints_an_error_of_a_half_on_noise(run):
    errors = []
    for rng in map(np.random.default_rng, range(25)):
        pd.DataFrame(rng.normal(size=(10, 10))).add_prefix("m").assign(kind=list("ab") * 5).to_csv(
            "noise.csv", index=False
        )
        table = run("fit noise.csv --target kind --method conjugate --format csv").table()
        errors.append(table.query("estimate == 'leave-one-out' and truth != action")["rows"].sum() / 10)
    assert np.mean(errors) == pytest.approx(0.5, abs=0.09)


def test_panel_goes_by_price(run):
    table = run(
        "panel iris.csv --target species --price petal_length=50 --price petal_width=1 --repeats 1 --format csv"
    ).table()
    assert table["adds"].iloc[-1] == "'petal_length'" and table["price"].iloc[-1] == 51
    assert "of the 4 features will do: 'petal" in run("panel iris.csv --target species --within 200%").out


def test_study_gives_the_cases_for_a_precision(run):
    done = run("study --distance 2 --dimensions 1 --methods plugin-lda --sizes 200 --replicates 4 --width 10%")
    (line,) = (line for line in done.out.splitlines() if line.startswith("sensitivity"))
    assert int(line.split()[3]) == pytest.approx(205, abs=12)
