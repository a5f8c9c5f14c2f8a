import numpy as np
import pytest

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant
from bayesdecide.fitted.actions import quick_probabilities, with_close_calls_in_full


def skewed_classes(n_classes):
    """Six rows each of three skewed measurements and a flag."""
    rng, y = np.random.default_rng(n_classes), np.arange(6 * n_classes) % n_classes
    X = rng.normal(size=(len(y), 4)) + rng.normal(size=(n_classes, 4))[y]
    return np.column_stack([np.exp(X[:, :3] / 2), X[:, 3] > 0]), y


@pytest.mark.parametrize(
    ("model", "n_classes", "n_rows"),
    [(ConjugateDiscriminant(), 4, 100_000), (BayesianDiscriminant(draws=300, random_state=0), 2, 40_000)],
)
def test_shared_weighted_rows_give_what_counting_each_classes_own_does(model, n_classes, n_rows):
    model.set_params(costs=np.arange(n_classes) + 1).fit(*skewed_classes(n_classes))
    new, _ = model.sample(n_rows, random_state=0)
    counted = np.eye(n_classes)[model.predict(new)].reshape(n_classes, n_rows, n_classes).mean(axis=1)
    noise = np.sqrt(counted * (1 - counted) / n_rows + 0.001**2)
    assert np.abs((model.error_rates().to_numpy() - counted) / noise).max() < 4


def test_close_calls_in_full_give_the_models_own_actions():
    X, y = skewed_classes(3)
    model = BayesianDiscriminant(draws=300, random_state=0).fit(X, y)
    new, _ = model.sample(2000, random_state=0)
    new[::7, 0] = np.nan
    rows = model.model_, model.used_cells(new), model.prevalence_
    quick = quick_probabilities(*rows)
    assert (quick.argmax(axis=1) != model.predict(new)).any()
    proba = with_close_calls_in_full(*rows, model.costs_.values, quick)
    np.testing.assert_array_equal(proba.argmax(axis=1), model.predict(new))
    assert (proba == quick).all(axis=1).mean() > 0.5
