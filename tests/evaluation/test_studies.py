import json

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from bayesdecide.estimators import PluginDiscriminant
from bayesdecide.evaluation import GaussianPopulation, evaluate_proba, study
from bayesdecide.studies import runner

PLUGIN = ["plugin-lda", "plugin-qda"]
SMALL = {"methods": PLUGIN, "sizes": [3, 10], "replicates": 6}


@pytest.fixture(scope="module")
def simulated():
    population = GaussianPopulation({"well": np.zeros(5), "ill": [2, 0, 0, 0, 0]})
    return study(population=population, methods=PLUGIN, sizes=[4, 10, 20, 40, 80], replicates=80)


def expansion(size, distance=2, n_features=5):
    """Okamoto's expansion of the expected error of LDA, to first order in 1 / size."""
    excess = distance / 8 + (n_features - 1) * (1 / (2 * distance) + distance / 8)
    return stats.norm.cdf(-distance / 2) + stats.norm.pdf(distance / 2) * excess / size


def test_the_learning_curve_follows_the_theory(simulated):
    curve = simulated.curve().set_index(["method", "size"])["mean"]
    assert simulated.best_cost == pytest.approx(stats.norm.cdf(-1))
    assert [curve["plugin-lda", 40], curve["plugin-lda", 80]] == pytest.approx(
        [expansion(40), expansion(80)], abs=0.003
    )


def test_sample_sizes_follow_the_theory(simulated):
    for size, basis in [(30, "interpolated"), (120, "extrapolated")]:
        found = simulated.sample_size(expansion(size) - simulated.best_cost).loc["plugin-lda"]
        assert (found["size"], found["basis"]) == (pytest.approx(size, rel=0.3), basis)
        assert found["low"] <= found["size"] <= found["high"]
    assert simulated.sample_size(1e-5).loc["plugin-qda", "basis"] == "not reached"
    assert simulated.sample_size(5, relative=True)["size"].to_list() == [4, 10]


def test_failed_fits_are_counted_and_pairs_use_common_replicates(simulated):
    assert simulated.failures[["method", "size", "failed"]].to_numpy().tolist() == [["plugin-qda", 4, 80]]
    assert "plugin-qda: 80 fits failed" in str(simulated)
    gaps = simulated.differences().set_index("size")
    assert gaps["pairs"].to_list() == [0, 80, 80, 80, 80]
    costs = simulated.to_frame().query("size == 20").pivot(index="replicate", columns="method", values="cost")
    paired = stats.ttest_rel(costs["plugin-qda"], costs["plugin-lda"]).confidence_interval()
    assert list(gaps.loc[20, ["low", "high"]]) == pytest.approx(list(paired))


def test_subsampling_estimates_the_best_cost():
    X, y = GaussianPopulation(np.outer([0, 2], np.eye(5)[0])).sample(3000, 0)
    result = study(X, y, methods="plugin-lda", sizes=[20, 40, 80])
    assert result.best_cost == pytest.approx(stats.norm.cdf(-1), abs=0.012)


def test_subsamples_keep_subjects_whole():
    groups = np.arange(60).repeat(3)
    X = np.random.default_rng(0).normal(size=(60, 3))[groups]
    result = study(X, groups % 2, groups=groups, methods=KNeighborsClassifier(1), replicates=8)
    assert result.curve()["mean"].min() > 0.35
    assert result.curve()["size"].max() == 24


def test_a_fitted_model_is_a_population_with_its_own_costs(iris):
    model = PluginDiscriminant(costs=[1, 1, 5], prevalence=[0.2, 0.5, 0.3]).fit(*iris)
    result = study(population=model, methods="plugin-lda", sizes=[5, 400], replicates=10)
    few, many = result.curve()["mean"]
    assert few > 1.3 * many
    assert many == pytest.approx(result.best_cost, rel=0.1)
    assert result.best_cost == pytest.approx(model.expected_cost())


def test_an_interrupted_study_resumes_to_the_same_numbers(iris, tmp_path, monkeypatch):
    path, run, started = tmp_path / "study.jsonl", runner._run_replicate, []

    def interrupt_the_fourth(*arguments):
        started.append(arguments[-1])
        if len(started) == 4:
            raise KeyboardInterrupt
        return run(*arguments)

    expected = study(*iris, **SMALL).to_frame()
    monkeypatch.setattr(runner, "_run_replicate", interrupt_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        study(*iris, **SMALL, checkpoint=path)
    path.write_text(path.read_text() + '{"replicate": 3, "rec')
    pd.testing.assert_frame_equal(study(*iris, **SMALL, checkpoint=path).to_frame(), expected, check_exact=True)
    assert started == [0, 1, 2, 3, 3, 4, 5]
    assert len([json.loads(line) for line in path.read_text().splitlines()]) == 7


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": np.arange(600.0).reshape(150, 4)}, "data"),
        ({"y": np.arange(150) % 3}, "data"),
        ({"costs": [1, 1, 2]}, "costs"),
        ({"prevalence": [0.5, 0.3, 0.2]}, "prevalence"),
        ({"methods": {"mine": GaussianNB(var_smoothing=0.1)}}, "methods"),
        ({"sizes": [3, 11]}, "sizes"),
        ({"random_state": 1}, "seed"),
    ],
)
def test_a_checkpoint_of_another_study_is_refused_and_kept(iris, tmp_path, change, cause):
    path = tmp_path / "study.jsonl"
    call = SMALL | {"X": iris[0], "y": iris[1], "methods": {"mine": GaussianNB()}, "checkpoint": path}
    study(**call)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"differs in its {cause}"):
        study(**call | change)
    assert path.read_bytes() == before


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"no line end", b"[1]\n", b"\x80\x04\n"])
def test_another_kind_of_file_is_refused_and_kept(iris, tmp_path, content):
    (path := tmp_path / "precious").write_bytes(content)
    with pytest.raises(ValueError, match="not a study checkpoint"):
        study(*iris, **SMALL, checkpoint=path)
    assert path.read_bytes() == content


def test_a_dask_cluster_gives_the_same_numbers(iris, cluster):
    import distributed

    call = SMALL | {"extra": "conjugate"}
    with (
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
        distributed.get_task_stream(client) as stream,
    ):
        remote = study(*iris, **call)
    assert stream.data
    pd.testing.assert_frame_equal(remote.to_frame(), study(*iris, **call).to_frame(), rtol=1e-10)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sizes": [50]}, "leaves none to test"),
        ({"sizes": [2.5]}, "whole number"),
        ({"replicates": 1}, "at least 2"),
        ({"population": GaussianPopulation([0, 1])}, "not both"),
        ({"methods": "plugin-qda", "sizes": [3]}, "No method could be fitted"),
    ],
)
def test_bad_settings_are_named(iris, change, cause):
    with pytest.raises(ValueError, match=cause):
        study(*iris, **SMALL | change)


@pytest.mark.parametrize(("covariance", "cause"), [(np.eye(3), "shape"), ([[1, 2], [2, 1]], "positive definite")])
def test_a_bad_population_is_named(covariance, cause):
    with pytest.raises(ValueError, match=cause):
        GaussianPopulation([[0, 0], [1, 1]], covariance)


def test_a_small_pilot_says_that_it_cannot_tell_whatever_the_seed():
    X, y = GaussianPopulation(np.outer([0, 2], np.eye(5)[0])).sample(20, 0)
    for seed in range(4):
        found = study(X, y, methods=PLUGIN[0], random_state=seed).sample_size(0.02).iloc[0]
        assert found["basis"] == "the pilot cannot tell"
        assert np.isnan(found["size"])


def test_a_large_pilot_brackets_the_true_size_and_curve():
    X, y = GaussianPopulation(np.outer([0, 2], np.eye(5)[0])).sample(300, 0)
    result = study(X, y, methods=PLUGIN[0], sizes=[10, 20, 40, 80, 160])
    found = result.sample_size(expansion(20) - stats.norm.cdf(-1)).iloc[0]
    assert 10 <= found["low"] <= 20 <= found["high"] < 160
    curve = result.curve().set_index("size").loc[40]
    assert curve["low"] < expansion(40) < curve["high"]
    binomial = 2 * 1.96 * np.sqrt(expansion(40) * (1 - expansion(40)) / 600)
    assert curve["high"] - curve["low"] == pytest.approx(binomial, rel=0.35)


def test_the_cases_for_a_precision_give_intervals_that_wide():
    population, stakes = GaussianPopulation([[0], [2]]), {"costs": [1, 4], "prevalence": [0.8, 0.2]}
    table = study(population=population, methods=PLUGIN[0], sizes=[500], replicates=5, **stakes).precision(0.1)
    rate = stats.norm.cdf(1)
    assert list(table["expected"]) == pytest.approx([rate, rate, 1.6 * (1 - rate)], abs=0.01)
    buderer = 1.96**2 * rate * (1 - rate) / 0.05**2 / np.array([0.2, 0.8])
    assert list(table["cases_in_all"][:2]) == pytest.approx(buderer, rel=0.05)
    n = table.loc["cost", "cases_in_all"]
    y = (np.arange(n) % 5 == 0).astype(int)
    X, model = (
        np.random.default_rng(0).normal(2 * y)[:, None],
        PluginDiscriminant(**stakes).fit(*population.sample(500, 0)),
    )
    _, low, high = evaluate_proba(y, model.predict_proba(X), **stakes).scores.loc["cost"]
    assert high - low == pytest.approx(0.1, rel=0.12)
