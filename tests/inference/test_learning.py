import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, Prior
from bayesdecide.evaluation import coefficients
from bayesdecide.inference.learning import WEIGHT_PARTS, heaviest, spread_over
from bayesdecide.inference.priors import Setting

ESTIMATORS = [ConjugateDiscriminant, lambda *options: BayesianDiscriminant(*options, random_state=0)]


def log_loss(model, X, y, n_rows):
    proba = model.fit(X[:n_rows], y[:n_rows]).predict_proba(X[n_rows:])
    return -np.log(proba[np.arange(len(proba)), y[n_rows:]]).mean()


def test_a_dropped_setting_leaves_its_weight_to_its_kind():
    weights = {"weak": [0.3, 0.2, 0.1], "strong": [0.05] * 8}
    settings = [Setting(each, False, 0, 1, 1, 5, kind=kind) for kind, own in weights.items() for each in own]
    kept = heaviest(settings, 3, 50)
    assert [(setting.kind, setting.weight) for setting in kept] == [("weak", 0.36), ("weak", 0.24), ("strong", 0.4)]


def test_imputations_share_the_weight_in_whole_parts():
    settings = [Setting(parts / WEIGHT_PARTS, False, 0, parts, 1, 5) for parts in (161, 50, 20, 8, 1)]
    table = pd.DataFrame(spread_over(settings, 8))
    np.testing.assert_allclose(table.groupby("ridge")["weight"].sum() * WEIGHT_PARTS, [1, 8, 20, 50, 161])
    np.testing.assert_allclose(table.groupby("imputation")["weight"].sum(), np.full(8, 1 / 8), atol=0.06)


@pytest.mark.parametrize("p", [100, 1000])
def test_a_few_useful_features_are_found_among_many(p):
    rng, y = np.random.default_rng(0), np.arange(460) % 2
    X = rng.normal(size=(460, p)) + 1.5 * np.outer(y, np.arange(p) < 3)
    model = ConjugateDiscriminant()
    assert log_loss(model, X, y, 60) < 1.3 * log_loss(ConjugateDiscriminant(), X[:, :3], y, 60)
    assert model.settings_.query("useful_share < 1")["weight"].sum() > 0.9
    assert "only a few features" in model.summary()


def test_the_gaps_of_the_few_useful_features_stay_uncertain():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = rng.normal(size=(60, 100)) + 2 * np.outer(y, np.arange(100) < 2)
    gaps = np.diff(ConjugateDiscriminant().fit(X, y).parameter_draws(240)[0], axis=1)[:, 0]
    np.testing.assert_allclose(gaps[:, :2].std(axis=0), np.sqrt(2 / 30), rtol=0.3)
    assert np.median(gaps[:, 2:].std(axis=0)) < 0.1


def test_five_rows_of_a_weak_signal_bring_no_false_confidence():
    y, losses = np.arange(410) % 2, []
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(410, 12)) + 0.3 * y[:, None]
        losses.append(log_loss(ConjugateDiscriminant(), X, y, 10))
    assert np.mean(losses) < 0.73


def test_a_given_pull_on_the_means_holds_for_every_feature(iris):
    table = ConjugateDiscriminant(prior=Prior(mean_weight=2)).fit(*iris).settings_
    assert set(zip(table["mean_weight"], table["useful_share"], strict=True)) == {(2, 1)}


@pytest.mark.parametrize("make", ESTIMATORS, ids=["conjugate", "lkj"])
@pytest.mark.parametrize("covariance", ["partial", "shared", "separate"])
def test_a_rare_level_never_gives_certainty(make, covariance):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    X = pd.DataFrame(rng.normal(size=(120, 3)) * (1 + y[:, None]), columns=list("abc"))
    X["site"], X["flag"] = np.where(np.arange(120) == 1, "rare", rng.choice(["x", "y"], 120)), np.arange(120) == 2
    model, usual = make(covariance).fit(X, y), X[3:23]
    for changed in (usual.assign(site="rare"), usual.assign(flag=True)):
        shifts = logit(model.predict_proba(changed)[:, 1]) - logit(model.predict_proba(usual)[:, 1])
        assert np.median(np.abs(shifts)) < 3


@pytest.mark.parametrize("make", ESTIMATORS, ids=["conjugate", "lkj"])
def test_a_rare_flags_coefficient_agrees_with_the_predictions(make):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = np.column_stack([rng.normal(size=(200, 3)) * (1 + y[:, None]) + y[:, None], rng.random(200) < 0.12 * y])
    model, middle = make().fit(X, y), np.tile(X.mean(axis=0), (2, 1))
    middle[:, 3] = 0, 1
    effect = np.diff(logit(model.predict_proba(middle)[:, 1])).item()
    assert effect > 0
    assert coefficients(model)["coefficient"].iloc[3] == pytest.approx(effect, abs=1)


def test_imputed_cells_do_not_pass_for_signal():
    y, losses = np.arange(340) % 2, []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(340, 10))
        X[:40][rng.random((40, 10)) < 0.3] = np.nan
        losses.append(log_loss(ConjugateDiscriminant(), X, y, 40))
    assert np.mean(losses) < 0.75
