import subprocess
import sys
from base64 import b64decode
from importlib.metadata import version
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from bayesdecide import PluginDiscriminant, compare
from bayesdecide.report import write_report

SECTIONS = [
    "Conclusion",
    "Data and costs",
    "Comparison",
    "Doubtful cases",
    "Plots",
    "Model checks",
    "Methods",
]
QUICK = {"methods": ["plugin-lda", "plugin-qda", "conjugate"], "cv": 3, "progress": False}


@pytest.fixture
def opened(opened):
    def open_comparison(*arguments, **options):
        page = opened(*arguments, **options)
        assert page.locator("h2").all_inner_texts() == SECTIONS
        return page

    return open_comparison


def pictures(page):
    """The text in each picture, by its title."""
    images = page.evaluate("[...document.images].map(image => [image.alt, image.src.split(',')[1]])")
    return {title: " ".join(ElementTree.fromstring(b64decode(svg)).itertext()) for title, svg in images}


def test_the_full_report_with_the_lkj_model(opened, two, table_of):
    X, y = two
    options = QUICK | {"methods": ["plugin-lda", "lkj"], "random_state": 17}
    result = compare(X, y, costs={"virginica": 9, "versicolor": 1}, prevalence=[0.8, 0.2], **options)
    page = opened(result, X, title="Irises", notes=["From a meadow."])

    assert page.title() == "Irises"
    assert page.locator(".verdict p").all_inner_texts() == result.verdict.splitlines()
    assert page.inner_text(".lead").startswith("Of every 1,000 cases, the best rule gets")
    stakes = page.inner_text("#data-and-costs")
    assert "From a meadow." in stakes
    assert "probability of 'virginica': decide 'versicolor' up to 0.1, and 'virginica' above" in stakes
    assert table_of(page, "under each truth")["virginica"] == ["17", "0.2", "9", "0"]
    assert len(pictures(page)) == 11
    assert "prior" in pictures(page)["Correlations"]
    assert page.locator(".absent").count() == 0
    assert "R-hat" in page.inner_text("#model-checks")
    assert "0.2 (as given)" in page.inner_text("#model-checks")
    for fact in ("seed 17", f"PyMC {version('pymc')}", f"bayesdecide {version('bayesdecide')}", "3-fold"):
        assert fact in page.inner_text("#methods")
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(t => t.scrollWidth <= t.clientWidth)")
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_tables_hold_the_comparisons_numbers(opened, two, table_of):
    X, y = two
    result = compare(X.iloc[:, :2], y, **QUICK)
    page, best = opened(result), result[result.best]
    for name, cells in table_of(page, "Cross-validated scores").items():
        shown = [float(word) for word in cells[0].split() if word != "to"]
        assert shown == pytest.approx(result[name].scores.loc["cost"].tolist(), abs=1e-3)
    gaps = table_of(page, "Each method less")
    assert set(gaps) == set(result.results) - {result.best}
    for name, cells in gaps.items():
        gap, low, high = (float(word) for word in cells[2].split() if word != "to")
        assert low < gap < high
        assert gap == pytest.approx(result[name].mean("log_loss") - best.mean("log_loss"), abs=0.01)
    closest = (best.cases["p_virginica"] - 0.5).abs().nsmallest(12).index
    cases = table_of(page, "closest calls")
    assert list(cases) == [str(name) for name in closest]
    assert [cells[0] for cells in cases.values()] == y[closest].tolist()
    assert "without the table of features" in page.inner_text("#model-checks")


@pytest.mark.filterwarnings("error")
def test_labels_stay_text(opened, iris):
    labels = ["$a_b$", "<b>x</b>", "_x"]
    X, y = iris[0][::4], iris[1][::4].map(dict(zip(iris[1].unique(), labels, strict=True)))
    X = X.set_axis(["長さ", "{{ 7 * 7 }}", "a & b", "tab\x0b"], axis=1).rename(index="<i>{}</i>".format)
    options = QUICK | {"extra": {"<u>mine</u>": LogisticRegression()}}
    page = opened(compare(X, y, **options), X, title="<i>T</i>", notes="<b>note</b>")
    assert page.locator("b, i, u, script").count() == 0
    for text in (*labels, "<u>mine</u>", "{{ 7 * 7 }}", "<b>note</b>", "<i>T</i>"):
        assert text in page.inner_text("body")
    drawn = pictures(page)
    assert all(label in drawn["Decision regions"] for label in labels)
    assert "長さ" in drawn["Correlations"]
    assert "</i>" in drawn["How sure each probability is"]
    assert "name a positive one" in page.inner_text("#plots")


def test_one_feature_with_a_referral(opened, two, table_of):
    X, y = two[0][["petal_width"]], two[1]
    costs = {"versicolor": {"virginica": 2, "refer": 0.5}, "virginica": {"versicolor": 10, "refer": 0.5}}
    page = opened(result := compare(X, y, costs=costs, **QUICK), X)
    assert "'versicolor' up to 0.05, 'refer' up to 0.75, and 'virginica' above" in page.inner_text("main")
    assert "decide refer" in pictures(page)["Decision regions"]
    assert "ruled in or referred" in pictures(page)["ROC curve"]
    shares = [int(cell.split("%")[0]) for cell in table_of(page, "gave each action")["virginica"]]
    assert shares == pytest.approx(100 * result[result.best].rates.loc["virginica"].to_numpy(), abs=0.51)
    assert "There is one feature" in page.inner_text("#model-checks")


def test_methods_that_failed_and_checks_that_cannot_be_made_say_so(opened):
    X, y = np.random.default_rng(0).normal(size=(8, 20)), [0, 1] * 4
    page = opened(compare(X, y, **QUICK), X)
    assert "Could not be fitted: 'plugin-lda', 'plugin-qda'" in page.inner_text("#conclusion")
    assert "cannot give a covariance" in page.inner_text("#comparison")
    assert "Box's test of equal covariances: not shown" in page.inner_text("#model-checks")
    assert "Decision regions" in pictures(page)


@pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
@pytest.mark.parametrize("container", [pd.DataFrame, lambda X: pl.DataFrame(X.to_dict("list"))])
def test_an_untidy_table_loses_no_picture(opened, two, container):
    X, y = two[0].assign(site=["north", "south"] * 17, constant=1.0), two[1].copy()
    X.iloc[[3, 20], [0, 2]] = np.nan
    X.index = y.index = np.arange(len(X)) // 2
    y.iloc[0] = None
    X = container(X)
    assert len(pictures(opened(compare(X, y, repeats=2, **QUICK), X))) == 11


@pytest.mark.parametrize("skewed", [False, True])
def test_the_model_checks_tell_skewed_classes_from_normal_ones(opened, skewed):
    y = np.repeat([0, 1], 80)
    X = np.random.default_rng(0).normal(size=(160, 2)) + y[:, None]
    X = np.exp(X) if skewed else X
    result = compare(X, y, **QUICK)
    checks = opened(result, X, model=PluginDiscriminant().fit(X, y)).inner_text("#model-checks")
    assert ("The rows of 0, 1 do not look normal" in checks) == skewed
    assert ("This model does not describe 0, 1" in checks) == skewed


def test_the_words_on_misfit_agree_with_the_table_below_them(opened, table_of):
    y = np.repeat([0, 1], 60)
    X = np.exp(0.7 * np.random.default_rng(0).normal(size=(120, 2)) + y[:, None])
    page = opened(compare(X, y, **QUICK), X)
    smallest = [
        np.array(list(table_of(page, against).values()), dtype=float).min()
        for against in ("against normal samples", "from this model")
    ]
    assert smallest[0] < 0.05 <= smallest[1]
    assert "shows no misfit" in page.inner_text("#model-checks")


def test_a_given_model_is_pictured_at_the_comparisons_costs(opened, two):
    X, y = two
    result = compare(X, y, costs={"virginica": 3, "versicolor": 1}, **QUICK)
    page = opened(result, X, model=PluginDiscriminant().fit(X, y))
    assert "threshold 0.25" in pictures(page)["How sure each probability is"]
    assert "Plug-in LDA" in page.inner_text("#model-checks")


def test_the_page_is_the_same_whatever_the_users_style(two, tmp_path):
    result = compare(*two, **QUICK)
    plain = write_report(result, tmp_path / "plain.html", two[0]).read_bytes()
    with matplotlib.rc_context({"axes.facecolor": "black", "text.usetex": True}):
        before = dict.copy(matplotlib.rcParams)
        assert write_report(result, tmp_path / "styled.html", two[0]).read_bytes() == plain
        assert dict.copy(matplotlib.rcParams) == before


def test_a_failed_report_leaves_the_earlier_one(two, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="X has 5 rows, but 34 were compared"):
        write_report(compare(*two, **QUICK), path, two[0][:5])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_without_the_lkj_method_neither_pymc_nor_pyplot_is_imported(tmp_path):
    script = """
import sys
from sklearn.datasets import load_iris
from bayesdecide import compare
from bayesdecide.report import write_report
X, y = load_iris(return_X_y=True)
write_report(compare(X, y, exclude="lkj"), sys.argv[1], X)
print(sorted({"pymc", "pytensor", "nutpie", "matplotlib.pyplot"} & set(sys.modules)))
"""
    path = tmp_path / "report.html"
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[]"
    assert "PyMC" not in path.read_text(encoding="utf-8")
