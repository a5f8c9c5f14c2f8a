import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from bayesdecide import ConjugateDiscriminant, GaussianPopulation, PluginDiscriminant, load, points_card, validate
from bayesdecide.messages import collected_notes

POPULATION = GaussianPopulation([[0, 0, 0, 0], [1.2, 0.8, 0, 0]])


@pytest.mark.parametrize("prevalence", [None, [0.9, 0.1]])
def test_calibration_equals_statsmodels(prevalence):
    api = pytest.importorskip("statsmodels.api")
    model, (X, y) = PluginDiscriminant(prevalence=prevalence).fit(*POPULATION.sample(8, 0)), POPULATION.sample(150, 1)
    result, log_odds = validate(model, X, y, positive=1), logit(model.predict_proba(X)[:, 1])
    options = {"family": api.families.Binomial(), "var_weights": 300 * result.weights}
    slope = api.GLM(y, api.add_constant(log_odds), **options).fit(cov_type="HC0", tol=1e-12)
    level = api.GLM(y, np.ones(300), offset=log_odds, **options).fit(tol=1e-12)
    found = result.calibration()
    assert list(found["estimate"]) == pytest.approx([slope.params[1], level.params[0]], abs=1e-7)
    if prevalence is None:
        assert list(found.iloc[0, 1:]) == pytest.approx(slope.conf_int()[1], abs=0.03)


def test_the_figures_are_those_of_the_models_own_decisions():
    model = ConjugateDiscriminant(costs=[1, 4], prevalence=[0.7, 0.3]).fit(*POPULATION.sample(20, 0))
    X, y = POPULATION.sample(100, 1)
    called, figures = model.predict(X) == 1, validate(model, X, y).to_frame()
    found, false = 0.3 * called[y == 1].mean(), 0.7 * called[y == 0].mean()
    expected = {
        "cost": 4 * (0.3 - found) + false,
        "auc": roc_auc_score(y, model.predict_proba(X)[:, 1]),
        "net_benefit": found - false / 4,
    }
    assert figures["estimate"][list(expected)].to_dict() == pytest.approx(expected)
    assert ((figures["low"] < figures["estimate"]) & (figures["estimate"] < figures["high"])).all()
    shares = validate(model, X, y).action_shares.loc[1, 1]
    assert list(shares[1:]) == pytest.approx(
        list(stats.binomtest(called[y == 1].sum(), 100).proportion_ci(method="wilson"))
    )


def test_moved_features_are_named_and_another_prevalence_is_no_move():
    model, (X, y) = ConjugateDiscriminant().fit(*POPULATION.sample(40, 0)), POPULATION.sample(200, 1)
    skewed = validate(model, X[:230], y[:230])
    assert skewed.moved == [] and "are not the training shares" in skewed.notes[0]
    X[:, 0], X[:, 2], X[::2, 3] = X[:, 0] + 1, 3 * X[:, 2], np.nan
    result = validate(model, X, y)
    assert sorted(result.moved) == ["x0", "x2"] and "Moved since training" in str(result)
    assert result.drift.loc["x0", "shift"] == pytest.approx(1, abs=0.3)
    assert result.drift.loc["x3", "missing"] == 0.5


def test_halves_of_one_clinical_table_are_seldom_said_to_differ(liver):
    X, y = liver
    alarms = 0
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(len(y))
        with collected_notes():
            model = ConjugateDiscriminant().fit(X.iloc[order[:60]], y.iloc[order[:60]])
        alarms += len(validate(model, X.iloc[order[60:]], y.iloc[order[60:]]).moved[:1])
    assert alarms <= 3


def test_many_classes_separated_classes_and_absent_ones(iris):
    X, y = iris
    model = PluginDiscriminant().fit(X[::2], y[::2])
    figures = validate(model, X[1::2], y[1::2]).to_frame()["estimate"]
    assert figures["auc_setosa"] == pytest.approx(1) and np.isnan(figures["calibration_slope_setosa"])
    with pytest.raises(ValueError, match="No row of class 'virginica' is scored"):
        validate(model, X[:100], y[:100])


def by_hand(card, row):
    """The total that a person would reach from the printed card."""
    total = 0
    for name, lines in card.points.groupby("feature", sort=False):
        value, texts = row[name], lines.index.get_level_values("value").tolist()
        if pd.isna(value) or str(value).removesuffix(".0") in texts:
            place = texts.index("not known" if pd.isna(value) else str(value).removesuffix(".0"))
        else:
            number = float(value[1:]) - 1e-9 if isinstance(value, str) else value
            place = sum(number >= float(text.split()[0]) for text in texts[1:-1])
        total += lines.to_numpy()[place]
    return total


@pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
@pytest.mark.parametrize("covariates", [None, ["age", "sex"]])
def test_the_card_decides_as_printed_and_mostly_as_the_rule(liver, covariates):
    X, y = liver
    costs = {"cirrhosis": {"earlier": 4, "refer": 0.7}, "earlier": {"cirrhosis": 2, "refer": 0.7}}
    model, new = ConjugateDiscriminant(costs=costs, covariates=covariates).fit(X[::2], y[::2]), X[1::2]
    card = points_card(model)
    assert card.totals.index.tolist() == ["earlier", "refer", "cirrhosis"]
    totals = [by_hand(card, row)[0] for _, row in new.iterrows()]
    assert list(card.decide(new)) == card.totals.index[card.totals["highest"].searchsorted(totals)].tolist()
    assert np.mean(card.decide(new) == model.decide(new)["action"]) > 0.82


@pytest.mark.parametrize("stakes", [{}, {"costs": [1, 1, 6], "prevalence": [0.2, 0.7, 0.1]}])
def test_a_card_for_three_classes_and_one_for_a_rare_class(iris, stakes):
    X, y = iris
    model = PluginDiscriminant(**stakes).fit(X, y)
    assert np.mean(points_card(model).decide(X) == model.predict(X)) > 0.88
    rare, new = PluginDiscriminant(prevalence=[0.1, 0.9]).fit(*POPULATION.sample(50, 0)), POPULATION.sample(500, 1)[0]
    assert np.mean(points_card(rare).decide(new) == rare.predict(new)) > 0.9


def test_a_card_cuts_a_numeric_grade_only_at_its_values(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    X = pd.DataFrame({"edema": rng.binomial(2, 0.1 + 0.4 * y) / 2, "age": rng.normal(50 + 5 * y, 10)})
    ConjugateDiscriminant().fit(X, y).save(tmp_path / "model.nc")
    points = points_card(load(tmp_path / "model.nc")).points.loc["edema", "points"]
    assert points.index.tolist() == ["under 0.5", "0.5 to under 1", "1 or more", "not known"]
    assert points[:3].is_monotonic_increasing
    assert not ConjugateDiscriminant().fit(X[:6], y[:6]).schema_.grades  # Those would be the rows' own values.
