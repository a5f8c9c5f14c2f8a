import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from bayesdecide import ConjugateDiscriminant, DataWarning
from bayesdecide.estimators import PluginDiscriminant
from bayesdecide.evaluation import GaussianPopulation, estimate_prevalence, evaluate


def test_it_finds_a_rare_class_that_counting_overstates():
    population = GaussianPopulation([[0], [1.5]])
    training, new = population.sample(5000, 0), population.sample(9000, 1)[0][:10_000]
    model = PluginDiscriminant().fit(*training)
    assert model.predict(new).mean() > 0.25
    assert estimate_prevalence(model, new).loc[1, "prevalence"] == pytest.approx(0.1, abs=0.02)
    other = LogisticRegression().fit(*training)
    with pytest.warns(DataWarning, match="held_out"):
        unsure = estimate_prevalence(other, new, fitted_prevalence=[0.5, 0.5]).loc[1]
    assert list(unsure) == [pytest.approx(0.1, abs=0.02), 0, 1]
    known = estimate_prevalence(other, new, fitted_prevalence=[0.5, 0.5], held_out=evaluate(other, *training)).loc[1]
    assert 0.06 < known["low"] < 0.1 < known["high"] < 0.14
    with pytest.raises(ValueError, match="give fitted_prevalence"):
        estimate_prevalence(other, new)


def test_separate_classes_give_the_binomial_likelihood_interval():
    X, y = GaussianPopulation([[0], [30], [60]]).sample(30, 0)
    table = estimate_prevalence(PluginDiscriminant().fit(X, y), X[:40])
    assert list(table["prevalence"]) == pytest.approx([0.75, 0.25, 0], abs=1e-6)
    for limit in table.loc[1, ["low", "high"]]:
        assert 2 * (10 * np.log(0.25 / limit) + 30 * np.log(0.75 / (1 - limit))) == pytest.approx(3.8415, abs=1e-3)
    assert list(table.loc[2, ["low", "high"]]) == pytest.approx([0, 1 - np.exp(-3.8415 / 80)], abs=1e-5)


def test_the_estimate_is_a_fixed_point_of_bayes_rule(iris):
    X, y = iris
    model = PluginDiscriminant().fit(X.iloc[:, :2], y)
    new = X.iloc[30:120, :2]
    shares = estimate_prevalence(model, new)["prevalence"]
    assert model.predict_proba(new, prevalence=shares).mean(axis=0) == pytest.approx(shares.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("model", [PluginDiscriminant(), ConjugateDiscriminant()])
def test_the_interval_allows_for_a_model_of_few_rows(model):
    population, tables = GaussianPopulation([[0, 0, 0], [2, 0, 0]]), []
    for seed in range(20):
        new = population.sample(400, 100 + seed)[0][:500]
        tables.append(estimate_prevalence(model.fit(*population.sample(12, seed)), new).loc[1])
    _, low, high = np.transpose(tables)
    assert np.mean((low <= 0.2) & (high >= 0.2)) >= 0.85
    assert np.mean(high - low) < 0.6
