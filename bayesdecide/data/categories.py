"""Flags, ordered grades and nominal categories as numbers."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.messages import listed, quoted


class ColumnKind(StrEnum):
    MEASUREMENT = "measurement"
    BINARY = "binary"
    ORDINAL = "ordinal"
    NOMINAL = "nominal"


@dataclass(frozen=True, eq=False)
class Category:
    """A column's levels, and the features that stand for them.

    Attributes
    ----------
    coding : (level, feature)
    suffixes : what each feature adds to the column's name
    """

    kind: ColumnKind
    levels: tuple[Any, ...]
    coding: Array
    suffixes: tuple[str, ...]

    @classmethod
    def of(cls, levels: tuple[Any, ...], ranks: list[int] | None, contrasts: bool) -> Category:
        """`ranks` are the places of ordered levels on their scale.

        With `contrasts` there is a feature for each level but the first, as in R's formulas. Otherwise a grade is
        one feature and every nominal level has its own, so that a prior treats all levels alike.
        """
        size = len(levels)
        if size == 2:
            return cls(ColumnKind.BINARY, levels, np.arange(size, dtype=float)[:, None], ("",))
        if ranks is None:
            first = 1 if contrasts else 0
            return cls(ColumnKind.NOMINAL, levels, np.eye(size)[:, first:], tuple(f"={x}" for x in levels[first:]))
        if not contrasts:
            return cls(ColumnKind.ORDINAL, levels, np.array(ranks, dtype=float)[:, None], ("",))
        basis, root = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, size), size - 1))
        suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, size)))
        return cls(ColumnKind.ORDINAL, levels, (basis * np.sign(root.diagonal()))[:, 1:], suffixes[: size - 1])

    @cached_property
    def _places(self) -> dict[Any, int]:
        """A level also goes by its text, and a flag of words by 0 and 1."""
        codes = {0: 0, 1: 1} if len(self.levels) == 2 and all(isinstance(x, str) for x in self.levels) else {}
        return codes | {str(x): i for i, x in enumerate(self.levels)} | {x: i for i, x in enumerate(self.levels)}

    def encode(self, codes: Array, found: list[Any]) -> tuple[Array, list[Any]]:
        """The features of cells given as positions in `found`, or -1 if missing; and the unknown levels."""
        places = [self._places.get(cell, self._places.get(_text(cell), -1)) for cell in found]
        padded = np.vstack([self.coding, np.full(len(self.suffixes), np.nan)])
        unknown = [cell for cell, place in zip(found, places, strict=True) if place < 0]
        return padded[[*places, -1]][codes], unknown

    def describe(self, name: Any) -> str:
        if self.kind is ColumnKind.BINARY:
            return f"Coded {quoted(name)} as 0 for {quoted(self.levels[0])} and 1 for {quoted(self.levels[1])}."
        kind = "grades, in the order" if self.kind is ColumnKind.ORDINAL else "categories:"
        return f"Column {quoted(name)} holds {kind} {listed(self.levels)}."


def nearest_level(values: Array, coding: Array) -> Array:
    """The position of the level nearest to each row of features. NaN features are ignored."""
    return np.nansum((values[:, None] - coding) ** 2, axis=-1).argmin(axis=1)


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
