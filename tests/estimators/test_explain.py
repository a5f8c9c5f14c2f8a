from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logit, softmax
from sklearn.datasets import load_wine

from bayesdecide import ConjugateDiscriminant, CustomDiscriminant, PluginDiscriminant
from bayesdecide.analysis import shapley

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")


def log_odds(model, X, k):
    logs = model.predict_log_proba(X)
    return logs[:, k] - np.logaddexp.reduce(np.delete(logs, k, axis=1), axis=1)


def enumerated(value, n_players):
    """Shapley's formula, from the value of each subset."""
    values = {s: value(list(s)) for size in range(n_players + 1) for s in combinations(range(n_players), size)}
    return np.transpose(
        [
            sum(
                (values[tuple(sorted({*s, j}))] - own) / (n_players * comb(n_players - 1, len(s)))
                for s, own in values.items()
                if j not in s
            )
            for j in range(n_players)
        ]
    )


def by_masking(model, X, k):
    return enumerated(
        lambda kept: log_odds(model, X.where(np.tile(np.isin(range(X.shape[1]), kept), (len(X), 1))), k), X.shape[1]
    )


def test_shares_equal_enumeration_on_every_estimator(make):
    X, y = load_wine(return_X_y=True, as_frame=True)
    model, new = make().fit(X.iloc[::3, :6], y[::3]), X.iloc[1::30, :6].copy()
    new.iloc[0, [1, 4]], new.iloc[1] = np.nan, np.nan
    shares = model.explain(new, 1)
    np.testing.assert_allclose(shares, by_masking(model, new, 1), atol=1e-6)
    assert (shares.to_numpy()[new.isna()] == 0).all()
    assert shares.index.equals(new.index) and shares.columns.equals(new.columns)


def test_categories_and_limits_are_one_player_each(liver, make_bayesian):
    X, y = liver[0][["age", "sex", "edema", "bili", "copper"]], liver[1]
    model, new = make_bayesian().fit(X[::4], y[::4]), X.iloc[[1, 2, 7, 9, 330]]
    assert (new["bili"] == "<0.6").any() and new["copper"].isna().any()
    np.testing.assert_allclose(model.explain(new, "cirrhosis"), by_masking(model, new, 0), atol=1e-6)


def test_qda_shares_equal_those_of_scipys_densities(iris):
    model, row = PluginDiscriminant("separate").fit(*iris), iris[0].to_numpy()[70]

    def value(kept):
        laws = zip(model.means_[:, kept], model.covariances_[:, kept][:, :, kept], strict=True)
        return logit(softmax([stats.multivariate_normal(*law).logpdf(row[kept]) if kept else 0 for law in laws])[2])

    np.testing.assert_allclose(model.explain(iris[0].iloc[[70]]).iloc[0], enumerated(value, 4), atol=1e-9)


def test_sampled_orders_come_close_to_all_subsets(monkeypatch):
    X, y = load_wine(return_X_y=True)
    model = ConjugateDiscriminant().fit(X[::4], y[::4])
    sampled = model.explain(X[1::20])
    monkeypatch.setattr(shapley, "MOST_ENUMERATED", 13)
    assert np.abs(sampled - model.explain(X[1::20])).mean(axis=None) < 0.02


@given(st.integers(0, 1000), st.sampled_from([1, 9, 14, 230]), st.integers(2, 3))
def test_rows_add_up_at_any_size_with_no_help(seed, p, n_classes):
    rng, y = np.random.default_rng(seed), np.arange(18) % n_classes
    X = np.exp(0.5 * rng.normal(size=(21, p)) + 0.3 * np.append(y, [0, 1, 0])[:, None])
    X[-1, ::3] = np.nan
    model = ConjugateDiscriminant().fit(X[:18], y)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shapley, "_adding_up", lambda shares, *_: shares)
        totals = model.explain(X[18:], 1, prevalence=np.full(n_classes, 1 / n_classes)).sum(axis=1)
    np.testing.assert_allclose(totals, log_odds(model, X[18:], 1) - logit(1 / n_classes), atol=1e-6)


def test_rows_add_up_with_draws_limits_covariates_and_subjects(liver, make_bayesian):
    X, y = liver[0].assign(noise=np.cos(np.arange(len(liver[0])))), liver[1]
    model, new, subjects = make_bayesian(covariates=["age"]).fit(X[::4], y[::4]), X[1:40:2], np.arange(20) // 2
    for groups in (None, subjects):
        shares, proba = model.explain(new, "cirrhosis", groups=groups), model.decide(new, groups=groups)["p_cirrhosis"]
        np.testing.assert_allclose(shares.sum(axis=1), logit(proba) - logit(model.prevalence_[0]), atol=1e-9)
        assert "age" not in shares


def test_a_hole_that_a_total_fills_gives_its_share_to_the_total(iris):
    X, y = iris
    X = X.assign(total=X.sum(axis=1))
    model, new = PluginDiscriminant().fit(X, y), X[70:71]
    whole, holed = (model.explain(table).iloc[0] for table in (new, new.assign(petal_length=np.nan)))
    assert (holed["petal_length"], holed["total"]) == (0, pytest.approx(whole["petal_length"]))


def test_the_sentence_quotes_the_value_and_the_factor():
    model = PluginDiscriminant.from_summary(
        [[0, 0], [1, 1]], np.eye(2), [9, 9], classes=["well", "cirrhosis"], features=["bilirubin", "albumin"]
    )
    new = pd.DataFrame({"bilirubin": [0.5 + np.log(6), 0.5, 20], "albumin": [0.5 - np.log(2), 0.5, np.nan]})
    assert model.explain_in_words(new, "cirrhosis").tolist() == [
        "bilirubin 2.292 makes cirrhosis 6 times as likely; albumin -0.1931 makes cirrhosis 2 times less likely",
        "nothing that was measured tells much about cirrhosis",
        "bilirubin 20 makes cirrhosis over 1,000 times as likely",
    ]


def test_your_own_draws_are_explained_and_bad_labels_named(iris):
    X, y = iris
    draws = ConjugateDiscriminant().fit(X, y).parameter_draws(240)
    model = CustomDiscriminant.from_draws(*draws, [50] * 3, features=X.columns)
    np.testing.assert_allclose(model.explain(X[70:72], 2), by_masking(model, X[70:72], 2), atol=1e-6)
    assert model.explain(X[:0]).shape == model.next_test(X[:0]).shape == (0, 4)
    with pytest.raises(ValueError, match="Unknown class 'rose'"):
        model.explain(X, "rose")
    with pytest.raises(ValueError, match="prevalence above 0"):
        model.explain(X, 0, prevalence=[0, 0.5, 0.5])
