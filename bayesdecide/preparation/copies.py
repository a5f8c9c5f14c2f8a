"""Find rows that lie far closer together than chance allows: replicates that nobody declared."""

import numpy as np
from scipy.special import gammaincc

from bayesdecide.arrays import Array, blocks
from bayesdecide.data.dataset import Dataset
from bayesdecide.messages import counted

# With more different rows than this, counting copies as rows costs little, and comparing all pairs costs much.
MOST_ROWS = 1500
# Copies are this much nearer, in squared distance, than a usual pair of their class, and than the next row out.
NEARER = 0.4
# Of the pairs taken for copies, chance should explain at most this share.
CHANCE_SHARE = 0.02
# Where copies add less than this share of the rows, as a row entered twice does, they mislead nobody.
LEAST_SURPLUS = 0.08


def find_copies(rows: Dataset) -> Array | None:
    """A number for each row that its copies share, or -1 if it has none; None if few rows have any.

    A whole weight of 3 is three copies. Rows that merely tie on a few flags or rounded values are none.
    """
    distinct = _distinct_rows(rows)
    if distinct is None:
        return None
    firsts, which = distinct
    is_whole = bool((rows.frequencies % 1 == 0).all())
    sizes, codes = np.bincount(which, rows.frequencies if is_whole else None), rows.codes[firsts]
    values = _standardised(rows.stated[firsts], codes)
    if not values.any():  # Each class is one row, over and over.
        return None
    squares = np.einsum("ij,ij->i", values, values)
    distances = np.where(codes[:, None] == codes, squares[:, None] + squares - 2 * values @ values.T, np.inf)
    first, second = _near_pairs(distances, codes, sizes)
    if not len(first):
        return None

    n_pairs = np.where(first == second, sizes[first] * (sizes[first] - 1) / 2, sizes[first] * sizes[second])
    class_sizes = np.bincount(codes, sizes)
    chances = _chances(rows.stated[firsts], values, codes, first, second)
    order = chances.argsort(kind="stable")
    is_rare = chances[order] * (class_sizes @ (class_sizes - 1) / 2) <= CHANCE_SHARE * n_pairs[order].cumsum()
    if not is_rare.any():
        return None
    linked = chances <= chances[order[is_rare]].max()
    numbers = _clusters(first[linked], second[linked], distances)
    surplus = sizes[numbers >= 0].sum() - len(np.unique(numbers[numbers >= 0]))
    return numbers[which] if surplus >= LEAST_SURPLUS * sizes.sum() else None


def copies_note(subjects: Array, frequencies: Array) -> str:
    n_rows, n_sets = frequencies[subjects >= 0].sum(), len(np.unique(subjects[subjects >= 0]))
    return f"{counted(n_rows, 'row')} are copies or near-copies of each other, in {counted(n_sets, 'set')}."


def _distinct_rows(rows: Dataset) -> tuple[Array, Array] | None:
    """The first of each set of equal rows, and which of those each row is. None if there are too many."""
    places, which = dict[bytes, int](), []
    for block in blocks(len(rows), 1, MOST_ROWS):
        cells = np.column_stack([rows.stated[block] + 0.0, rows.codes[block]])  # Adding 0 makes -0 and 0 one value.
        which += [places.setdefault(row.tobytes(), len(places)) for row in cells]
        if len(places) > MOST_ROWS:
            return None
    return np.unique(which, return_index=True)[1], np.array(which)


def _standardised(values: Array, codes: Array) -> Array:
    """Offsets from the class means in pooled standard deviations, with 0 in the holes."""
    known, members = ~np.isnan(values), (codes == np.unique(codes)[:, None]).astype(float)
    values = np.where(known, values - np.fmin.reduce(values), 0)
    offsets = np.where(known, values - members.T @ (members @ values / np.maximum(members @ known, 1)), 0)
    sd = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(offsets))
    return offsets / np.where(sd > 1e-12 * values.max(axis=0), sd, np.inf)


def _near_pairs(distances: Array, codes: Array, sizes: Array) -> tuple[Array, Array]:
    """Pairs worth a test: rows on the near side of a clear gap in a row's distances, and each repeated row."""
    nearest = np.sort(distances, axis=1)[:, : max(int(np.bincount(codes).max()) // 2, 1) + 1]
    has_gap = (nearest[:, :-1] < NEARER * nearest[:, 1:]) & np.isfinite(nearest[:, 1:])
    reach = np.where(has_gap, nearest[:, :-1], -np.inf).max(axis=1, initial=-np.inf)
    usual = np.median(nearest[:, -1])
    is_near = np.triu(distances <= np.minimum(reach, NEARER * usual)[:, None], 1)
    is_near |= np.triu((distances <= np.minimum(reach, NEARER * usual)[:, None]).T, 1)
    np.fill_diagonal(is_near, sizes > 1)
    first, second = is_near.nonzero()
    return first, second


def _chances(values: Array, standard: Array, codes: Array, first: Array, second: Array) -> Array:
    """The chance that two unrelated rows of a class are as close as each pair.

    In each column that is the larger of what a bell curve gives, allowing for rounding, and of what the ranks
    give, which allows for skew and ties. Fisher's method joins the columns, allowing for their correlation.
    """
    n, p = standard.shape
    steps = np.diff(np.sort(values, axis=0), axis=0)
    step = np.fmin.reduce(np.where(steps > 0, steps, np.inf), initial=np.inf)
    lengths = np.sqrt(np.einsum("ij,ij->j", standard, standard))
    varies = lengths > 0
    offsets = np.nan_to_num(values - np.fmin.reduce(values))
    sd = np.einsum("ij,ij->j", offsets, standard) / n  # Undoes the standardising.
    below, up_to = _ranks(values, codes)
    others = np.maximum(np.bincount(codes)[codes[first]] - 2, 1)[:, None]
    evidence, n_columns = np.zeros((2, len(first)))
    for block in blocks(len(first), p):
        i, j = first[block], second[block]
        between = np.maximum(up_to[i], up_to[j]) - np.minimum(below[i], below[j]) - np.where(i == j, 1, 2)[:, None]
        with np.errstate(all="ignore"):
            shares = np.maximum(
                (np.abs(values[i] - values[j]) + step / 2) / (np.sqrt(np.pi) * sd), between / others[block]
            )
        counts = varies & ~np.isnan(shares)
        evidence[block], n_columns[block] = (
            -np.log(np.where(counts, np.minimum(shares, 1), 1)).sum(axis=1),
            counts.sum(axis=1),
        )
    gram = standard @ standard.T if n < p else standard.T @ standard
    overlap = (gram**2).sum() / gram.trace() ** 2 - 1 / max(n - len(np.unique(codes)), 1)
    independent = 1 / max(overlap * np.count_nonzero(varies), 1)  # The share of the columns that tell something new.
    return np.where(n_columns > 0, gammaincc(np.maximum(n_columns * independent, 1), evidence * independent), 1)


def _ranks(values: Array, codes: Array) -> tuple[Array, Array]:
    """How many cells of its class and column lie below each cell, and how many do not lie above it."""
    from scipy.stats import rankdata

    below, up_to = np.zeros((2, *values.shape))
    for k in np.unique(codes):
        own = np.nan_to_num(values[codes == k], nan=np.inf)
        below[codes == k], up_to[codes == k] = rankdata(own, "min", axis=0) - 1, rankdata(own, "max", axis=0)
    return below, up_to


def _clusters(first: Array, second: Array, distances: Array) -> Array:
    """Number the linked sets that stand apart from the rest of their class; other rows get -1."""
    numbers = np.arange(len(distances))
    for i, j in zip(first.tolist(), second.tolist(), strict=True):
        numbers[numbers == numbers[j]] = numbers[i]
    found = np.full(len(numbers), -1)
    for number in np.unique(numbers[first]):
        inside = numbers == number
        if distances[np.ix_(inside, inside)].max() < distances[np.ix_(inside, ~inside)].min(initial=np.inf):
            found[inside] = number
    return found
