"""Public tables as their users saved them, against their published readings."""

import numpy as np
import pandas as pd
import pytest

from bayesdecide.tables import open_table, read_table, select_training

TISSUE = ["adi", "car", "con", "fad", "gla", "mas"]
GLASS = [
    "build wind float",
    "build wind non-float",
    "containers",
    "headlamps",
    "tableware",
    "vehic wind float",
]
READINGS = [
    ("cork_stoppers.xls", "C", 10, [1, 2, 3], [50, 50, 50], "N#2", 78.4733),
    ("breast_tissue_quoted_commas.csv", "Class", 9, TISSUE, [22, 21, 14, 15, 16, 18], "I0", 784.2516),
    ("breast_tissue_r_rownames.csv", "Class", 9, TISSUE, [13, 21, 13, 15, 16, 17], "I0", 635.7494),
    (
        "temperatures_latin1.csv",
        "Région",
        16,
        ["Est", "Nord", "Ouest", "Sud"],
        [8, 8, 9, 10],
        "Février",
        2.2171,
    ),
    ("seeds_tabs_crlf.txt", "8", 7, [1, 2, 3], [70, 70, 70], "column 1", 14.8475),
    ("raisin_cr_semicolon.csv", "Class", 7, ["Besni", "Kecimen"], [450, 450], "MajorAxisLength", 430.93),
    ("raisin.xlsx", "Class", 7, [0, 1], [450, 450], "MajorAxisLength", 430.93),
    ("forest_fires_title_rows.csv", "Classes", 13, ["fire", "not fire"], [138, 106], "Temperature", 32.1721),
    ("iris.sav", "Species", 4, ["setosa", "versicolor", "virginica"], [50, 50, 50], "Sepal.Length", 5.8433),
    ("glass.arff", "Class", 9, GLASS, [70, 76, 13, 29, 9, 17], "Na", 13.4079),
    ("vehicle_xaa.dat", "19", 18, ["bus", "opel", "saab", "van"], [26, 20, 20, 28], "column 1", 92.5638),
    ("iris.dta", "Species", 4, ["setosa", "versicolor", "virginica"], [50, 50, 50], "SepalLength", 5.8433),
    ("iris.sas7bdat", "Species", 4, ["Iris-setosa", "Iris-versic", "Iris-virgin"], [50] * 3, "SepalLength", 5.8433),
]


@pytest.mark.parametrize(("file", "target", "features", "classes", "counts", "column", "mean"), READINGS)
def test_published_reading(shared, file, target, features, classes, counts, column, mean):
    training = select_training(open_table(shared / "saved-tables" / file), target)
    assert training.X.shape == (sum(counts), features)
    assert training.y.value_counts().to_dict() == dict(zip(classes, counts, strict=True))
    assert training.X[column].mean() == pytest.approx(mean, abs=5e-5)


def test_the_empty_last_row_of_a_sas_file_is_read(shared):
    assert len(read_table(shared / "saved-tables" / "iris.sas7bdat")) == 151


def test_samples_in_columns(shared):
    path = shared / "saved-tables" / "metabolites_in_rows.txt"
    with pytest.raises(ValueError, match=r"'Label' heads a row.*transpose=True"):
        select_training(open_table(path), "Label")
    training = select_training(open_table(path, transpose=True), "Label")
    assert training.X.shape == (14, 3763)
    assert training.y.value_counts().to_dict() == {"QC": 2, "AC9.1": 3, "AC9.2": 3, "AC9.3": 3, "E30": 3}
    expected = pd.read_csv(path, sep="\t", skiprows=[1], index_col=0).T
    np.testing.assert_array_equal(training.X, expected)
    assert training.case_names.tolist() == expected.index.tolist()


def test_spots_on_objects_are_replicates(shared):
    training = select_training(open_table(shared / "saved-tables" / "glass_replicates.csv"), "class")
    assert training.y.value_counts().to_dict() == {"Dutch": 121, "Colonial": 21, "Unknown": 9}
    assert (training.groups.name, training.groups.nunique()) == ("regno", 42)
    peaks = training.X.filter(regex=r"_(K12|L1)$")
    assert (peaks.shape[1], peaks.nunique().eq(1).sum()) == (31, 2)


def test_clean_tables_read_as_in_pandas_and_keep_every_feature(shared):
    paths = sorted((shared / "data").glob("*.csv"))
    assert paths
    for path in paths:
        expected = pd.read_csv(path)
        pd.testing.assert_frame_equal(read_table(path), expected, check_exact=True)
        if "unknown" not in path.name:
            assert select_training(open_table(path), "class").recipe.features == list(expected.columns.drop("class"))
