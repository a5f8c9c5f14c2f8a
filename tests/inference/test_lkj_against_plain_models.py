"""The tuned model and the plain ones in models/ describe the same posterior."""

from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.metrics import log_loss

from bayesdecide import BayesianDiscriminant, CustomDiscriminant, DataWarning, Prior, evaluate, load
from bayesdecide.models import hierarchical_model
from bayesdecide.models.partial import partial_model
from bayesdecide.models.separate import separate_model
from bayesdecide.models.shared import shared_model
from bayesdecide.models.student_t import student_t_model

MODELS = {"shared": shared_model, "separate": separate_model, "partial": partial_model}


def simulate(p, sizes):
    rng, y = np.random.default_rng(p), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(y), p)) @ (np.eye(p) + 0.5 * np.tri(p)) * (1 + 0.4 * y[:, None]) + y[:, None]
    return X * np.arange(1, p + 1), y


def statistics(mu, covariance):
    """Means, log variances and correlations, with their squared deviations."""
    rows, columns = np.tril_indices(covariance.shape[-1], -1)
    sd = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    parts = [mu, np.log(sd), covariance[..., rows, columns] / (sd[..., rows] * sd[..., columns])]
    values = np.concatenate([part.reshape(*mu.shape[:2], -1) for part in parts], axis=-1)
    values = np.concatenate([values, (values - values.mean(axis=(0, 1))) ** 2], axis=-1)
    error = az.mcse(xr.Dataset({"values": (["chain", "draw", "which"], values)}), method="mean")
    return values.mean(axis=(0, 1)), error["values"].to_numpy()


@pytest.mark.parametrize(
    ("covariance", "p", "sizes"),
    [
        ("shared", 1, (6, 6)),
        ("shared", 2, (4, 15)),
        ("shared", 5, (8, 8)),
        ("separate", 1, (4, 15)),
        ("separate", 2, (6, 6)),
        ("separate", 5, (9, 16)),
        ("partial", 1, (6, 6)),
        ("partial", 2, (6, 6)),
        ("partial", 5, (6, 15)),
    ],
)
def test_posteriors_and_probabilities_agree(covariance, p, sizes):
    X, y = simulate(p, sizes)
    prior = {"eta": 3.0, "mean": np.ones(p), "sd": np.arange(2.0, p + 2), "mean_weight": 0.5, "sd_spread": 0.6}
    prior |= {"pooling": 8.0} if covariance == "partial" else {}
    tuned = BayesianDiscriminant(covariance, prior=Prior(**prior), heavy_tails=False, draws=4000, random_state=0)
    plain = CustomDiscriminant(lambda X, codes: MODELS[covariance](X, codes, **prior), draws=2000, random_state=0)
    ours, theirs = (model.fit(X, y).posterior_["posterior"] for model in (tuned, plain))
    sd = ours["sd"].to_numpy()
    mean, error = statistics(ours["mu"].to_numpy(), ours["corr"].to_numpy() * sd[..., None] * sd[..., None, :])
    other_mean, other_error = statistics(theirs["mu"].to_numpy(), theirs["cov"].to_numpy())
    assert np.abs((mean - other_mean) / np.hypot(error, other_error)).max() < 4.5

    columns = ["p_1", "p_1_low", "p_1_high", "agreement", "typicality"]
    gaps = (tuned.decide(X)[columns] - plain.decide(X)[columns]).abs()
    assert gaps["p_1"].max() < 0.03
    assert (gaps.mean() < [0.03, 0.07, 0.07, 0.03, 0.03]).all(), gaps.mean().to_dict()


def test_a_student_t_model_decides_by_its_own_draws_and_saves_without_code(tmp_path):
    X, y = simulate(2, (20, 20))
    model = CustomDiscriminant(student_t_model(X, y), draws=500, random_state=0).fit(X, y)
    draws = az.extract(model.posterior_).transpose("sample", ...)
    densities = np.mean(
        [
            [stats.multivariate_t(mean, cov, nu).pdf(X) for mean in means]
            for means, cov, nu in zip(*(draws[name].to_numpy() for name in ("mu", "cov", "nu")), strict=True)
        ],
        axis=0,
    )
    np.testing.assert_allclose(model.predict_proba(X), (densities / densities.sum(axis=0)).T, atol=0.015)
    rebuilt = CustomDiscriminant.from_posterior(model.posterior_, [20, 20])
    np.testing.assert_allclose(rebuilt.predict_proba(X), model.predict_proba(X), atol=1e-12)
    model.save(tmp_path / "own.nc")
    np.testing.assert_array_equal(load(tmp_path / "own.nc").predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="other rows"):
        model.fit(X[::2], y[::2])


@pytest.mark.parametrize(("covariance", "has_flag"), [("shared", False), ("separate", True), ("partial", False)])
def test_sampling_pymc_model_gives_that_settings_posterior(covariance, has_flag):
    """The priors are learned, so the centre is open and the pull on the means is strong."""
    import pymc as pm

    X, y = simulate(2, (7, 12))
    X = np.column_stack([X, np.arange(19) % 3 == 0]) if has_flag else X
    model = BayesianDiscriminant(covariance, prior=Prior(pooling=6), power_transform=False, draws=6000, random_state=0)
    settings = model.fit(X, y).settings_
    index = int(settings.query("kind == 'weak'")["weight"].idxmax())
    plain = model.pymc_model(X, y, setting=index)
    theirs = pm.sample(1500, model=plain, chains=4, random_seed=0, progressbar=False, target_accept=0.9)["posterior"]
    draws = model.posterior_["posterior"].to_dataset()
    ours = draws.isel(draw=draws["setting"].to_numpy()[0] == index)
    assert all(theirs[name].dims == ours[name].dims for name in ("mu", "sd", "corr"))
    sd = ours["sd"].to_numpy()
    mean, error = statistics(ours["mu"].to_numpy(), ours["corr"].to_numpy() * sd[..., None] * sd[..., None, :])
    other_mean, other_error = statistics(theirs["mu"].to_numpy(), theirs["cov"].to_numpy())
    assert np.abs((mean - other_mean) / np.hypot(error, other_error)).max() < 4.5


def test_pymc_model_says_which_setting_it_is_and_takes_any_table(liver):
    X, y = (part[::8] for part in liver)
    model = BayesianDiscriminant(draws=200, random_state=0, covariates=["age"])
    with pytest.warns(DataWarning, match=r"averages over \d+ settings. This is the model of setting"):
        plain = model.pymc_model(X, y)
    assert (plain.coords["class"], plain.coords["row"]) == (("cirrhosis", "earlier"), tuple(X.index))
    assert plain.coords["feature"] == tuple(model.features_) and plain.named_vars_to_dims["x"] == ("row", "feature")
    sparse = model.settings_.query("useful_share < 1").index[:1]
    for each in (plain, *(model.pymc_model(X, y, setting=int(index)) for index in sparse)):
        assert np.isfinite(each.compile_logp(mode="FAST_COMPILE")(each.initial_point()))


def test_the_folder_of_templates_holds_the_packages_own_files():
    import bayesdecide.models

    package = {path.name: path.read_text() for path in Path(bayesdecide.models.__file__).parent.glob("[a-z]*.py")}
    assert {path.name: path.read_text() for path in (Path(__file__).parents[2] / "models").glob("*.py")} == package


def repeated_measures(n_subjects, seed):
    """Noise hides the first feature in a single row, and age shifts it."""
    rng, subjects = np.random.default_rng(seed), np.arange(4 * n_subjects) // 4
    y, age = subjects % 2, rng.normal(50, 10, n_subjects)[subjects]
    effects, noise = rng.normal(0, [0.5, 1], (n_subjects, 2)), rng.normal(0, [1.5, 0.4], (len(y), 2))
    X = np.outer(y, [1.5, 1]) + np.outer(age - 50, [0.1, 0]) + effects[subjects] + noise
    return pd.DataFrame(X, columns=["a", "b"]).assign(age=age), y, subjects


@pytest.mark.filterwarnings("error::bayesdecide.SamplingWarning")
def test_the_hierarchical_template_recovers_its_parameters_and_beats_the_flat_model(tmp_path):
    (X, y, subjects), (new, truth, new_subjects) = repeated_measures(40, 0), repeated_measures(1000, 1)
    options = {"covariates": ["age"], "random_state": 0, "progress": False}
    model = CustomDiscriminant(hierarchical_model, **options).fit(X, y, groups=subjects)
    draws = az.extract(model.posterior_).transpose("sample", ...)
    true = {"beta": [[0.1, 0]], "noise_cov": np.diag([2.25, 0.16]), "cov": np.diag([2.5, 1.16])}
    for values, expected in [
        *((draws[name].to_numpy(), true[name]) for name in true),
        (np.diff(draws["mu"], axis=1), [[1.5, 1]]),
    ]:
        assert (np.abs(values.mean(axis=0) - expected) < 3 * values.std(axis=0)).all()

    flat = CustomDiscriminant(shared_model, **options).fit(X, y, groups=subjects)
    tables = [each.decide(new, groups=new_subjects, interval=None) for each in (model, flat)]
    losses = [log_loss(truth[::4], table["p_1"]) for table in tables]
    assert losses[0] < 0.95 * losses[1]

    rows = new[:40].to_numpy()
    shifted = rows[:, :2] - (rows[:, 2:] - X["age"].mean()) * draws["beta"].to_numpy()[::4]
    laws = zip(shifted, draws["mu"].to_numpy()[::4], draws["cov"].to_numpy()[::4], strict=True)
    densities = np.mean(
        [[stats.multivariate_normal(mean, cov).pdf(x) for mean in means] for x, means, cov in laws], axis=0
    )
    np.testing.assert_allclose(model.predict_proba(new[:40]), (densities / densities.sum(axis=0)).T, atol=0.02)

    model.save(tmp_path / "own.nc")
    loaded = load(tmp_path / "own.nc")
    pd.testing.assert_frame_equal(loaded.decide(new, groups=new_subjects, interval=None), tables[0])
    assert "beta" in loaded.posterior_["posterior"] and "subject_effect" not in loaded.posterior_["posterior"]
    data = model.inference_data(X, y, groups=subjects)
    assert {"beta", "mu"} <= set(data["prior"].data_vars) & set(data["log_prior"].data_vars)
    assert np.isfinite(az.loo(data).elpd)


def test_cross_validation_hands_your_function_each_folds_subjects_and_covariates():
    (X, y, subjects), seen = repeated_measures(12, 0), []

    def spy(X, codes, covariates, subjects):
        seen.append((X.shape, np.bincount(subjects).tolist(), round(covariates.mean(), 9), covariates.std() > 3))
        raise ValueError("Seen enough.")

    with pytest.raises(ValueError, match="Seen enough"):
        evaluate(CustomDiscriminant(spy, covariates=["age"]), X, y, groups=subjects, cv=3)
    assert seen[0] == ((32, 2), [4] * 8, 0, True)
    with pytest.raises(ValueError, match="needs their slopes"):
        CustomDiscriminant(lambda X, codes, covariates: shared_model(X, codes), covariates=["age"]).fit(X, y)
