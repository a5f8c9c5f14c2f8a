"""A table with the record of how it was read, and the options that steer reading."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from bayesdecide.messages import option
from bayesdecide.tables.cells import as_text, clean

MAX_BYTES = 2**30
MAX_COLUMNS = 20_000
MAX_SHEET_CELLS = 50_000_000


@dataclass(frozen=True)
class ReadOptions:
    """What a user may settle where detection cannot. See `read_table`."""

    sheet: str | int | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Any = ()  # One mark or several, kept as a list of text.
    exact_labels: bool = False
    transpose: bool = False

    def __post_init__(self) -> None:
        marks = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        object.__setattr__(self, "missing", [str(mark) for mark in marks])
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if self.header is not None and self.header < 0:
            raise ValueError(f"{option('header')} must be the line that holds the column names, or 0 if none does.")


@dataclass
class Table:
    """A table and what was done to read it.

    Attributes
    ----------
    frame : DataFrame
        Numeric and text columns with distinct names. The index is each row's line in the file.
    headers : dict
        Each column's name as the file gives it: possibly repeated, and empty where there is none.
    notes : list of str
        What was skipped, merged or assumed.
    damaged : dict
        For each column of numbers with unreadable cells, a sentence that names them. It is kept as text.
    codes : dict
        The numbers behind each column that is shown by its value labels.
    limited : set
        The columns of numbers that also hold limits, as text such as "<0.5".
    categories : dict
        The columns that the file declares to be categories, each with its levels if they are ordered.
    empty_lines : list of int
        Lines of empty cells between the rows.
    row_names : list
        The first cells of the lines above the data, which name rows if the samples are in columns.
    weights, filter : str
        The columns that the file declares to weight its rows and to select them, if any.
    cells : callable
        Gives the named columns as the file holds them, before any became numbers.
    """

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    headers: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)
    codes: dict[str, pd.Series] = field(default_factory=dict)
    limited: set[str] = field(default_factory=set)
    categories: dict[str, list[Any] | None] = field(default_factory=dict)
    empty_lines: list[int] = field(default_factory=list)
    row_names: list[Any] = field(default_factory=list)
    weights: str = ""
    filter: str = ""
    cells: Callable[[list[str]], pd.DataFrame] | None = None

    def holds_numbers(self, name: str) -> bool:
        return is_numeric_dtype(self.frame[name]) or name in self.limited

    def labels(self, name: str) -> pd.Series:
        """A column as labels: as text where a number would not show it as typed, as with 01, 1.10 or 1E1."""
        column = self.frame[name]
        if self.cells is None or not self.holds_numbers(name):
            return column
        cells = self.cells([name])[name].where(column.notna())
        texts = cells.map({cell: clean(as_text(cell)) for cell in cells.dropna().unique()}).astype("str")
        pairs = pd.DataFrame({"text": texts, "number": column}).dropna().drop_duplicates()
        is_plain = name not in self.limited and all(text == as_text(number) for text, number in pairs.to_numpy())
        return column if is_plain else texts

    def typed(self, name: str) -> pd.Series:
        """A column, as a pandas category if the file declares it one."""
        if name not in self.categories:
            return self.frame[name]
        column = self.labels(name)
        order = self.categories[name]
        if order is None or not column.dropna().isin(order).all():
            return column.astype("category")
        return column.astype(pd.CategoricalDtype(order, ordered=True))

    @property
    def has_header(self) -> bool:
        return any(self.headers.values())


@contextmanager
def refusing_damage(kind: str, remedy: str = "Save it again.") -> Iterator[None]:
    """Libraries report a damaged file through many types of error, and a panic in Rust is not even an Exception."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:
        if type(error) is ValueError:
            raise
        raise ValueError(f"The {kind} cannot be read ({error}). {remedy}") from None


def check_limit(size: int, limit: int, unit: str) -> None:
    """Refuse a table past a stated limit."""
    if size > limit:
        raise ValueError(
            f"The table has {size:,} {unit}, and the limit is {limit:,}. Save only the rows and columns "
            "that you need, or load it yourself and use the Python interface."
        )
