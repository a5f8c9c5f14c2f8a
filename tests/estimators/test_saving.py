from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, Prior, load, storage

FIXTURES = Path(__file__).parent / "saved"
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
    if holes:
        with pytest.raises(ValueError, match="cannot take more rows"):
            loaded.partial_fit(X, y)
    else:
        np.testing.assert_array_equal(*(each.partial_fit(X, y).predict_proba(X) for each in (loaded, model)))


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
        patch.setattr(storage, "FORMAT_VERSION", 99)
        model.save(path)
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        load(path)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_the_earlier_file_whole(iris, tmp_path, monkeypatch, fault):
    path, model = tmp_path / "model.nc", PluginDiscriminant().fit(*iris)
    model.save(path)
    before = path.read_bytes()

    def fail(tree, target, **options):
        target.write_bytes(b"half")
        raise fault

    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail)
    with pytest.raises(fault):
        model.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
