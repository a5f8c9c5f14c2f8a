import json
import runpy
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, Prior, load
from bayesdecide.persistence import container
from bayesdecide.predictive.averaging import Averaging

FIXTURES = Path(__file__).parent / "saved"
SAVED = runpy.run_path(str(FIXTURES / "cases.py"))
pytestmark = pytest.mark.filterwarnings("ignore::bayesdecide.DataWarning")


@pytest.mark.parametrize("holes", [False, True])
def test_a_loaded_model_decides_exactly_as_the_saved_one(iris, make, tmp_path, holes):
    X = np.exp(iris[0]).assign(zero=0, total=lambda t: t.iloc[:, 0] + t.iloc[:, 1], side=["left", "right"] * 75)
    y = iris[1].map({"setosa": 7, "versicolor": -1, "virginica": 3})
    new = X.copy()
    new.iloc[::5, 2] = np.nan
    costs = pd.DataFrame(1 - np.eye(3), index=[7, 3, -1], columns=[7, 3, -1]).assign(refer=0.2)
    model = make(costs=costs, prevalence={7: 0.5, 3: 0.3, -1: 0.2}).fit(new if holes else X, y)
    model.metadata_["source"] = "bénch 3"
    model.save(tmp_path / "model.nc")
    loaded = load(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(loaded.decide(new), model.decide(new), check_exact=True)
    assert (type(loaded), loaded.summary(), loaded.metadata_) == (type(model), model.summary(), model.metadata_)
    loaded.save(tmp_path / "again.nc")
    for each in (loaded, load(tmp_path / "again.nc"), model):
        each.partial_fit(X, y)
    assert loaded.class_counts_.tolist() == [100] * 3
    # The model in memory fills its old holes again from all the rows; the loaded one cannot.
    assert np.abs(loaded.predict_proba(X) - model.predict_proba(X)).mean() <= (0.005 if holes else 0)
    assert loaded.partial_fit(new, y).score(X, y) > 0.9


@pytest.mark.parametrize("labels", [[True, False], ["é", "=1+1"], [1.0, 2.0]])
def test_labels_and_priors_keep_their_types(iris, tmp_path, labels):
    X, y = iris[0][:100], np.repeat(labels, 50)
    prior = Prior(eta=2, sd=X.std(), mean=X.groupby(y).mean())
    BayesianDiscriminant(prior=prior, draws=200, random_state=np.random.RandomState(0)).fit(X, y).save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert (loaded.predict(X) == y).all()
    assert loaded.predict(X).dtype == y.dtype
    np.testing.assert_array_equal(loaded.predict_proba(X), loaded.fit(X, y).predict_proba(X))


def test_arviz_opens_the_posterior(iris, tmp_path):
    model = BayesianDiscriminant(draws=200, random_state=0).fit(*iris)
    model.save(tmp_path / "model.nc")
    xr.testing.assert_equal(
        az.from_netcdf(tmp_path / "model.nc")["posterior"]["mu"], model.posterior_["posterior"]["mu"]
    )
    xr.testing.assert_equal(load(tmp_path / "model.nc").posterior_, model.posterior_)


@pytest.mark.parametrize("kind", ["plugin", "conjugate", "lkj", "custom"])
def test_files_of_format_version_1_still_open(iris, kind):
    expected = pd.read_csv(FIXTURES / "v1_decisions.csv", index_col=[0, 1]).loc[kind].dropna(axis=1).rename_axis(None)
    table = load(FIXTURES / f"v1_{kind}.nc").decide(iris[0].loc[expected.index])
    stable = ["action", "expected_cost", "p_versicolor", "p_virginica", "typicality"]
    assert set(expected) <= set(table)
    pd.testing.assert_frame_equal(table[stable], expected[stable], atol=1e-8, check_dtype=False)


@pytest.mark.parametrize("name", SAVED["CASES"])
def test_all_that_a_version_1_file_holds_decides_as_it_did(name, tmp_path):
    expected = pd.read_csv(FIXTURES / "v1_cases.csv", index_col=[0, 1], dtype={"action": str}).loc[name].dropna(axis=1)
    model, rows = load(FIXTURES / f"v1_{name}.nc"), SAVED["new_rows"](name)
    model.save(tmp_path / "again.nc")
    again = load(tmp_path / "again.nc")
    tolerance = 1e-7 if name == "wide_conjugate" else 1e-9  # Version 1 kept only eight digits on wide tables.
    for each in (model, again):
        table = each.decide(rows)
        assert table["action"].astype(str).tolist() == expected["action"].tolist()
        numbers = expected.columns.drop("action")
        np.testing.assert_allclose(table[numbers], expected[numbers], atol=tolerance, rtol=0)
    assert (again.summary(), again.metadata_) == (model.summary(), model.metadata_)
    X, y = SAVED["CASES"][name][0]()
    assert again.partial_fit(X[2::5], y[2::5]).class_counts_.sum() == model.class_counts_.sum() + len(y[2::5])


def stored_rows(path, X, y):
    """How many training rows stand in the file, as they are or centred, in any units."""
    centred = X - pd.DataFrame(X).groupby(y).transform("mean").to_numpy()
    varies, spread = np.ptp(X, axis=0) > 0, X.std(axis=0)
    rows = np.vstack([X, centred, X - X.mean(axis=0)])[:, varies] / spread[varies]
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        arrays = [a.to_numpy() for a in tree["model"].data_vars.values() if a.shape[-1] == X.shape[1]]
    stored = np.vstack([a.reshape(-1, X.shape[1]) for a in arrays])[:, varies] / spread[varies]
    rows, stored = (a / np.linalg.norm(a, axis=1, keepdims=True).clip(1e-300) for a in (rows, stored))
    return np.count_nonzero((np.abs(rows @ stored.T) > 1 - 1e-9).any(axis=1))


def test_a_version_1_file_loses_its_rows_when_saved_again(tmp_path):
    X, y = (np.asarray(part)[::20] for part in SAVED["few_rows"]())
    assert stored_rows(FIXTURES / "v1_few_rows_conjugate.nc", X, y) == 29
    load(FIXTURES / "v1_few_rows_conjugate.nc").save(tmp_path / "again.nc")
    assert stored_rows(tmp_path / "again.nc", X, y) == 0


@pytest.mark.parametrize(("n", "p"), [(8, 12), (12, 300), (40, 5)])
@pytest.mark.parametrize("how", ["fit", "chunks", "constant first column", "weights"])
def test_a_file_holds_no_row(tmp_path, n, p, how):
    X, y = np.random.default_rng(0).lognormal(size=(n, p)), np.arange(n) % 2
    if how == "constant first column":
        X[:, 0] = 0
    for model in [ConjugateDiscriminant(), *([PluginDiscriminant()] if n > p else [])]:
        if how == "chunks":
            model.partial_fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
        else:
            model.fit(X, y, np.full(n, 2) if how == "weights" else None)
        model.save(tmp_path / "model.nc")
        assert stored_rows(tmp_path / "model.nc", X, y) == 0


def test_the_header_is_strict_json_and_keeps_any_metadata(iris, make, tmp_path):
    model = make().fit(*iris)
    model.metadata_ = {"drift": np.inf, "$array": "header", "by batch": {1: [0.5, None], (2, "b"): True}}
    model.save(tmp_path / "model.nc")
    with xr.open_datatree(tmp_path / "model.nc", engine="h5netcdf") as tree:
        json.loads(tree["model"]["header"].to_numpy().tobytes(), parse_constant=pytest.fail)
    assert load(tmp_path / "model.nc").metadata_ == model.metadata_


def test_retuning_constants_never_moves_a_saved_model(iris, make_bayesian, tmp_path, monkeypatch):
    X, y = iris
    model = make_bayesian().fit(X[::10], y[::10])
    model.save(tmp_path / "model.nc")
    expected = model.predict_proba(X)
    tuned = ("bayesdecide.inference.", "bayesdecide.preparation.", "bayesdecide.predictive.averaging")
    for module in [module for name, module in sys.modules.items() if name.startswith(tuned)]:
        for name, value in list(vars(module).items()):
            if name.isupper() and isinstance(value, int | float | np.ndarray):
                monkeypatch.setattr(module, name, value * 2)
    monkeypatch.setattr(Averaging.__init__, "__defaults__", tuple(2 * each for each in Averaging.__init__.__defaults__))
    np.testing.assert_array_equal(load(tmp_path / "model.nc").predict_proba(X), expected)


def test_a_model_describes_and_saves_what_was_fitted(iris, tmp_path):
    model = PluginDiscriminant().fit(*iris).set_params(covariance="separate", costs=[1, 2, 3])
    model.save(tmp_path / "model.nc")
    for each in (model, load(tmp_path / "model.nc")):
        assert "LDA" in each.summary()
        assert each.costs_.values.max() == 3


def test_damaged_foreign_and_newer_files_get_clear_errors(iris, tmp_path, monkeypatch):
    path, model = tmp_path / "model.nc", ConjugateDiscriminant().fit(*iris)
    model.save(path)
    whole = path.read_bytes()
    flipped = whole.replace(model.moments_.means[0, :1].tobytes(), np.float64(9).tobytes())
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], flipped, whole.replace(b'"setosa"', b'"setosb"')):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged or is not a bayesdecide model"):
            load(path)
    xr.Dataset({"x": ("i", [1])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(ValueError, match="not a bayesdecide model"):
        load(path)
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", 99)
        model.save(path)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        load(path)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_the_earlier_file_whole(iris, tmp_path, monkeypatch, fault):
    path, model = tmp_path / "model.nc", PluginDiscriminant().fit(*iris)
    model.save(path)
    before = path.read_bytes()

    def fail(descriptor):
        raise fault

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(fault):
        model.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
