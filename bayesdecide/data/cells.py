"""A table's cells as numbers: each is a value, a limit or a hole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np

from bayesdecide.arrays import Array, equal_groups


@dataclass(frozen=True)
class Cells:
    """Values (row, feature), with NaN where the value is not known.

    Attributes
    ----------
    limits, sides : (row, feature), or None if no cell has a limit
        A cell with side 1 lies above its limit, and one with side -1 below it. Others have side 0.
    is_complete : bool
        True promises that no value is NaN, which saves a pass over them.
    """

    values: Array
    _: KW_ONLY
    limits: Array | None = None
    sides: Array | None = None
    is_complete: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @property
    def stated(self) -> Array:
        """The number that each cell states, be it a value or a limit. Only holes are NaN."""
        return self.values if self.sides is None else np.where(self.sides == 0, self.values, self.limits)  # type: ignore[arg-type]

    def with_stated(self, stated: Array, sides: Array | None) -> Self:
        """With other cells: the inverse of `stated` and `sides`."""
        if sides is None or not sides.any():
            return replace(self, values=stated, limits=None, sides=None, is_complete=False)
        values, limits = np.where(sides == 0, stated, np.nan), np.where(sides == 0, np.nan, stated)
        return replace(self, values=values, limits=limits, sides=sides, is_complete=False)

    def with_values(self, values: Array) -> Self:
        """With other cells, none of them a limit."""
        return self.with_stated(values, None)

    def mapped(self, rising: Callable[[Array], Array]) -> Self:
        """After a rising function of each cell."""
        return self.with_stated(rising(self.stated), self.sides)

    def select(self, columns: Array | slice) -> Self:
        return self.with_stated(self.stated[:, columns], None if self.sides is None else self.sides[:, columns])

    def take(self, rows: Array | slice) -> Self:
        if self.limits is None or self.sides is None or not self.sides[rows].any():
            return replace(self, values=self.values[rows], limits=None, sides=None)
        return replace(self, values=self.values[rows], limits=self.limits[rows], sides=self.sides[rows])

    def all_sides(self) -> Array:
        """As `sides`, also where no cell has a limit."""
        return np.zeros(self.values.shape, dtype=np.int8) if self.sides is None else self.sides

    def means_of(self, groups: Array, weights: Array) -> tuple[Cells, Array]:
        """The mean of each group's rows, and the weight behind each of its cells. Groups number from 0.

        A mean with limits on one side is a limit on that side. With limits on both, they count as values.
        """
        stated, n_groups = self.stated, groups.max() + 1
        known = np.where(np.isnan(stated), 0, weights[:, None])
        # Offsets from one of the group's own cells keep the mean of copies exact.
        origins = np.full((n_groups, stated.shape[1]), np.nan)
        np.fmax.at(origins, groups, stated)
        totals, sums = np.zeros((2, *origins.shape))
        np.add.at(totals, groups, known)
        np.add.at(sums, groups, known * np.nan_to_num(stated - origins[groups]))
        lowest, highest = np.zeros((2, *origins.shape), dtype=np.int8)
        if self.sides is not None:
            np.minimum.at(lowest, groups, self.sides)
            np.maximum.at(highest, groups, self.sides)
        return Cells(origins).with_stated(origins + sums / np.where(totals > 0, totals, 1), lowest + highest), totals


def patterns(values: Array) -> Iterator[tuple[Array, Array]]:
    """Group rows by which cells they have: yields (row positions, mask of observed columns)."""
    observed = ~np.isnan(values)
    if observed.all():
        yield np.arange(len(values)), np.ones(values.shape[1], dtype=bool)
        return
    for rows in equal_groups(pattern_numbers(observed)[0]):
        yield rows, observed[rows[0]]


def pattern_numbers(marks: Array) -> tuple[Array, Array]:
    """A number for each row that equal rows of marks share, and how many rows have each number."""
    packed = np.ascontiguousarray(np.packbits(marks, axis=1))
    if (width := packed.shape[1]) <= 8:  # Whole numbers sort far faster than bytes.
        keys = np.pad(packed, [(0, 0), (0, 8 - width)]).view(np.uint64)
    else:
        keys = packed.view(f"V{width}")
    return np.unique(keys.ravel(), return_inverse=True, return_counts=True)[1:]
