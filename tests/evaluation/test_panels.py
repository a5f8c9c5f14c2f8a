import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, panels

QUICK = {"repeats": 1, "most": 4}


def sample(n, gaps, p, seed=0):
    y = np.arange(n) % 2
    X = np.random.default_rng(seed).normal(size=(n, p))
    X[:, : len(gaps)] += np.outer(y, gaps)
    return pd.DataFrame(X).add_prefix("m"), y


@pytest.mark.parametrize(
    "model", [PluginDiscriminant(), ConjugateDiscriminant(), BayesianDiscriminant(), LogisticRegression()]
)
def test_it_finds_the_two_that_matter_and_passes_over_a_copy(model):
    X, y = sample(160, [2, 2], 8)
    X["m2"] = X["m0"] + 0.1 * X["m2"]
    result = panels(model, X, y, **QUICK)
    assert sorted(result.panel) in (["m0", "m1"], ["m1", "m2"])
    assert result.better_than_chance and result.frequencies["m1"] == 1
    assert result[2].mean() == pytest.approx(0.079, abs=0.04)
    assert "2 of the 8 features will do" in str(result)


def test_a_cheap_stand_in_replaces_a_dear_feature():
    X, y = sample(160, [3], 5)
    X["m1"] = X["m0"] + 0.1 * X["m1"]
    for dear, cheap in [("m0", "m1"), ("m1", "m0")]:
        result = panels(PluginDiscriminant(), X, y, dict.fromkeys(X, 5) | {dear: 400}, **QUICK)
        assert result.order[0] == cheap
        assert result.curve["price"][[1, 5]].tolist() == [5, 420]


def test_on_wide_noise_no_panel_flatters_or_beats_chance():
    results = [panels(PluginDiscriminant(), *sample(30, [], 1000, seed), **QUICK) for seed in range(8)]
    assert not any(result.curve["better_than_chance"].any() for result in results)
    assert np.mean([result.curve["cost"] for result in results]) == pytest.approx(0.5, abs=0.08)
    assert "No panel is shown to be better than chance" in str(results[0])
    assert "cannot give a covariance" in results[0].failures[1000]


def test_holes_categories_subjects_and_a_covariate():
    rng, subjects = np.random.default_rng(0), np.arange(120) // 2
    X, y = (part.take(subjects, axis=0) for part in sample(60, [2.5], 4))
    X = X.reset_index(drop=True) + rng.normal(0, 0.2, X.shape)
    X["kind"] = np.where(y == 1, rng.choice(list("aab"), 60)[subjects], rng.choice(list("cccb"), 60)[subjects])
    X["age"] = rng.normal(size=60)[subjects]
    X.loc[::9, "m0"] = np.nan
    result = panels(ConjugateDiscriminant(covariates=["age"]), X, y, groups=subjects, **QUICK)
    assert sorted(result.order[:2]) == ["kind", "m0"] and "age" not in result.order
    assert "each group kept in one fold" in result.design.description


def test_unnamed_columns_keep_their_covariate():
    X, y = sample(80, [0, 0, 3], 4)
    assert panels(PluginDiscriminant(covariates=[1]), X.to_numpy(), y, **QUICK).order[0] == "x2"
