"""On data simulated from a fixed prior, ranks are uniform, intervals cover and probabilities are calibrated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, Prior

P, SIZES, N_WORLDS, N_NEW = 3, (5, 8), 250, 20
ETA, MEAN_WEIGHT, POOLING = 2, 1.5, 6


def lkj_covariance(rng):
    """By rejection from the cube, which shares nothing with the package's way."""
    while True:
        upper = np.triu(rng.uniform(-1, 1, (P, P)), 1)
        corr = np.eye(P) + upper + upper.T
        if np.linalg.eigvalsh(corr)[0] > 0 and rng.random() < np.linalg.det(corr) ** (ETA - 1):
            sd = rng.lognormal(0, 0.5, P)
            return corr * np.outer(sd, sd)


def draw_covariances(kind, covariance, rng):
    def one():
        return (
            lkj_covariance(rng) if kind == "lkj" else stats.invwishart.rvs(2 * ETA + P + 1, 2 * ETA * np.eye(P), 1, rng)
        )

    if covariance == "partial":
        return stats.invwishart.rvs(POOLING + P + 1, POOLING * one(), 2, rng)
    return [one()] * 2 if covariance == "shared" else [one(), one()]


@pytest.mark.parametrize(
    ("kind", "covariance"),
    [("lkj", "shared"), ("lkj", "separate"), ("lkj", "partial"), ("conjugate", "shared"), ("conjugate", "separate")],
)
def test_calibration(kind, covariance):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], SIZES)
    prior = Prior(eta=ETA, sd=1, mean=0, mean_weight=MEAN_WEIGHT, pooling=POOLING)
    options = {"prior": prior, "heavy_tails": False, "prevalence": [0.5, 0.5]}
    ranks, cases = [], []
    for world in range(N_WORLDS):
        covariances = draw_covariances(kind, covariance, rng)
        laws = [
            stats.multivariate_normal(rng.multivariate_normal(np.zeros(P), c / MEAN_WEIGHT), c) for c in covariances
        ]
        X = np.vstack([law.rvs(size, rng) for law, size in zip(laws, SIZES, strict=True)])
        if kind == "lkj":
            model = BayesianDiscriminant(covariance, draws=400, chains=2, random_state=world, **options).fit(X, y)
        else:
            model = ConjugateDiscriminant(covariance, **options).fit(X, y)

        def features(means, cov):
            corr = cov[..., 2, 1] / np.sqrt(cov[..., 1, 1] * cov[..., 2, 2])
            return np.stack([means[..., 0], cov[..., 0, 0], corr, np.linalg.det(cov)], axis=-1)

        chosen = np.random.default_rng(world).choice(800, 99, replace=False)
        means, covs = (draws[chosen] for draws in model.parameter_draws(800))
        ranks.append((features(means[:, 0], covs[:, 0]) < features(laws[0].mean, laws[0].cov)).sum(axis=0))

        new, truth = np.vstack([law.rvs(N_NEW, rng) for law in laws]), np.repeat([0, 1], N_NEW)
        true_proba = softmax([law.logpdf(new) for law in laws], axis=0)[1]
        table = model.decide(new)
        cases.append(table.assign(truth=truth, true_proba=true_proba, best=table["action"] == (true_proba > 0.5)))

    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 10, minlength=10)).pvalue > 0.001
    table = pd.concat(cases)
    table = table[table["p_1"].between(1e-4, 1 - 1e-4)]
    assert 0.87 <= table["true_proba"].between(table["p_1_low"], table["p_1_high"]).mean() <= 0.93
    for stated, seen, edges in [("p_1", "truth", [0.1, 0.3, 0.5, 0.7, 0.9]), ("agreement", "best", [0.75, 0.95])]:
        bins = table.groupby(np.digitize(table[stated], edges))[[stated, seen]].mean()
        np.testing.assert_allclose(bins[stated], bins[seen], atol=0.045)
