import numpy as np
import pytest

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, Prior, prior_sensitivity


@pytest.fixture
def few(iris):
    X, y = (part[50:] for part in iris)
    return X, (X[::10], y[::10])


def test_it_lists_just_the_cases_that_given_priors_decide_otherwise(few):
    X, training = few
    model, firm = ConjugateDiscriminant(costs=[1, 4]).fit(*training), Prior(mean_weight=50)
    table = prior_sensitivity(
        model, X, {"firm": firm, "lda": PluginDiscriminant().fit(*training)}, training=training, least_weight=2
    )
    own = model.predict(X)
    others = [
        each.set_params(costs=[1, 4]).fit(*training).predict(X)
        for each in (ConjugateDiscriminant(prior=firm), PluginDiscriminant())
    ]
    assert sorted(table.index) == list(X.index[(others[0] != own) | (others[1] != own)])
    assert 0 < len(table) < 100 and list(table.sort_index()["action_firm"]) == list(
        others[0][X.index.isin(table.index)]
    )
    with pytest.raises(ValueError, match=r"give training=\(X, y\)"):
        prior_sensitivity(model, X, firm)


def test_the_weight_against_is_that_of_the_settings_fitted_one_by_one(few):
    X, training = few
    options = {"covariance": "shared", "power_transform": False, "heavy_tails": False, "costs": [1, 3]}
    model = ConjugateDiscriminant(prior=Prior(sd=0.4, mean=4), **options).fit(*training)
    against = sum(
        row.weight
        * (
            ConjugateDiscriminant(prior=Prior(row.ridge / 2, 0.4, mean=4, mean_weight=row.mean_weight), **options)
            .fit(*training)
            .predict(X)
            != model.predict(X)
        )
        for row in model.settings_.itertuples()
    )
    table = prior_sensitivity(model, X).sort_index()
    assert list(table.index) == list(X.index[against >= 0.05])
    np.testing.assert_allclose(table["weight_against"], against[against >= 0.05])
    assert (table["other_action"] != table["action"]).all() and (table["lowest"] < table["highest"]).all()


def test_a_sampled_model_with_holes_and_one_without_settings(few):
    X, training = few
    table = prior_sensitivity(BayesianDiscriminant(random_state=0).fit(*training), X.assign(petal_width=np.nan))
    assert 0 < len(table) < 60 and table["weight_against"].is_monotonic_decreasing
    with pytest.raises(ValueError, match="no settings"):
        prior_sensitivity(PluginDiscriminant().fit(*training), X)
