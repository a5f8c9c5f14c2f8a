"""The tuned model and the plain ones in models/ describe the same posterior."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

from bayesdecide import BayesianDiscriminant, CustomDiscriminant, Prior, load
from models.partial import partial_model
from models.separate import separate_model
from models.shared import shared_model
from models.student_t import student_t_model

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
