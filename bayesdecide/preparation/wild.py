"""Find the training cells that are typos rather than the end of a long tail."""

import numpy as np
from scipy.special import stdtrit

from bayesdecide.arrays import Array, equal_groups
from bayesdecide.data.dataset import Dataset
from bayesdecide.data.moments import Moments
from bayesdecide.preparation.logarithms import best_logarithm

# A wild cell lies at least this many standard deviations from the rest of its class, as measured...
LEAST_SCORE = 6.5
# ...or more in a small class, whose spread is known badly: twice as many beside this many other rows...
DOUBTFUL_ROWS = 4
# ...unless it is this many times all of them or as far below, as after a slip of the decimal point...
SLIP_RATIO = 4
# ...and, once the rest has been made as normal as it can be, where chance would put a cell of one table in fifty.
FALSE_ALARMS, LEAST_BENT_SCORE = 0.02, 4.5
# More extreme cells than this on one side of a column are its tail. Three allows for a typo in a triplicate.
MOST_IN_A_COLUMN = 3
# More than this share of a class's cells are its spread: a few rows often fall into two groups by chance.
MOST_OF_A_CLASS = 1 / 3
# With fewer different values, a column is a count or a grade, whose rare values are real.
FEWEST_VALUES = 6
# Even there, no real value lies this many times the range of the others away.
ABSURD_RANGES = 50
# A class's own spread is steadied by this many rows' worth of the pooled one.
POOLED_ROWS = 3
# The spread of a large table is judged from about this many rows.
ENOUGH_ROWS = 1000
# The quick looks err on the side of suspicion by this factor.
MARGIN = 0.8
SIDES = np.array([1, -1])


def may_hold_wild_cells(rows: Dataset, moments: Moments) -> bool:
    """A glance that clears most complete tables. `moments` are theirs, so wild cells would inflate the spread."""
    n = len(rows)
    if not rows.is_complete or rows.weights is not None:
        return True
    if n <= ENOUGH_ROWS:
        furthest = np.abs(rows.values - moments.means[rows.codes]).max(axis=0)
    else:
        furthest = _furthest_outside(rows.values, moments.means).max(axis=0)
    stacked = np.concatenate(moments.factors)
    least = (MARGIN * LEAST_SCORE) ** 2
    return bool((furthest**2 * (n + MOST_IN_A_COLUMN * least) > least * np.einsum("ij,ij->j", stacked, stacked)).any())


def wild_cells(rows: Dataset, is_measurement: Array) -> list[tuple[int, int]]:
    """Their (row, column) positions. Weights play no part, and copies of a row are judged as one."""
    values, found = rows.values, []
    if len(rows) <= FEWEST_VALUES:
        return []
    is_suspect, n_columns = _suspect_sides(rows) & is_measurement, int(is_measurement.sum())
    for j in np.flatnonzero(is_suspect.any(axis=0)).tolist():
        known = np.flatnonzero(~np.isnan(rows.stated[:, j]))
        fingerprints = np.nan_to_num(rows.stated[known]) @ np.cos(np.arange(values.shape[1]) + 1.0)
        distinct = known[np.unique(fingerprints + 1j * rows.codes[known], return_index=True)[1]]
        column = Dataset(values[distinct][:, :0], rows.codes[distinct], rows.n_classes)
        column = column.with_stated(rows.stated[distinct, j, None], rows.all_sides()[distinct, j, None])
        for i in (i for side in SIDES[is_suspect[:, j]] for i in _wild_on_side(column, side, n_columns)):
            copies = (values[:, j] == column.values[i, 0]) & (rows.codes == column.codes[i])
            found += [(row, j) for row in np.flatnonzero(copies).tolist()]
    return sorted(set(found))


def _suspect_sides(rows: Dataset) -> Array:
    """A quick look, as (side, column): whether some value lies far outside the spread of most."""
    some = rows.take(slice(None, None, len(rows) // ENOUGH_ROWS + 1))
    centres = _class_medians(some.stated, some.codes, rows.n_classes)
    signed = some.stated - centres[some.codes]
    offsets = np.sort(np.abs(signed), axis=0)
    n_known = len(some) - np.isnan(offsets).sum(axis=0)
    furthest = (
        np.fmax.reduce([signed, -signed], axis=1) if len(some) == len(rows) else _furthest_outside(rows.values, centres)
    )
    # Four fifths of normal values lie within 1.28 standard deviations.
    spread = offsets[np.maximum(n_known * 4 // 5 - 1, 0), np.arange(offsets.shape[1])] / 1.28
    return furthest > MARGIN * LEAST_SCORE * spread


def _class_medians(values: Array, codes: Array, n_classes: int) -> Array:
    medians, columns = np.full((n_classes, values.shape[1]), np.nan), np.arange(values.shape[1])
    for members in equal_groups(codes):
        ordered = np.sort(values[members], axis=0)
        n_known = len(members) - np.isnan(ordered).sum(axis=0)
        medians[codes[members[0]]] = (ordered[(n_known - 1) // 2, columns] + ordered[n_known // 2, columns]) / 2
    return medians


def _furthest_outside(values: Array, centres: Array) -> Array:
    """How far each column reaches above and below its classes' centres. NumPy is slow down a narrow array."""
    side_by_side = max(512 // values.shape[1], 1) if values.flags.c_contiguous else 1
    whole = len(values) - len(values) % side_by_side
    wide = values[:whole].reshape(-1, side_by_side * values.shape[1])
    highest, lowest = (
        extreme.reduce(np.concatenate([extreme.reduce(wide).reshape(side_by_side, -1), values[whole:]]))
        for extreme in (np.fmax, np.fmin)
    )
    return np.array([highest - np.fmax.reduce(centres), np.fmin.reduce(centres) - lowest])


def _wild_on_side(column: Dataset, side: int, n_columns: int) -> list[int]:
    """Leave out the furthest few cells, and see whether the nearest of them is wild beside the rest."""
    offsets = side * (column.values - _class_medians(column.stated, column.codes, column.n_classes)[column.codes])[:, 0]
    furthest = np.argsort(-np.nan_to_num(offsets), kind="stable")[: min(MOST_IN_A_COLUMN, len(column) // 7 + 1)]
    sizes = np.bincount(column.codes)
    for count in range(len(furthest), 0, -1):
        i, is_rest = furthest[count - 1], np.ones(len(column), dtype=bool)
        is_rest[furthest[:count]] = False
        if (np.bincount(column.codes[~is_rest], minlength=len(sizes)) > MOST_OF_A_CLASS * sizes).any():
            continue
        cell, k, stated, codes = column.values[i], column.codes[i], column.stated[is_rest], column.codes[is_rest]
        if not side * _score(cell, k, stated, codes) > _least_score(cell, stated[codes == k]) or not _can_judge(
            cell, stated, codes == k
        ):
            continue
        rest = column.take(is_rest)
        logarithm = best_logarithm(
            rest.take(slice(None, None, len(rest) // ENOUGH_ROWS + 1)), (side,), trusts_zero=True
        )
        needed = -stdtrit(max(len(rest) - column.n_classes, 1), FALSE_ALARMS / len(column) / n_columns)
        if side * _score(logarithm.apply(cell[None])[0], k, logarithm.apply(stated), codes, at_least_pooled=True) > max(
            needed, LEAST_BENT_SCORE
        ):
            return furthest[:count].tolist()
    return []


def _least_score(cell: Array, own_class: Array) -> float:
    sizes = np.abs(own_class)
    if not len(sizes) or not sizes.min() / SLIP_RATIO < abs(cell[0]) < sizes.max() * SLIP_RATIO:
        return LEAST_SCORE
    return LEAST_SCORE * (1 + DOUBTFUL_ROWS / len(sizes))


def _can_judge(cell: Array, rest: Array, is_own_class: Array) -> bool:
    """Beside a count, a grade or a pile of zeros, a rare large value is real, unless it is absurdly large."""
    values, own = np.unique(rest), rest[is_own_class]
    if len(values) > 2 and np.abs(cell - values).min() > ABSURD_RANGES * np.ptp(values):
        return True
    largest_pile = max(int(np.count_nonzero(own == end)) for end in values[[0, -1]])
    return len(values) >= FEWEST_VALUES and 2 * largest_pile <= max(len(own), 4)


def _score(cell: Array, k: int, rest: Array, codes: Array, at_least_pooled: bool = False) -> float:
    """How many standard deviations the cell lies above the rest of class `k`; 0 if that has under two rows."""
    counts = np.bincount(codes, minlength=k + 1)
    means = np.bincount(codes, rest[:, 0], k + 1) / np.maximum(counts, 1)
    squares = np.bincount(codes, (rest[:, 0] - means[codes]) ** 2, k + 1)
    if counts[k] < 2 or not squares.any():
        return 0.0
    pooled = squares.sum() / (len(codes) - np.count_nonzero(counts))
    own = (squares[k] + POOLED_ROWS * pooled) / (counts[k] - 1 + POOLED_ROWS)
    return float((cell[0] - means[k]) / np.sqrt(max(own, pooled) if at_least_pooled else own))
