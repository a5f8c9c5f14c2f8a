import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from bayesdecide.estimators import PluginDiscriminant
from bayesdecide.evaluation import GaussianPopulation, cost_scorer, evaluate

COSTS = {0: {1: 1, "refer": 0.3}, 1: {0: 6, "refer": 0.4}}
PREVALENCE = [0.9, 0.1]
POPULATION = GaussianPopulation([[0, 0], [1, 0]], [np.eye(2), 6 * np.eye(2)])


def test_it_scores_every_action_at_the_stated_prevalence():
    X, y = POPULATION.sample(20_000, 0)
    model = PluginDiscriminant(covariance="separate").fit(X, y)
    best = POPULATION.expected_cost(COSTS, PREVALENCE)
    assert cost_scorer(COSTS, PREVALENCE)(model, X, y) == pytest.approx(-best, abs=0.005)


@pytest.mark.parametrize("model", [PluginDiscriminant(), LogisticRegression()])
def test_it_agrees_with_evaluate_after_pickling(model):
    (X, y), folds = POPULATION.sample(50, 0), StratifiedKFold(5)
    scorer = pickle.loads(pickle.dumps(cost_scorer(COSTS, PREVALENCE)))
    expected = evaluate(model, X, y, cv=folds, costs=COSTS, prevalence=PREVALENCE).mean("cost")
    assert cross_val_score(model, X, y, cv=folds, scoring=scorer).mean() == pytest.approx(-expected)


def test_a_grid_search_finds_the_cheaper_model():
    model = PluginDiscriminant(costs=COSTS, prevalence=PREVALENCE)
    search = GridSearchCV(model, {"covariance": ["shared", "separate"]}, scoring=cost_scorer(), n_jobs=2)
    X, y = POPULATION.sample(300, 0)
    assert search.fit(X, y).best_params_ == {"covariance": "separate"}
    assert search.score(X, y) == cost_scorer(COSTS, PREVALENCE)(search, X, y)


def test_weights_are_frequencies():
    X, y = POPULATION.sample(30, 0)
    model, times, scorer = PluginDiscriminant().fit(X, y), np.arange(60) % 3, cost_scorer(COSTS)
    repeated = scorer(model, X.repeat(times, axis=0), y.repeat(times))
    assert scorer(model, X, y, sample_weight=times) == pytest.approx(repeated)


def test_a_class_missing_from_the_scored_rows_is_an_error():
    X, y = POPULATION.sample(30, 0)
    with pytest.raises(ValueError, match="no case of class 1"):
        cost_scorer(COSTS, PREVALENCE)(PluginDiscriminant().fit(X, y), X[:30], y[:30])
