from io import BytesIO

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, Prior, compare, panels, plots
from bayesdecide.evaluation import GaussianPopulation, study

CLASSES, FEATURES = ["$a_b$", "_x"], ["<b>x</b>", r"$\nonsense$"]
COSTS = {"$a_b$": 4, "_x": 1}


def new_axes():
    return Figure(layout="constrained").subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def points_of(ax, gid):
    contours = [each for each in ax.collections if each.get_gid() == gid]
    return np.concatenate([path.vertices for each in contours for path in each.get_paths()])


def sample(n=15):
    population = GaussianPopulation({"$a_b$": [0, 0], "_x": [1.5, 1]}, [[1, 0.5], [0.5, 1]])
    X, y = population.sample(n, 0)
    return pd.DataFrame(X, columns=FEATURES, index=[f"$case_{i}$" for i in range(len(X))]), y


@pytest.fixture(scope="module")
def drawers():
    X, y = sample()
    model = ConjugateDiscriminant("separate", costs=COSTS).fit(X, y)
    methods = {"_mine": PluginDiscriminant(), "$m_2$": PluginDiscriminant("separate")}
    result = compare(X, y, costs=COSTS, methods=methods, progress=False)
    curves = study(X, y, methods=methods, sizes=[4, 8], replicates=3, progress=False)
    return {
        "plot_regions": ((model, X, y), CLASSES + FEATURES),
        "plot_ellipses": ((model, X, y), CLASSES + FEATURES),
        "plot_correlations": ((model,), CLASSES + FEATURES),
        "plot_cases": ((model, X), [*CLASSES, "$case_0$"]),
        "plot_explanation": ((model, X, "$a_b$"), ["$a_b$", *FEATURES]),
        "plot_panels": ((panels(model, X, y, repeats=1),), ["no feature"]),
        "plot_learning_curves": ((curves,), list(methods)),
        "plot_scores": ((result,), list(methods)),
        "plot_reject_curve": ((result,), list(methods)),
        "other": ((result,), [*methods, "$a_b$"]),
    }


@pytest.mark.parametrize("name", plots.__all__)
def test_labels_stay_text_and_settings_stay_as_they_were(name, drawers):
    from xml.etree import ElementTree

    arguments, labels = drawers.get(name, drawers["other"])
    ax, file = new_axes(), BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        before = dict.copy(matplotlib.rcParams)
        assert getattr(plots, name)(*arguments, ax=ax) is ax
        assert dict.copy(matplotlib.rcParams) == before
        ax.figure.savefig(file, format="svg")
    drawn = " ".join(ElementTree.fromstring(file.getvalue()).itertext())
    assert [label for label in labels if label not in drawn] == []


def test_without_axes_a_plot_gets_a_figure_of_its_own(drawers):
    from matplotlib import pyplot

    first, second = (plots.plot_roc(*drawers["other"][0]) for _ in range(2))
    assert first.figure is not second.figure
    assert pyplot.fignum_exists(first.figure.number)
    pyplot.close("all")


@given(st.sampled_from(["shared", "separate"]), st.floats(0.2, 5), st.floats(0.3, 0.7))
def test_the_drawn_boundary_is_where_the_probability_meets_the_threshold(covariance, miss, share):
    X, y = sample()
    model, shares = PluginDiscriminant(covariance).fit(X, y), [share, 1 - share]
    ax = plots.plot_regions(model, X, y, costs=[1, miss], prevalence=shares, ax=new_axes())
    on_line = pd.DataFrame(points_of(ax, "plug-in boundary"), columns=FEATURES)
    assert model.predict_proba(on_line, shares)[:, 1] == pytest.approx(1 / (1 + miss), abs=0.003)


@pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
def test_two_features_of_a_larger_model_give_the_model_of_those_two(iris):
    X, y = iris
    pair = ["petal_width", "sepal_length"]
    whole, part = PluginDiscriminant().fit(X.assign(constant=1), y), PluginDiscriminant().fit(X[pair], y)
    lines = [points_of(plots.plot_regions(m, features=pair, ax=new_axes()), "plug-in boundary") for m in (whole, part)]
    assert lines[0] == pytest.approx(lines[1])


def test_the_default_features_are_the_informative_ones_and_not_a_copy():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], 100)
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=["noise", "strong", "copy", "weak"])
    X["strong"] += 3 * y
    X["copy"] = X["strong"] + 0.3 * X["copy"]
    X["weak"] += 1.5 * y
    ax = plots.plot_regions(PluginDiscriminant().fit(X, y), ax=new_axes())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("strong", "weak")


def test_the_plugin_boundary_takes_the_main_models_costs_and_prevalence():
    X, y = sample()
    model = ConjugateDiscriminant(costs=COSTS, prevalence=[0.3, 0.7]).fit(X, y)
    plugin = PluginDiscriminant().fit(X, y)
    ax = plots.plot_regions(model, X, y, plugin=plugin, ax=new_axes())
    on_line = pd.DataFrame(points_of(ax, "plug-in boundary"), columns=FEATURES)
    assert plugin.predict_proba(on_line, [0.3, 0.7])[:, 0] == pytest.approx(0.2, abs=1e-6)


def test_the_doubtful_area_closes_in_on_the_boundary_as_rows_are_added():
    gaps = []
    for n in (15, 500):
        model = ConjugateDiscriminant("shared", prior="reference").fit(*sample(n))
        edge = points_of(plots.plot_regions(model, ax=new_axes()), "doubt")
        gaps.append(np.median(np.abs(model.predict_proba(pd.DataFrame(edge, columns=FEATURES)) - 0.5)))
    assert gaps[1] < gaps[0] / 3


def test_one_feature_shows_the_cork_stopper_boundary():
    model = PluginDiscriminant.from_summary(
        [55.28, 79.74], [272.8588, 302.4004], [50, 50], prevalence=[0.4, 0.6], costs=[0.01, 0.015]
    )
    ax = plots.plot_regions(model, ax=new_axes())
    cuts = [line.get_xdata()[0] for line in ax.lines if line.get_gid() == "plug-in boundary"]
    assert cuts == pytest.approx([57.974], abs=1e-3)


def test_a_referral_has_its_region_and_two_thresholds():
    X, y = sample()
    costs = {"$a_b$": {"_x": 10, "refer": 0.5}, "_x": {"$a_b$": 2, "refer": 0.5}}
    model = ConjugateDiscriminant(costs=costs).fit(X, y)
    assert "decide refer" in legend_of(plots.plot_regions(model, X, y, ax=new_axes()))
    ax = plots.plot_cases(model, X, ax=new_axes())
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx([0.5 / 10, 1 - 0.5 / 2])


def test_each_case_is_drawn_beside_its_name_with_its_interval():
    X, y = sample()
    model = ConjugateDiscriminant().fit(X, y)
    ax, decisions = plots.plot_cases(model, X, positive="_x", most=8, ax=new_axes()), model.decide(X)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert set(names) == set((decisions["p__x"] - 0.5).abs().nsmallest(8).index)
    bars = [bar for each in ax.collections if hasattr(each, "get_segments") for bar in each.get_segments()]
    assert len(bars) == 8
    for (low, height), (high, _) in bars:
        expected = decisions.loc[names[int(height)], ["p__x_low", "p__x_high"]]
        assert [low, high] == pytest.approx(expected.tolist())


def test_an_ellipse_holds_90_percent_of_its_class():
    X, y = sample()
    ax = plots.plot_ellipses(PluginDiscriminant("separate").fit(X, y), ax=new_axes())
    for label, outline in zip(CLASSES, ax.lines, strict=True):
        gaps = outline.get_xydata() - X[y == label].mean().to_numpy()
        distances = (gaps @ np.linalg.inv(X[y == label].cov()) * gaps).sum(axis=1)
        assert distances == pytest.approx(chi2.ppf(0.9, 2))


def test_correlations_are_those_of_the_named_pair(iris):
    X, y = iris
    ax = plots.plot_correlations(PluginDiscriminant().fit(X, y), most=3, ax=new_axes())
    within = (X - X.groupby(y).transform("mean")).corr()
    expected = [within.loc[*label.get_text().split(" and\n")] for label in ax.get_yticklabels()]
    for marks in ax.collections[1:3]:
        assert marks.get_offsets()[:, 0].tolist() == pytest.approx(expected)
    assert expected == sorted(within.to_numpy()[np.triu_indices(4, 1)], reverse=True)[:3]


def test_the_lkj_prior_is_drawn_and_is_wider_than_the_posterior():
    X, y = sample(40)
    model = BayesianDiscriminant("shared", random_state=0, progress=False).fit(X, y)
    ax = plots.plot_correlations(model, ax=new_axes())
    assert "prior" in legend_of(ax)
    assert ax.patches[0].get_width() > 1.5 * np.ptp(ax.collections[0].get_segments()[0][:, 0])
    before, after = (plots.plot_ellipses(model, prior=prior, ax=new_axes()) for prior in (True, False))
    assert before.dataLim.width > after.dataLim.width


def test_the_roc_curve_is_that_of_the_class_costlier_to_miss(drawers):
    result = drawers["other"][0][0]["_mine"]
    ax = plots.plot_roc(result, ax=new_axes())
    area = np.trapezoid(ax.lines[0].get_ydata(), ax.lines[0].get_xdata())
    assert ax.get_ylabel() == "Sensitivity for $a_b$"
    assert area == pytest.approx(roc_auc_score(result.truth == 0, result.proba[:, 0]))


def test_bad_requests_name_their_cause(iris):
    X, y = iris
    model, result = PluginDiscriminant().fit(X, y), compare(X, y, methods="plugin-lda", progress=False)
    for message, draw in {
        "no feature 'petal'": lambda: plots.plot_regions(model, features=["petal", "sepal_width"]),
        "one feature or two": lambda: plots.plot_regions(model, features=list(X)),
        "one label per row": lambda: plots.plot_regions(model, X, y[:5]),
        "two features": lambda: plots.plot_ellipses(model, features="sepal_width"),
        "Only BayesianDiscriminant": lambda: plots.plot_ellipses(model, prior=True),
        "Name the positive class": lambda: plots.plot_roc(result),
        "among those that were fitted": lambda: plots.plot_calibration(result, methods=["lkj"]),
        "Unknown score": lambda: plots.plot_scores(result, "auc"),
    }.items():
        with pytest.raises(ValueError, match=message):
            draw()


def test_an_explanation_is_a_bar_for_each_share_and_panels_a_curve(iris):
    X, y = iris
    model = PluginDiscriminant().fit(X, y)
    ax, shares = plots.plot_explanation(model, X, row=70, most=2), model.explain(X).iloc[70]
    widths = [bar.get_width() for bar in ax.patches]
    assert widths[0] == pytest.approx(shares[shares.abs().idxmax()]) and sum(widths) == pytest.approx(shares.sum())
    assert [label.get_text() for label in ax.get_yticklabels()][::2] == ["petal_width 1.8", "2 others"]
    result = panels(model, X, y, repeats=1)
    np.testing.assert_allclose(plots.plot_panels(result).lines[0].get_ydata(), result.curve["cost"])


def test_a_correlations_interval_holds_fishers_although_the_prior_pulls_to_zero():
    from scipy.stats import pearsonr

    X, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 16), np.arange(16) % 2
    model = ConjugateDiscriminant("separate", prior=Prior(eta=50)).fit(X, y)
    (low, _), (high, _) = plots.plot_correlations(model, ax=new_axes()).collections[0].get_segments()[0]
    assert low < 0 and high == pytest.approx(pearsonr(*X[y == 0].T).confidence_interval(0.9).high)
