import re

import numpy as np
import pandas as pd
import pytest

from bayesdecide import (
    BayesianDiscriminant,
    ConjugateDiscriminant,
    CustomDiscriminant,
    PluginDiscriminant,
    evaluate,
    points_card,
    validate,
)

pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")
SECTIONS = [
    "What the rule does",
    "The cases",
    "What each predictor says",
    "Performance",
    "Calibration",
    "Points card",
    "Methods",
]
STAKES = {
    "costs": {"cirrhosis": {"earlier": 4, "refer": 0.7}, "earlier": {"cirrhosis": 2, "refer": 0.7}},
    "prevalence": {"cirrhosis": 0.3, "earlier": 0.7},
}
PROGRAM_WORDS = r"(?<![\w-])--[a-z]|`|\b[a-z]+_[a-z]+\b|\w=[\w\"]|[a-z]Discriminant|\bnan\b|\bNone\b|\w\(\)"


def check_layout(page):
    """Nothing is cut off on a desktop, a phone or paper, and a phone gets pictures drawn for it."""
    for media, width in [("screen", 1000), ("screen", 380), ("print", 658)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every(t => t.scrollWidth <= t.clientWidth)")
        # Playwright's own waits would evaluate text, which the page's security policy forbids.
        shows_its_pictures = "isWide => [...document.images].every(i => (i.currentSrc == i.src) == isWide)"
        for _ in range(100):
            if is_right := page.evaluate(shows_its_pictures, width > 380):
                break
            page.wait_for_timeout(100)
        assert is_right
        assert page.locator("nav").is_visible() == (media == "screen")
    assert page.locator("#points-card").bounding_box()["height"] < 978  # One page of A4 within its margins.
    assert 4 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 9


def test_the_report_on_a_fitted_rule(opened, table_of, liver):
    X, y = (part[::4] for part in liver)
    X = X.assign(patient_id=[f"P{i}" for i in range(len(X))])
    page = opened(BayesianDiscriminant(random_state=3, draws=300, **STAKES).fit(X, y), X, y)
    assert page.locator("h2").all_inner_texts() == SECTIONS
    counts = np.array(list(table_of(page, "What happens to 1,000").values()), dtype=int)
    assert list(counts[:, 0]) == [300, 700] == list(counts[:, 1:].sum(axis=1))
    assert (
        f"Of the 300 that are 'cirrhosis', it finds {counts[0, 1]}, misses {counts[0, 2]} and passes"
        in page.inner_text(".lead")
    )
    ill, rows = X[y == "cirrhosis"], table_of(page, "The predictors by class")
    assert rows["copper"][0].split()[0] == f"{ill['copper'].median():g}"
    assert f"{ill['copper'].isna().sum()} missing" in rows["copper"][0]
    assert f"{(X.loc[y == 'earlier', 'bili'] == '<0.6').sum()} past a limit" in rows["bili"][1]
    assert rows["edema: severe"][0].split()[0] == str((ill["edema"] == "severe").sum())
    assert float(table_of(page, "Odds ratios against")["hepato"][0].split()[0]) > 2
    assert re.search(r"agrees with the full rule in [789]\d% of cases", page.inner_text("#points-card"))
    for fact in ("9 predictors", "missing at random", "multiple imputation", "10-fold", "closed-form", "seed 3"):
        assert fact in page.inner_text("#methods")
    assert not re.findall(PROGRAM_WORDS, page.inner_text("main").replace("patient_id", ""))
    check_layout(page)


def test_the_report_on_a_validation_holds_its_numbers(opened, table_of, liver):
    X, y = liver
    model, new = (
        ConjugateDiscriminant(**STAKES).fit(X[::4], y[::4]),
        X[1::2].assign(albumin=lambda table: 10 * table["albumin"]),
    )
    page = opened(result := validate(model, new, y[1::2]))
    assert "'albumin'" in page.inner_text("#changes-since-development")
    shown, figures = table_of(page, "Performance, with"), result.to_frame()["estimate"]
    assert float(shown["Cost per case"][0].split()[0]) == pytest.approx(figures["cost"], abs=0.005)
    assert float(table_of(page, "Ideally the slope")["cirrhosis"][1].split()[0]) == pytest.approx(
        figures["calibration_intercept"], abs=0.005
    )
    assert "too low" in page.inner_text("#calibration")
    agreement = np.average(points_card(model).decide(new) == result.cases["action"], weights=result.weights)
    assert f"full rule in {agreement:.0%} of cases" in page.inner_text("#points-card")
    assert not re.findall(PROGRAM_WORDS, page.inner_text("main"))
    check_layout(page)


def test_three_classes_whose_labels_stay_text(opened, iris):
    labels = ["$a_b$", "<b>x</b>", "Cases"]
    X, y = (
        iris[0][::5].rename(columns={"petal_width": "<i>w</i>"}),
        iris[1][::5].map(dict(zip(iris[1].unique(), labels, strict=True))),
    )
    page = opened(PluginDiscriminant().fit(X, y), X, y, title="<u>T</u>")
    assert page.locator("b, i, u, script").count() == 0
    assert all(text in page.inner_text("#points-card") for text in (*labels, "<i>w</i>", "highest total"))


def test_reports_with_less_to_go_on_say_what_they_lack(opened, two):
    X, y = two
    model = ConjugateDiscriminant().fit(X, y)
    assert "not tested on held-out cases" in opened(model).inner_text("#what-the-rule-does")
    assert "Points card" not in opened(evaluate(model, X, y, cv=3)).inner_text("nav")
    assert "The card was not tested" in opened(evaluate(model, X, y, cv=3), X, model=model).inner_text("#points-card")
    own = CustomDiscriminant.from_draws(
        *model.parameter_draws(200), [17, 17], classes=model.classes_, features=X.columns
    )
    assert "own design" in opened(validate(own, X, y)).inner_text("#methods")
    assert "cannot be refitted" in opened(own, X, y).inner_text("#what-the-rule-does")
    few = PluginDiscriminant("separate").fit(X[12:22], y[12:22])
    page = opened(few, X[12:22], y[12:22])
    assert "Too few cases are left" in page.inner_text("#what-the-rule-does")
    assert not re.findall(PROGRAM_WORDS, page.inner_text("#what-the-rule-does"))


def test_a_wide_table_with_subjects_and_a_covariate(opened):
    rng, subjects = np.random.default_rng(0), np.arange(32) // 2
    y = subjects % 2
    X = pd.DataFrame(rng.normal(size=(16, 300))[subjects] + 0.3 * rng.normal(size=(32, 300))).add_prefix("m")
    X = X.assign(m7=X["m7"] + 5 * y, age=rng.integers(30, 70, 16)[subjects])
    page = opened(ConjugateDiscriminant(covariates=["age"]).fit(X, y, groups=subjects), X, y, groups=subjects)
    assert "m7" in page.inner_text("#points-card")
    assert "the 30 of 300" in page.inner_text("#the-cases")
    assert "each group kept in one fold" in page.inner_text("#methods")
