"""Read tables as people save them, choose their features, and write results safely."""

from bayesdecide.tables.features import Cases, Recipe, prepare_cases
from bayesdecide.tables.reading import open_table, read_table
from bayesdecide.tables.selection import Training, select_training
from bayesdecide.tables.table import ReadOptions, Table
from bayesdecide.tables.writing import write_table

__all__ = [
    "Cases",
    "ReadOptions",
    "Recipe",
    "Table",
    "Training",
    "open_table",
    "prepare_cases",
    "read_table",
    "select_training",
    "write_table",
]
