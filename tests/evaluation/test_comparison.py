import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

from bayesdecide.estimators import PluginDiscriminant
from bayesdecide.evaluation import DEFAULT_METHODS, GaussianPopulation, compare, evaluate

PLUGIN = ["plugin-lda", "plugin-qda"]


def test_the_default_methods_all_run(iris):
    result = compare(*iris, costs={"setosa": 1, "versicolor": 1, "virginica": 5}, cv=2)
    assert list(result.scores.index) == result.better_than_chance == list(DEFAULT_METHODS)
    assert result.scores["error"].max() < 0.08
    assert "cannot tell the methods apart on cost" in result.verdict


def test_leaving_out_lkj_does_not_import_pymc():
    script = (
        "import sys; from sklearn.datasets import load_iris; from bayesdecide.evaluation import compare;"
        "print(compare(*load_iris(return_X_y=True), exclude='lkj')); sys.exit('pymc' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "conjugate" in run.stdout


def test_methods_share_folds_and_differences_are_paired(iris):
    result = compare(*iris, methods="plugin-lda", extra=GaussianNB(), random_state=4)
    alone = evaluate(GaussianNB(), *iris, cv=5, random_state=4)
    assert np.array_equal(result["GaussianNB"].proba, alone.proba)
    gaps = result.differences.set_index("score")["difference"]
    expected = result.scores.loc["GaussianNB"] - result.scores.loc["plugin-lda"]
    assert gaps.to_dict() == pytest.approx(expected[gaps.index].to_dict())
    differ = result["plugin-lda"].cases["action"] != alone.cases["action"]
    assert list(result.disagreements.index) == list(differ.index[differ]) != []
    row, truth = result.disagreements.index[0], result.disagreements["truth"].iloc[0]
    assert result.disagreements.loc[row, "p_truth_GaussianNB"] == alone.cases.loc[row, f"p_{truth}"]


def test_matched_pairs_show_what_averaging_does_with_few_rows():
    X, y = GaussianPopulation(np.outer([0, 1, 2], np.full(12, 0.3))).sample(20, 0)
    result = compare(X, y, exclude=["lkj", "conjugate"])
    losses = result.matched.query("score == 'log_loss'").set_index("method")
    assert losses["against"].to_dict() == {"predictive-lda": "plugin-lda", "predictive-qda": "plugin-qda"}
    assert losses.loc["predictive-qda", "better"] == "predictive-qda"
    assert "averaging over its parameters lowers the log loss of plugin-qda" in result.verdict
    assert result.scores.loc["plugin-qda", "overconfidence"] > 0.3


def test_a_real_difference_is_called():
    X, y = GaussianPopulation([[0, 0], [0, 0]], [np.eye(2), 25 * np.eye(2)]).sample(80, 0)
    result = compare(X, y, methods=PLUGIN)
    assert result.best == "plugin-qda"
    assert "plugin-qda costs less than plugin-lda." in result.verdict


def test_shuffled_labels_beat_chance_no_more_often_than_the_level_allows(iris):
    X, y = (part[::5] for part in iris)
    rng = np.random.default_rng(0)
    results = [
        compare(X, rng.permutation(y), costs=[1, 2, 5], exclude=["lkj", "conjugate"], random_state=seed)
        for seed in range(100)
    ]
    fooled = [result for result in results if result.better_than_chance]
    print(f"\nBetter than chance in {len(fooled)} of {len(results)} shuffles")
    assert len(fooled) <= 5
    assert "No method is shown to be better than chance" in next(r for r in results if r not in fooled).verdict
    assert compare(X, y, methods=PLUGIN).better_than_chance == PLUGIN


@pytest.mark.parametrize(("distance", "n_features", "repeats"), [(0, 4, 1), (1.5, 4, 3), (3, 8, 1)])
def test_intervals_of_differences_cover_although_folds_are_dependent(distance, n_features, repeats):
    population = GaussianPopulation(np.outer([0, distance], np.eye(n_features)[0]))
    settings = {"methods": PLUGIN, "costs": [1, 4], "repeats": repeats}
    tables = pd.concat(compare(*population.sample(20, seed), **settings).differences for seed in range(120))
    # The mean over samples is the expected difference for training sets of the folds' size.
    truth = tables.groupby("score")["difference"].transform("mean")
    coverage = truth.between(tables["low"], tables["high"]).groupby(tables["score"]).mean()
    print(f"\nDistance {distance}, {n_features} features, {repeats} repeats:", coverage.round(2).to_dict())
    assert coverage.drop("log_loss").min() >= 0.93
    assert coverage["log_loss"] >= 0.88


def test_a_method_that_cannot_fit_is_reported_and_the_rest_go_on():
    X, y = GaussianPopulation(np.outer([0, 1], np.ones(30))).sample(6, 0)
    result = compare(X, y, exclude="lkj")
    assert list(result.results) == ["conjugate"]
    assert "ConjugateDiscriminant" in result.failures["plugin-lda"]
    assert "could not be fitted" in str(result)
    assert result.differences.empty and result.matched.empty and result.disagreements.empty
    with pytest.raises(KeyError, match="could not be fitted"):
        result["plugin-qda"]


def test_parallel_folds_and_unseeded_classifiers_give_the_same_numbers(iris):
    extra = {"forest": RandomForestClassifier(5), "broken": GaussianNB(priors=[1])}
    serial, parallel = (compare(*iris, methods=PLUGIN, extra=extra, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(serial.to_frame(), parallel.to_frame())
    assert list(parallel.failures) == ["broken"]


def test_a_warning_of_every_fit_is_said_once(iris):
    result = compare(iris[0].assign(zeros=0.0), iris[1], methods=PLUGIN)
    assert len([note for note in result.notes if "zeros" in note]) == 1


def test_users_text_stays_text_in_a_notebook(iris):
    X, y = iris
    methods = {"<i>a</i>": PluginDiscriminant(), "<script>": DummyClassifier()}
    result = compare(X, y.replace("setosa", "<b>x</b>"), methods=methods, positive="<b>x</b>")
    for page in (result._repr_html_(), result["<script>"]._repr_html_()):
        assert "&lt;b&gt;x&lt;/b&gt;" in page
        assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))
    assert "Prevalence, the sample's shares ('<b>x</b>': 0.333" in str(result)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"methods": ["lda"]}, "Unknown method 'lda'"),
        ({"methods": [GaussianNB]}, "classifier instance"),
        ({"exclude": "nuts"}, "Cannot exclude 'nuts'"),
        ({"methods": "lkj", "exclude": "lkj"}, "No method is left"),
        ({"extra": [GaussianNB(), GaussianNB()]}, "is taken"),
        ({"extra": {"lkj-lda": GaussianNB()}}, "is taken"),
        ({"costs": {"setosa": 1}}, "missing from the costs"),
    ],
)
def test_bad_settings_are_named_before_any_fit(iris, settings, cause):
    with pytest.raises(ValueError, match=cause):
        compare(*iris, **settings)
