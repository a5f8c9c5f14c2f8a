import numpy as np
import pytest

from bayesdecide import ConjugateDiscriminant, CustomDiscriminant, PluginDiscriminant, load


def test_a_saved_model_with_new_cases_is_close_to_one_fit(iris, make, tmp_path):
    X, y = iris
    make().fit(X[::2], y[::2]).save(tmp_path / "model.nc")
    model = load(tmp_path / "model.nc").update(X[1::2].iloc[:, ::-1], y[1::2])
    assert list(model.class_counts_) == [50] * 3
    gaps = np.abs(model.predict_proba(X) - make().fit(X, y).predict_proba(X))
    assert gaps.mean() < (1e-9 if isinstance(model, PluginDiscriminant) else 0.005)


def test_your_own_draws_are_reweighted_by_a_few_cases_and_refuse_many(iris):
    X, y = iris[0].iloc[:, :2].to_numpy(), iris[1]
    before, after = (
        ConjugateDiscriminant("shared", prior="reference").fit(X[rows], y[rows])
        for rows in (np.r_[0:150:5], np.r_[0:150:5, 51, 101])
    )
    model = CustomDiscriminant.from_draws(*before.parameter_draws(20_000), [10] * 3, classes=before.classes_)
    with pytest.raises(ValueError, match="Fit it again to all the rows"):
        model.update(X, y)
    model.update(X[[51, 101]], y[[51, 101]])
    assert np.abs(model.predict_proba(X) - after.predict_proba(X)).max() < 0.02
    assert np.abs(model.predict_proba(X) - before.predict_proba(X)).max() > 0.08


def test_a_new_class_is_refused_and_changes_nothing(iris):
    X, y = iris
    model = PluginDiscriminant().fit(X[:100], y[:100])
    with pytest.raises(ValueError, match=r"Unknown class 'virginica'.*fit again"):
        model.update(X[90:], y[90:])
    assert list(model.class_counts_) == [50, 50]
