"""Categories, limits, replicates, wild cells and covariates."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import softmax

from bayesdecide import ConjugateDiscriminant, DataWarning, PluginDiscriminant, compare, evaluate, load

GRADES = pd.CategoricalDtype(["low", "mid", "high", "top"], ordered=True)
quietly = pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")


def log_loss(proba, y):
    return -np.log(proba[np.arange(len(y)), y]).mean()


def mixed(n, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    table = {
        "x": rng.normal(size=n) + 0.5 * y,
        "site": np.where(rng.random(n) < 0.5 * y, "C", rng.choice(["A", "b", "C"], n)),
        "grade": pd.Categorical.from_codes(rng.binomial(3, 0.35 + 0.25 * y), dtype=GRADES),
        "smoker": rng.random(n) < 0.3 + 0.3 * y,
        "ward": pd.Categorical(rng.choice([10, 2, 7], n)),
    }
    return pd.DataFrame(table), y


def censored(values, low=-np.inf, high=np.inf):
    cells = np.where(values < low, f"<{low}", np.where(values > high, f">{high}", values.astype(object)))
    return pd.DataFrame(cells)


def round_trip(model, folder):
    model.save(folder / "model.nc")
    return load(folder / "model.nc")


# Categories


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_plug_in_categories_equal_their_dummies(covariance):
    X, y = mixed(200)
    dummies, model = pd.get_dummies(X, drop_first=True, dtype=float), PluginDiscriminant(covariance).fit(X, y)
    expected = PluginDiscriminant(covariance).fit(dummies, y)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(dummies), atol=1e-9)
    np.testing.assert_allclose(model.loo_proba(X, y), expected.loo_proba(dummies, y), atol=1e-9)
    assert model.features_ == ["x", "site=b", "site=C", "grade.L", "grade.Q", "grade.C", "smoker", "ward=7", "ward=10"]
    contr_poly = [[-0.6708204, 0.5, -0.2236068], [-0.2236068, -0.5, 0.6708204]]  # The first rows of R's contr.poly(4).
    np.testing.assert_allclose(model.schema_.categories[2].coding[:2], contr_poly, atol=1e-7)


def test_categories_are_used_saved_and_simulated(make, tmp_path):
    (X, y), (new, truth) = mixed(600), mixed(1000, 1)
    model = make().fit(X, y)
    assert model.score(new, truth) > make().fit(X[["x"]], y).score(new[["x"]], truth) + 0.05
    pd.testing.assert_frame_equal(round_trip(model, tmp_path).decide(new[:50]), model.decide(new[:50]))
    rows, labels = model.sample(2000, random_state=0)
    assert set(rows["site"]) == {"A", "b", "C"}
    assert set(rows["smoker"]) == {0, 1}
    assert (rows["site"][labels == 1] == "C").mean() == pytest.approx((X["site"][y == 1] == "C").mean(), abs=0.15)


@given(names=st.permutations(["A", "b", "C"]), seed=st.integers(0, 99))
@quietly
def test_the_names_of_levels_change_nothing(names, seed):
    X, y = mixed(24, seed)
    renamed = X.assign(site=X["site"].map(dict(zip(["A", "b", "C"], names, strict=True))))
    first, second = (ConjugateDiscriminant().fit(table, y).predict_proba(table) for table in (X, renamed))
    np.testing.assert_allclose(first, second, atol=1e-7)


def test_a_new_level_counts_as_missing(make):
    X, y = mixed(120)
    model = make().fit(X, y)
    with pytest.warns(DataWarning, match="'site', 'D' counts as missing"):
        table = model.decide(X[:9].assign(site="D"))
    pd.testing.assert_frame_equal(table, model.decide(X[:9].assign(site=None)))


@quietly
def test_a_level_of_unlabelled_rows_alone_was_never_seen():
    X, y = mixed(60)
    X.loc[0, "site"] = "D"
    assert "D" not in ConjugateDiscriminant().fit(X, [None, *y[1:]]).schema_.categories[1].levels


@pytest.mark.parametrize("n", [10, 40, 200])
@quietly
def test_a_rare_level_gives_no_certainty(make_bayesian, n):
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    X = pd.DataFrame(
        {"x": rng.normal(size=n), "site": ["rare", *rng.choice(["A", "B"], n - 1)], "flag": np.arange(n) == 2}
    )
    new = pd.DataFrame({"x": 0, "site": ["rare", "A"], "flag": [False, True]})
    assert make_bayesian().fit(X, y).predict_proba(new).max() < 0.9


def test_numerals_among_words_are_levels():
    y, engines = np.arange(40) % 2, pd.DataFrame({"cylinders": ["4", "6", "4", "8"] * 10})
    with pytest.warns(DataWarning, match="'rotary' counts as missing"):
        proba = ConjugateDiscriminant().fit(engines, y).predict_proba(pd.DataFrame({"cylinders": ["rotary", "8"]}))
    assert proba[0, 1] == 0.5 < proba[1, 1]
    engines.iloc[:3] = "rotary"
    assert "cylinders=rotary" in ConjugateDiscriminant().fit(engines, y).features_


def test_limits_alone_are_levels():
    X, y = pd.DataFrame({"age": ["<50", ">50", "<50"] * 10}), np.arange(30) % 2
    assert PluginDiscriminant().fit(X, y).schema_.categories[0].levels == ("<50", ">50")


def test_identifiers_and_free_text_are_no_features(iris, make):
    X, y = iris
    wider = X.assign(remark=[f"seen on day {i}" for i in range(150)], plant_id=[f"P{i // 10}" for i in range(150)])
    with pytest.warns(DataWarning, match="'remark'|'plant_id'") as caught:
        model = make().fit(wider, y)
    assert len(caught) == 2
    pd.testing.assert_frame_equal(model.decide(X), make().fit(X, y).decide(X))


def test_chunks_keep_the_levels_that_a_category_declares():
    X, y = mixed(90)
    X, model = X.astype({"site": "category"}).sort_values("site"), PluginDiscriminant()
    for rows in np.array_split(X.index, 6):
        model.partial_fit(X.loc[rows], y[rows], classes=[0, 1])
    np.testing.assert_allclose(model.predict_proba(X), PluginDiscriminant().fit(X, y[X.index]).predict_proba(X))


# Limits


def test_plug_in_limits_in_training_give_the_maximum_likelihood():
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    x = rng.normal(size=120) + y

    def deviance(vector):
        law = stats.norm(vector[y], vector[2])
        return -np.where(x < 0.2, law.logcdf(0.2), np.where(x > 2, law.logsf(2), law.logpdf(x))).sum()

    best = optimize.minimize(deviance, [0, 1, 1]).x
    model = PluginDiscriminant(divisor="mle").fit(censored(x[:, None], 0.2, 2), y)
    np.testing.assert_allclose([*model.means_[:, 0], model.covariances_[0, 0, 0] ** 0.5], best, atol=1e-5)


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_limits_at_prediction_equal_scipy(iris, covariance):
    X, y = iris[0][50:], iris[1][50:]
    model = PluginDiscriminant(covariance).fit(X, y)
    new = pd.DataFrame([[6.1, None, "<5", 1.7], [">6.5", 3, "≤ 5", "<1.7"]], columns=X.columns)
    densities = np.empty((2, 2))
    for k, (mean, cov) in enumerate(zip(model.means_, model.covariances_, strict=True)):
        for i, (known, values, limited, low, high) in enumerate(
            [
                ([0, 3], [6.1, 1.7], [2], [-np.inf], [5]),
                ([1], [3], [0, 2, 3], [6.5, -np.inf, -np.inf], [np.inf, 5, 1.7]),
            ]
        ):
            slopes = cov[np.ix_(limited, known)] @ np.linalg.inv(cov[np.ix_(known, known)])
            rest = cov[np.ix_(limited, limited)] - slopes @ cov[np.ix_(known, limited)]
            mass = stats.multivariate_normal(mean[limited] + slopes @ (values - mean[known]), rest).cdf(
                high, lower_limit=low
            )
            densities[i, k] = mass * stats.multivariate_normal(mean[known], cov[np.ix_(known, known)]).pdf(values)
    gaps = np.abs(model.predict_proba(new) - densities / densities.sum(axis=1, keepdims=True)).max(axis=1)
    assert (gaps < [1e-9, 2e-3]).all()


def test_a_limit_under_the_reference_prior_is_a_student_tail():
    rng, y = np.random.default_rng(0), np.arange(12) % 2
    x = rng.normal(size=12) + y
    tails = [stats.t(5, x[y == k].mean(), x[y == k].std(ddof=1) * np.sqrt(7 / 6)).logcdf(-0.5) for k in (0, 1)]
    model = ConjugateDiscriminant("separate", prior="reference").fit(x[:, None], y)
    np.testing.assert_allclose(model.predict_proba([["<-0.5"]])[0], softmax(tails), atol=1e-9)


@pytest.mark.parametrize("limit", [0.7, 2.1])
def test_limits_on_log_normal_data(make_bayesian, limit, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(1600) % 2
    X = censored(np.exp(rng.normal(size=(1600, 1)) + y[:, None]), limit)
    model, new = make_bayesian().fit(X, y), [[f"<{limit}"], [4.0]]
    exact = [softmax(stats.norm.logcdf(np.log(limit), [0, 1]))[1], softmax(stats.norm.logpdf(np.log(4), [0, 1]))[1]]
    table = model.decide(new)
    np.testing.assert_allclose(table["p_1"], exact, atol=0.03)
    assert (table["p_1_low"] < table["p_1"]).all()
    assert (table["p_1_high"] > table["p_1"]).all()
    pd.testing.assert_frame_equal(round_trip(model, tmp_path).decide(new), table)


def test_a_limit_that_cuts_nothing_off_is_a_hole(iris, make):
    X, y = iris
    model = make().fit(X, y)
    limit, hole = (model.predict_proba(X.assign(petal_width=cell)) for cell in ("<1000", np.nan))
    np.testing.assert_allclose(limit, hole, atol=0.03 if "draws" in model.get_params() else 1e-3)


@pytest.mark.parametrize(("n", "p"), [(60, 3), (30, 260)])
def test_leave_one_out_with_limits_is_honest(n, p):
    rng, y = np.random.default_rng(0), np.arange(n + 600) % 2
    X = censored(np.exp(rng.normal(size=(n + 600, p)) + 2 / np.sqrt(min(p, 30)) * y[:, None]), 0.8)
    model = ConjugateDiscriminant().fit(X[:n], y[:n])
    new = log_loss(model.predict_proba(X[n:]), y[n:])
    assert new < 0.55
    assert log_loss(model.loo_proba(X[:n], y[:n]), y[:n]) == pytest.approx(new, abs=0.15)


# Replicates


def replicates(n_subjects, n_rows, p, gap, noise, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n_subjects) % 2
    subjects = np.repeat(np.arange(n_subjects), n_rows)
    effects = rng.normal(size=(n_subjects, p)) + gap * y[:, None]
    return effects[subjects] + noise * rng.normal(size=(len(subjects), p)), y[subjects], subjects


@pytest.mark.parametrize(("noise", "declared"), [(0, False), (0.05, False), (0.05, True), (1, True)])
@quietly
def test_replicates_of_noise_bring_no_confidence(make_bayesian, noise, declared):
    X, y, subjects = replicates(220, 3, 30, 0, noise)
    groups = subjects[:60] if declared else None
    model = make_bayesian().fit(X[:60], y[:60], groups=groups)
    single = make_bayesian().fit(X[:60:3], y[:60:3])
    assert log_loss(model.predict_proba(X[60:]), y[60:]) < 1.05 * log_loss(single.predict_proba(X[60:]), y[60:])
    assert log_loss(model.loo_proba(X[:60], y[:60], groups=groups), y[:60]) > 0.55


@quietly
def test_a_weight_of_three_is_three_copies():
    X, y, _ = replicates(20, 1, 6, 0.5, 0)
    weights = np.random.default_rng(0).integers(1, 4, 20)
    copied = ConjugateDiscriminant().fit(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = ConjugateDiscriminant().fit(X, y, weights)
    np.testing.assert_allclose(weighted.predict_proba(X), copied.predict_proba(X), atol=1e-9)
    assert weighted.notes_ == copied.notes_ != []


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_tie_by_chance_are_no_copies(seed):
    rng, y = np.random.default_rng(seed), np.arange(400) % 2
    tables = [
        rng.random((400, 5)) < 0.2 + 0.2 * y[:, None],
        np.round(rng.normal(170, 7, (400, 1)) + 5 * y[:, None]),
        np.round(rng.normal(size=(400, 2)) + y[:, None], 1),
        np.where(rng.random((400, 4)) < 0.7, 0, rng.uniform(size=(400, 4))),
        rng.normal(size=(400, 1)),
        rng.normal(size=(400, 3)),
        np.column_stack([rng.normal(size=400), rng.random((400, 4)) < 0.5]),
        rng.integers(5, size=(400, 4)),
        rng.normal(size=(400, 20)) + 6 * (np.arange(400) % 4 > 1)[:, None],
    ]
    for X in tables:
        assert ConjugateDiscriminant().fit(X, y).notes_ == []


def test_a_subject_is_decided_from_all_its_rows(make_bayesian, tmp_path):
    X, y, subjects = replicates(1200, 4, 2, 1, 2)
    model, names = make_bayesian().fit(X[:4000], y[:4000], groups=subjects[:4000]), pd.Series(subjects, name="id")
    assert model.class_counts_.tolist() == [500, 500]
    for size in (1, 2, 4):
        rows = (np.arange(len(y)) % 4 < size) & (subjects >= 1000)
        table = model.decide(X[rows], groups=names[rows])
        exact = stats.logistic.cdf(
            (pd.DataFrame(X[rows]).groupby(subjects[rows]).mean() - 0.5).sum(axis=1) / (1 + 4 / size)
        )
        assert table.index.equals(pd.Index(range(1000, 1200), name="id"))
        assert np.abs(table["p_1"] - exact).mean() < 0.03
    loaded = round_trip(model, tmp_path)
    pd.testing.assert_frame_equal(loaded.decide(X[rows], groups=names[rows]), table)
    assert loaded.partial_fit(X[4000:], y[4000:], groups=subjects[4000:]).class_counts_.tolist() == [600, 600]


def test_plug_in_leaves_a_subject_out_whole():
    X, y, subjects = replicates(14, 3, 3, 1, 0.3)
    model = PluginDiscriminant(prevalence=[0.5, 0.5])
    expected = [model.fit(X[subjects != s], y[subjects != s]).predict_proba(X[subjects == s]) for s in range(14)]
    np.testing.assert_allclose(model.fit(X, y, groups=subjects).loo_proba(X, y, groups=subjects), np.vstack(expected))


@quietly
def test_folds_keep_undeclared_copies_together_and_pass_groups_on():
    X, y, subjects = replicates(20, 3, 12, 0, 0.05)
    result = compare(X, y, exclude="lkj", progress=False)
    assert result.better_than_chance == []
    assert "near-copies" in " ".join(result.notes)
    X, y, subjects = replicates(20, 10, 12, 0, 1)
    assert evaluate(ConjugateDiscriminant(), X, y, groups=subjects).mean("log_loss") < 0.8


# Wild cells


@pytest.mark.parametrize("factor", [1000, 10, 0.01])
@pytest.mark.parametrize("copies", [1, 3])
def test_a_wild_cell_is_named_and_moves_only_the_classical_fit(make, factor, copies):
    rng, y = np.random.default_rng(0), np.arange(2060) % 2
    X = pd.DataFrame(rng.normal(12, 1, (2060, 3)) + [4, 0, 0] * y[:, None], columns=list("abc"))
    train, labels = X[:60].rename("case {}".format), y[:60]
    clean = make().fit(train, labels)
    train.iloc[6, 0] *= factor
    with pytest.warns(DataWarning) as caught:
        model = make().fit(train, labels, np.full(60, copies))
    assert "row 'case 6', column 'a'" in str(caught[0].message)
    if isinstance(model, PluginDiscriminant):
        np.testing.assert_allclose(model.means_, train.groupby(labels).mean())
    else:
        assert log_loss(model.predict_proba(X[60:]), y[60:]) < 1.15 * log_loss(clean.predict_proba(X[60:]), y[60:])


def test_folds_name_a_wild_cell_once_and_by_its_own_row():
    X, y, _ = replicates(60, 1, 3, 1, 0)
    X[41, 2] = 500
    (note,) = evaluate(PluginDiscriminant(), X, y).notes
    assert "row 41, column 'x2'" in note


def test_a_wild_cell_is_found_in_a_large_table():
    X, y, _ = replicates(30_000, 1, 3, 1, 0)
    X[20_001, 2] = 500
    with pytest.warns(DataWarning, match="row 20001, column 'x2'"):
        PluginDiscriminant().fit(X, y)


@pytest.mark.parametrize("n", [10, 40, 200])
@pytest.mark.parametrize("law", ["normal", "lognormal", "exponential", "poisson"])
def test_a_long_tail_is_seldom_taken_for_a_typo(n, law):
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    with warnings.catch_warnings(action="ignore"):
        notes = [PluginDiscriminant().fit(getattr(rng, law)(size=(n, 4)), y).notes_ for _ in range(100)]
    assert sum("wild" in " ".join(each) for each in notes) <= 8


# Covariates


def confounded(n, seed, tied):
    """`marker` follows age and batch alone. `signal` also tells the class."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    age = rng.normal(50 + 12 * y * tied, 10)
    batch = np.where(rng.random(n) < 0.4 * y * tied, 2, rng.integers(3, size=n))
    noise = rng.normal(size=(2, n))
    features = {"marker": 0.3 * age + 2 * batch + noise[0], "signal": 0.1 * age - batch + 1.5 * y + noise[1]}
    return pd.DataFrame({"age": age, **features, "batch": np.array(list("pqr"))[batch]}), y


def test_covariates_adjust_and_are_no_evidence(make, tmp_path):
    (X, y), (new, truth) = confounded(200, 0, tied=True), confounded(2000, 1, tied=False)
    model = make(covariates=["age", "batch"]).fit(X, y)
    assert model.features_ == ["marker", "signal"]
    assert log_loss(model.predict_proba(new), truth) < 0.5 < 0.6 < log_loss(make().fit(X, y).predict_proba(new), truth)
    np.testing.assert_allclose(model.predict_proba(new[:5].assign(marker=np.nan, signal=np.nan)), 0.5)
    loaded = round_trip(model, tmp_path)
    assert loaded.covariates == ["age", "batch"]
    pd.testing.assert_frame_equal(loaded.decide(new[:50]), model.decide(new[:50]))
    assert log_loss(loaded.loo_proba(X, y), y) == pytest.approx(0.46, abs=0.1)
    assert log_loss(loaded.partial_fit(new[:99], truth[:99]).predict_proba(new), truth) < 0.5


def test_a_wild_covariate_does_not_flatten_the_slopes():
    (X, y), (new, truth) = confounded(200, 0, tied=True), confounded(2000, 1, tied=False)
    X.loc[7, "age"] *= 100
    with pytest.warns(DataWarning, match="row 7, column 'age'"):
        model = ConjugateDiscriminant(covariates=["age", "batch"]).fit(X, y)
    assert log_loss(model.predict_proba(new), truth) < 0.5


def test_a_missing_covariate_is_as_good_as_integrated_out():
    (X, y), (new, _) = confounded(40_000, 0, tied=False), confounded(200, 1, tied=False)
    model, features = PluginDiscriminant(covariates=["age", "batch"]).fit(X, y), ["marker", "signal"]
    expected = PluginDiscriminant().fit(X[features], y).predict_proba(new[features])
    np.testing.assert_allclose(model.predict_proba(new.assign(age=np.nan, batch=None)), expected, atol=0.03)


def test_lda_with_a_covariate_is_the_joint_density_over_the_covariates():
    X, y = confounded(60, 0, tied=True)
    X = X.drop(columns="batch")
    scores = PluginDiscriminant().fit(X, y).predict_log_proba(X)
    scores -= PluginDiscriminant().fit(X[["age"]], y).predict_log_proba(X[["age"]])
    np.testing.assert_allclose(PluginDiscriminant(covariates="age").fit(X, y).predict_proba(X), softmax(scores, axis=1))


@pytest.mark.parametrize(
    ("covariates", "message"), [(["agee"], "'agee'"), (["arm"], "tell the classes apart"), (["arm", "x"], "no numeric")]
)
def test_bad_covariates_say_why(covariates, message):
    X, y = mixed(40)
    with pytest.raises(ValueError, match=message):
        ConjugateDiscriminant(covariates=covariates).fit(X[["x"]].assign(arm=y), y)


@quietly
def test_weights_on_rows_whose_only_holes_are_in_an_empty_column():
    X, y = mixed(40)
    weights = np.where(y, 2.5, 1)
    proba = ConjugateDiscriminant().fit(X.assign(empty=np.nan), y, weights).predict_proba(X.assign(empty=np.nan))
    np.testing.assert_allclose(proba, ConjugateDiscriminant().fit(X, y, weights).predict_proba(X), atol=1e-9)


@pytest.mark.filterwarnings("error::bayesdecide.DataWarning")
def test_a_small_class_that_falls_into_two_groups_has_no_wild_cells():
    widths = [0.2, 0.2, 0.2, 0.3, 0.2, 1.4, 1.4, 1.3, 1.3, 1.3, 2.3, 1.8, 2.4, 1.9, 1.8]
    X = np.column_stack([widths, np.random.default_rng(0).normal(size=15)])
    ConjugateDiscriminant().fit(X, np.arange(15) // 5)
