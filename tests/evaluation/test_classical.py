import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from bayesdecide import CustomDiscriminant, classification_functions, group_centroids, structure_matrix
from bayesdecide.estimators import ConjugateDiscriminant, PluginDiscriminant
from bayesdecide.evaluation import (
    GaussianPopulation,
    box_m,
    coefficients,
    feature_importance,
    mahalanobis_distances,
    predictive_check,
    wilks_lambda,
)


def reference_model():
    return ConjugateDiscriminant(covariance="shared", prior="reference")


@pytest.mark.parametrize("units", [1, [1e-8, 1, 1, 1e8]])
def test_fishers_iris(iris, units):
    model = PluginDiscriminant().fit(iris[0] * units, iris[1])
    table, box = wilks_lambda(model), box_m(model)
    assert list(table["eigenvalue"]) == pytest.approx([32.1919, 0.28539], rel=1e-5)
    assert table.loc[1, "wilks_lambda"] == pytest.approx(0.023439, abs=1e-6)
    assert list(table["chi_square"]) == pytest.approx([546.115, 36.530], abs=1e-3)
    assert list(table["df"]) == [8, 3]
    assert list(box[["M", "chi_square", "df"]]) == pytest.approx([146.663, 140.943, 20], abs=1e-3)


def test_squared_distance_of_the_salmon(dataset):
    distances = mahalanobis_distances(PluginDiscriminant().fit(*dataset("salmon")), squared=True)
    assert distances.iloc[0, 1] == pytest.approx(8.29187, abs=1e-5)


def test_distances_of_rows_use_the_features_that_they_have(iris):
    X, y = iris
    new = X.iloc[[70, 71, 72]].copy()
    new.iloc[1, 0], new.iloc[2] = np.nan, np.nan
    found = mahalanobis_distances(PluginDiscriminant().fit(X, y), new)
    means, pooled = X.groupby(y).mean().to_numpy(), np.mean([part.cov() for _, part in X.groupby(y)], axis=0)
    for row, first in [(70, 0), (71, 1)]:
        inverse = np.linalg.inv(pooled[first:, first:])
        expected = cdist(X.iloc[[row], first:], means[:, first:], "mahalanobis", VI=inverse)[0]
        assert list(found.loc[row]) == pytest.approx(expected)
    assert found.loc[72].isna().all()


def test_feature_tests_match_anova_and_ancova(iris):
    X, y = iris
    table = feature_importance(PluginDiscriminant().fit(X, y))
    assert table.index[0] == "petal_length"
    classes = np.eye(3).repeat(50, axis=0)
    for name, column in X.items():
        anova = stats.f_oneway(*(part for _, part in column.groupby(y)))
        assert list(table.loc[name, ["f_alone", "p_alone"]]) == pytest.approx(list(anova), rel=1e-6, abs=0)
        others = X.drop(columns=name).to_numpy()
        without, full = (np.linalg.lstsq(np.c_[others, base], column)[1][0] for base in (np.ones(150), classes))
        assert table.loc[name, "f_to_remove"] == pytest.approx((without / full - 1) * 144 / 2)


def test_more_features_than_rows_gives_what_can_be_given():
    X, y = GaussianPopulation(np.outer([0, 6], np.eye(20)[7])).sample(6, 0)
    model = ConjugateDiscriminant().fit(X, y)
    table = feature_importance(model)
    assert table.index[0] == model.features_[7]
    assert table["f_to_remove"].isna().all()
    assert coefficients(model)["standardised"].idxmax() == (1, model.features_[7])
    for statistic in (wilks_lambda, box_m, mahalanobis_distances):
        with pytest.raises(ValueError, match="singular in 20 features"):
            statistic(model)


def test_plug_in_coefficients_match_scikit_learn(iris):
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(*iris).coef_
    table = coefficients(PluginDiscriminant(divisor="mle").fit(*iris), reference="virginica")
    assert table.loc["setosa", "coefficient"].to_numpy() == pytest.approx(expected[0] - expected[2])
    assert "low" not in table


def test_qda_coefficients_are_slopes_halfway_between_the_means(iris):
    X, y = iris[0].to_numpy()[50:], iris[1][50:]
    model = PluginDiscriminant(covariance="separate").fit(X, y)
    ahead, behind = (np.diff(model.predict_log_proba(X.mean(axis=0) + step * np.eye(4))) for step in (0.01, -0.01))
    assert coefficients(model)["coefficient"].to_numpy() == pytest.approx((ahead - behind).ravel() / 0.02)


def test_credible_intervals_cover_the_true_coefficients():
    covariance = np.array([[1, 0.5], [0.5, 2]])
    population, truth = (
        GaussianPopulation([[0, 0], [1, -1]], covariance),
        np.linalg.solve(covariance, [1, -1]),
    )
    tables = [coefficients(reference_model().fit(*population.sample(20, seed)), draws=400) for seed in range(120)]
    covered = [(table["low"] <= truth) & (truth <= table["high"]) for table in tables]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("model", [PluginDiscriminant(), reference_model()])
def test_the_predictive_check_points_at_what_is_not_normal(model):
    X, y = GaussianPopulation(np.eye(3)).sample(60, 0)
    X[y == 1] = np.exp(X[y == 1])
    X[-1, 0] = 9
    suspect = predictive_check(model.fit(X, y), X, y)["p_adjusted"] < 0.05
    assert not suspect[0].any()
    assert suspect[1, "skewness"] and suspect[2, "outlier"]


def test_the_predictive_check_says_when_the_model_allows_for_heavy_tails():
    X, y = GaussianPopulation([[0, 0, 0], [2, 2, 2]]).sample(150, 0)
    X = 2 * y[:, None] + (X - 2 * y[:, None]) / np.sqrt(np.random.default_rng(1).chisquare(4, (300, 1)) / 4)
    kurtosis = predictive_check(ConjugateDiscriminant().fit(X, y), X, y).xs("kurtosis", level="statistic")
    assert (kurtosis["p_adjusted"] < 0.05).all()
    assert (kurtosis["p_model"] > 0.05).all()


def test_the_predictive_check_is_calibrated_on_normal_data():
    population = GaussianPopulation([[0, 0, 0], [1, 1, 1]], 0.6 + 0.4 * np.eye(3))
    samples = [population.sample(15, seed) for seed in range(60)]
    p_values = [predictive_check(reference_model().fit(X, y), X, y, replicates=99)["p_value"] for X, y in samples]
    assert np.mean(np.array(p_values) <= 0.1) == pytest.approx(0.1, abs=0.06)


def test_tests_of_a_sample_use_its_rows_or_refuse(iris):
    from models.shared import shared_model

    X, y = iris
    own = CustomDiscriminant(shared_model, draws=200, random_state=0).fit(X, y)
    assert box_m(own)["M"] == pytest.approx(146.663, abs=1e-3)
    given = CustomDiscriminant.from_draws(*own.parameter_draws(200), [50] * 3)
    for test in (box_m, wilks_lambda, feature_importance):
        with pytest.raises(ValueError, match="no moments of training rows"):
            test(given)


def test_the_tables_of_a_category_are_the_same_under_either_coding(iris):
    X, y = iris[0].assign(site=np.random.default_rng(0).choice(list("abc"), 150)), iris[1]
    classical, bayesian = PluginDiscriminant().fit(X, y), ConjugateDiscriminant().fit(X, y)
    for table in (wilks_lambda, feature_importance, mahalanobis_distances):
        pd.testing.assert_frame_equal(table(bayesian), table(classical))
    np.testing.assert_allclose(bayesian.transform(X), classical.transform(X), atol=1e-9)
    assert predictive_check(bayesian, X, y, replicates=199)["p_value"].median() > 0.05


def test_the_tables_that_spss_prints_for_iris(iris):
    """A function's sign is arbitrary."""
    model = PluginDiscriminant().fit(*iris)
    structure, centroids = structure_matrix(model), group_centroids(model)
    signs = np.sign(structure.loc["sepal_length"])
    np.testing.assert_allclose(
        structure * signs, [[0.223, 0.311], [-0.119, 0.864], [0.706, 0.168], [0.633, 0.737]], atol=6e-4
    )
    np.testing.assert_allclose(centroids * signs, [[-7.608, 0.215], [1.825, -0.728], [5.783, 0.513]], atol=6e-4)
    functions = classification_functions(model)
    np.testing.assert_allclose(functions["setosa"], [23.544, 23.588, -16.431, -17.398, -86.308], atol=6e-4)
    scores = iris[0] @ functions[:-1] + functions.loc["(constant)"]
    np.testing.assert_allclose(softmax(scores, axis=1), model.predict_proba(iris[0]), atol=1e-9)
    assert list(box_m(model)[["F", "df", "df2"]]) == pytest.approx([7.045, 20, 77566.75], rel=1e-4)


@pytest.mark.parametrize("p", [1, 3])
def test_boxs_f_test_holds_its_level_on_few_rows(p):
    samples, y = np.random.default_rng(p).normal(size=(1000, 18, p)), np.arange(18) % 3
    p_values = np.array([box_m(PluginDiscriminant().fit(X, y))["p_value_f"] for X in samples])
    assert np.mean(p_values < 0.05) == pytest.approx(0.05, abs=0.02)
