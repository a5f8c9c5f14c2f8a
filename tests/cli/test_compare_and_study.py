import json
import re
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import norm


def test_compare_prints_words_or_a_table(run):
    command = "compare iris.csv --target species --methods plugin --folds loo"
    assert "leave-one-out" in run(command).out
    result = run(f"{command} --format csv")
    errors = result.table().query("score == 'error'").set_index("method")["estimate"]
    assert (150 * errors).round(6).to_dict() == {"plugin-lda": 3, "plugin-qda": 4}
    assert "Every error costs 1" in result.err


def test_groups_are_held_out_whole_and_are_no_feature(run, iris):
    pd.concat(iris, axis=1).assign(plot=[k // 5 for k in range(150)]).to_csv("iris.csv", index=False)
    result = run("compare iris.csv --target species --group plot --method plugin-lda --out scores.json")
    assert "4 features" in result.err
    assert "each group kept in one fold" in " ".join(result.out.split())
    assert json.loads(Path("scores.json").read_text())[0]["method"] == "plugin-lda"


def test_the_report_names_cases_and_what_was_left_out(run):
    table = pd.read_csv("two.csv").assign(ID=[f"<i>{k}</i>" for k in range(100)])
    table.to_csv("two.csv", index=False)
    assert run("compare two.csv --target species --exclude bayes --report r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert "an identifier, not a feature" in page
    assert re.search(r"&lt;i&gt;\d+&lt;/i&gt;", page)
    assert "<i>" not in page


def test_a_study_of_stated_gaussians_knows_the_best_cost(run):
    result = run("study --distance 2 --dimensions 3 --methods plugin-lda --replicates 4 --margin 10%")
    best = float(re.search(r"Best possible cost: (\d\.\d+)", result.out)[1])
    assert best == pytest.approx(norm.cdf(-1), abs=1e-3)
    assert "Rows per class to come within 10%" in result.out


def test_a_study_resumes_and_exports(run):
    command = "study iris.csv --target species --sizes 5,10 --methods plugin-lda --format csv --replicates"
    run(f"{command} 2 --checkpoint kept.jsonl")
    resumed = run(f"{command} 4 --checkpoint kept.jsonl --replicates-out each.csv").table()
    pd.testing.assert_frame_equal(resumed, run(f"{command} 4").table())
    means = pd.read_csv("each.csv").groupby("size")["cost"].mean()
    assert means.tolist() == pytest.approx(resumed["mean"].tolist())


def test_a_study_takes_a_saved_models_costs(run):
    run("fit two.csv --target species --method plugin --cost virginica=7 --cost versicolor=1 --out m.nc")
    assert "costs 7" in run("study --model m.nc --sizes 10 --replicates 2 --methods plugin-lda").out


def test_demo(run):
    result = run("demo --report demo.html")

    def row(name):
        return pd.Series(map(float, re.search(rf"{name}(.*)", result.out)[1].split()))

    missed, alarms = row("malignant called benign"), row("benign called malignant")
    assert (missed + alarms + row("benign called benign") + row("malignant called malignant") == 539).all()
    assert row("cost per case").tolist() == pytest.approx(((10 * missed + alarms) / 539).tolist(), abs=0.005)
    assert len(missed) == 3
    assert "The methods disagree on" in result.out
    assert "Trained on 30 cases" in Path("demo.html").read_text(encoding="utf-8")


def test_a_dask_scheduler_gives_the_same_numbers(run, cluster):
    for command in ("compare two.csv --exclude lkj", "study two.csv --sizes 6,12 --replicates 4"):
        before, command = cluster.scheduler.n_tasks, f"{command} --target species --format csv"
        remote = run(f"{command} --scheduler {cluster.scheduler_address}").table()
        assert cluster.scheduler.n_tasks > before
        pd.testing.assert_frame_equal(remote, run(command).table())
    assert "No Dask scheduler answers" in run("compare two.csv --target species --scheduler nonsense://").err
