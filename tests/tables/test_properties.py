"""Whatever is written comes back or is refused, and no damage ends in a traceback."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesdecide import ConjugateDiscriminant, load
from bayesdecide.cli import main
from bayesdecide.tables import open_table, prepare_cases, select_training, write_table

ODD_LABELS = ["1.1", "1.10", "01", "1", "1E1", "10", "+1", "-2", "3+", "ill, mild", "it's", "é;è", "total", "50%"]
LEVELS = ["north", "south east", "a,b", 'the "old" one']
N_ROWS = 12

numbers = st.integers(-9999, 9999).map(lambda n: n / 100 + 0.0025).map(lambda x: round(x, 4))
measurements = st.one_of(numbers, numbers, numbers.map("<{}".format), numbers.map(">{}".format), st.none())


@st.composite
def tables(draw):
    """Measurements under numeric names, with limits and holes; a category; and odd classes."""
    names = draw(st.lists(st.integers(400, 2500).map(str), min_size=2, max_size=4, unique=True))
    cells = st.lists(measurements, min_size=N_ROWS - 1, max_size=N_ROWS - 1)
    columns = {name: [draw(numbers), *draw(cells)] for name in names}
    levels = draw(st.lists(st.sampled_from(LEVELS), min_size=2, max_size=2, unique=True))
    labels = draw(st.lists(st.sampled_from(ODD_LABELS), min_size=3, max_size=3, unique=True))
    return pd.DataFrame(columns | {"site": levels * (N_ROWS // 2), "class": labels * (N_ROWS // 3)}, dtype=object)


def save(frame, folder, style, transpose):
    rows = [list(frame), *frame.to_numpy().tolist()]
    rows = list(zip(*rows, strict=True)) if transpose else rows
    if style == "xlsx":
        write_table(pd.DataFrame(rows[1:], columns=rows[0], dtype=object), folder / "table", "xlsx")
    else:
        with (folder / "table").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=style).writerows(rows)
    return folder / "table"


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@settings(max_examples=60)
@given(frame=tables(), style=st.sampled_from([",", ";", "\t", "xlsx"]), transpose=st.booleans())
def test_odd_tables_come_back(tmp_path_factory, frame, style, transpose):
    folder, features = tmp_path_factory.mktemp("odd"), frame.drop(columns="class")
    training = select_training(open_table(save(frame, folder, style, transpose), transpose=transpose), "class")
    assert training.y.astype(str).tolist() == frame["class"].tolist()
    assert plain(training.X) == plain(features)
    path = save(features.iloc[:, ::-1], folder, style, transpose)
    new = open_table(path, wanted=training.recipe.features, transpose=transpose)
    assert plain(prepare_cases(new, training.recipe).X) == plain(features)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with one table in every format, and its model."""
    import pyreadstat

    folder = tmp_path_factory.mktemp("files")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(N_ROWS, 2)).round(2), columns=["x", "y"])
    frame = X.assign(kind=["a", "b"] * (N_ROWS // 2))
    frame.to_csv(folder / "csv", index=False)
    frame.to_parquet(folder / "parquet")
    write_table(frame, folder / "xlsx", "xlsx")
    for kind in ("sav", "dta", "xport"):
        getattr(pyreadstat, f"write_{kind}")(frame, folder / kind)
    declarations = "@relation r\n@attribute x real\n@attribute y real\n@attribute kind {a,b}\n@data\n"
    (folder / "arff").write_text(declarations + frame.to_csv(index=False, header=False))
    ConjugateDiscriminant().fit(X, frame["kind"]).save(folder / "model")
    return folder


def damaged(path, data):
    """A copy that is cut off or has a few wrong bytes."""
    content = bytearray(path.read_bytes())
    places = st.integers(0, len(content) - 1)
    for place, value in data.draw(st.dictionaries(places, st.integers(0, 255), max_size=4)).items():
        content[place] = value
    copy = path.with_name("damaged")
    copy.write_bytes(content[: data.draw(st.none() | places)])
    return copy


@pytest.mark.parametrize("kind", ["csv", "arff", "xlsx", "parquet", "sav", "dta", "xport"])
@given(data=st.data())
def test_a_damaged_table_never_gives_a_traceback(files, kind, data):
    with pytest.raises(SystemExit) as stop:
        main(["fit", str(damaged(files / kind, data)), "--target", "kind", "--method", "plugin", "--no-loo"])
    assert stop.value.code in (0, 1)


@settings(max_examples=60)
@given(data=st.data())
def test_a_damaged_model_is_refused_or_decides_as_before(files, data):
    X = pd.read_csv(files / "csv")[["x", "y"]]
    try:
        model = load(damaged(files / "model", data))
    except ValueError as error:
        assert "is damaged" in str(error)
    else:
        np.testing.assert_array_equal(model.predict_proba(X), load(files / "model").predict_proba(X))


def test_a_wrong_byte_that_hdf5_does_not_check_is_noticed(files):
    content = bytearray((files / "model").read_bytes())
    content[content.index(b"GCOL") + 5] ^= 1  # A reserved byte of the heap that holds the attributes.
    (files / "damaged").write_bytes(content)
    with pytest.raises(ValueError, match="is damaged"):
        load(files / "damaged")
