"""Find rows that lie far closer together than chance allows: replicates that nobody declared."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtri

from bayesdecide.arrays import Array, blocks, equal_groups
from bayesdecide.data.dataset import Dataset
from bayesdecide.messages import counted

# With more different rows than this, counting copies as rows costs little, and comparing all pairs costs much.
MOST_ROWS = 600
# This many columns show copies as plainly as more would.
MOST_COLUMNS = 300
# Pairs are linked as far out as they outnumber chance by this much. The checks on the sets then do the rest.
CHANCE_SHARE = 0.8
# With fewer smooth columns than this, or with exact ties, chance alone makes sets that stand apart. Such pairs
# must be this many times as unlikely.
FEWEST_SMOOTH_COLUMNS, CAUTION = 3, 16
# A pair that chance brings about more often than this is never linked.
MOST_CHANCE = 0.15
# An all but equal pair is convincing on its own if chance would bring about this few in a table.
BY_CHANCE = 0.5
# The squared distances within a set of copies stay below this share of that to the next row out.
APART = 0.8
# A quarter of sorted normal values usually span this many standard deviations.
QUARTER_SPAN = 0.72
# Chance repeats rows unevenly. Where this share of so many rows or more repeat equally often, they were copied.
EQUAL_SETS, FEWEST_SETS = 0.8, 8
# A set of near-copies that is a larger share of its class than this is a kind of case, not one case.
LARGEST_SET = 0.25
# Real classes have a few crowded spots. So near-copies count only where they add this share of the rows, as
# replicates of most subjects do.
SURPLUS_OF_A_DESIGN = 0.45
# Rows within this squared distance, per standardised column, count from a smaller share. Below that share, as
# with one row entered twice, they mislead nobody.
ALL_BUT_EQUAL, SURPLUS_OF_COPIES = 0.02, 0.08


class _Pairs(NamedTuple):
    """Pairs of rows, and the chance that two unrelated rows of a class are as close."""

    first: Array
    second: Array
    chances: Array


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
    usual_size = np.median(sizes)
    if usual_size > 1 and len(sizes) >= FEWEST_SETS and np.mean(sizes == usual_size) >= EQUAL_SETS:
        return which
    classes = equal_groups(codes)
    pairs, distances = _close_pairs(_some_columns(rows.values[firsts]), classes, sizes)
    all_pairs = sum(sizes[members].sum() * (sizes[members].sum() - 1) / 2 for members in classes)
    first, second, chances = (part[pairs.chances.argsort(kind="stable")] for part in pairs)
    n_pairs = np.where(first == second, sizes[first] * (sizes[first] - 1) / 2, sizes[first] * sizes[second])
    is_rare = chances * all_pairs <= CHANCE_SHARE * n_pairs.cumsum()
    is_linked = chances <= chances[is_rare].max(initial=-1)
    is_plain = is_linked & (distances[first, second] < ALL_BUT_EQUAL) & (chances * all_pairs < BY_CHANCE)
    is_repeated = np.isin(np.arange(len(sizes)), first[is_linked & (first == second)])
    sizes = np.where(is_repeated, sizes, 1)  # Other repeats are chance.
    for links, largest, least_surplus in [
        (is_linked, LARGEST_SET, SURPLUS_OF_A_DESIGN),
        (is_plain, 1, SURPLUS_OF_COPIES),
    ]:
        numbers = _clusters(first[links], second[links], distances, largest)
        if sizes[numbers >= 0].sum() - len(np.unique(numbers[numbers >= 0])) >= least_surplus * sizes.sum():
            return numbers[which]
    return None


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


def _some_columns(values: Array) -> Array:
    """Taken evenly along their spread relative to their range, so that neither order nor units matter."""
    if values.shape[1] <= MOST_COLUMNS:
        return values
    lowest = np.fmin.reduce(values)
    offsets = np.nan_to_num(values - (lowest + np.fmax.reduce(values)) / 2)
    spreads = np.einsum("ij,ij->j", offsets, offsets) / np.maximum(offsets.max(axis=0) ** 2, 1e-300)
    return values[:, spreads.round(8).argsort(kind="stable")[:: values.shape[1] // MOST_COLUMNS + 1]]


def _close_pairs(values: Array, classes: list[Array], sizes: Array) -> tuple[_Pairs, Array]:
    """The pairs worth linking, a repeated row with itself among them; and the squared distances of all rows.

    Squared distances follow a chi-square, on fewer degrees of freedom where columns are correlated. A column
    that mostly ties, such as a flag, has no scale for that; it counts by the chance of a tie.
    """
    known = ~np.isnan(values)
    values = values - np.fmin.reduce(values)
    offsets = np.zeros(values.shape)
    for members in classes:
        mean = np.nansum(values[members], axis=0) / np.maximum(known[members].sum(axis=0), 1)
        offsets[members] = np.nan_to_num(values[members] - mean)
    sd = np.sqrt(np.einsum("ij,ij->j", offsets, offsets) / len(offsets))
    varies = sd > 1e-12 * np.fmax.reduce(values)
    found, distances = [], np.full((len(values),) * 2, np.inf)
    if not varies.any():
        return _Pairs(*np.empty((3, 0), dtype=int)), distances
    values, offsets, known, sd = values[:, varies], offsets[:, varies], known[:, varies], sd[varies]
    independent = _independent_share(offsets / sd, len(classes))
    scale, step, tie_share = _spacing([np.sort(values[members], axis=0) for members in classes], sd)
    is_smooth = scale > 0
    # Rounding hides some of a squared distance, and so does a pile of equal values such as zeros.
    piled = np.maximum(tie_share[is_smooth] - len(classes) / len(values), 0)
    hidden = (step[is_smooth] / scale[is_smooth]) ** 2 / 6 + np.pi * piled**1.5
    reach = 2 * chdtri(max(is_smooth.sum() * independent, 1), 1 - MOST_CHANCE) / independent
    for members in classes:
        own, seen = offsets[members], known[members].astype(float)
        smooth, tying = seen[:, is_smooth], seen[:, ~is_smooth]
        among = _squared_distances(own / sd, seen) / np.maximum(seen @ seen.T, 1e-9)
        squares = _squared_distances(own[:, is_smooth] / scale[is_smooth], smooth)
        is_close = np.triu(squares <= reach, 1)
        np.fill_diagonal(is_close, sizes[members] > 1)
        close = is_close.nonzero()
        dof, squares = (smooth @ smooth.T)[close], squares[close] + (smooth * hidden @ smooth.T)[close]
        chances = np.where(dof > 0, chdtr(np.maximum(dof * independent, 1), squares / 2 * independent), 1)
        chances *= np.where((dof < FEWEST_SMOOTH_COLUMNS) | (among[close] < 1e-9), CAUTION, 1)
        if tying.size:
            all_tie = _squared_distances(own[:, ~is_smooth] / sd[~is_smooth], tying)[close] < 1e-9
            log_ties = (tying * np.log(tie_share[~is_smooth]) @ tying.T)[close]
            chances *= np.exp(np.where(all_tie, independent * log_ties, 0))
        found.append([part[chances < MOST_CHANCE] for part in (members[close[0]], members[close[1]], chances)])
        distances[np.ix_(members, members)] = among
    return _Pairs(*map(np.concatenate, zip(*found, strict=True))), distances


def _squared_distances(values: Array, seen: Array) -> Array:
    """Over the cells that both rows have. Holes are 0 in `values` and in `seen`."""
    return np.abs(np.hstack([values**2, seen, -2 * values]) @ np.hstack([seen, values**2, values]).T)


def _independent_share(standard: Array, n_classes: int) -> float:
    """The share of the columns that tell something new."""
    n, p = standard.shape
    gram = standard @ standard.T if n < p else standard.T @ standard
    overlap = (gram**2).sum() / gram.trace() ** 2 - 1 / max(n - n_classes, 1)
    return float(1 / max(overlap * p, 1))


def _spacing(ordered: list[Array], sd: Array) -> tuple[Array, Array, Array]:
    """From each class's sorted columns: a scale that is small where values crowd, the rounding step, and the
    chance that two cells tie."""
    spans = np.sort(np.vstack([own[len(own) // 4 + 1 :] - own[: -(len(own) // 4 + 1)] for own in ordered]), axis=0)
    middles = spans[np.maximum(np.count_nonzero(~np.isnan(spans), axis=0) - 1, 0) // 2, np.arange(len(sd))]
    gaps = [np.diff(own, axis=0) for own in ordered]
    all_gaps = np.vstack(gaps)
    step = np.where(all_gaps > 0, all_gaps, np.inf).min(axis=0)
    ties, n_pairs = np.zeros(len(sd)), sum(len(own) ** 2 for own in ordered)
    for own, gap in zip(ordered, gaps, strict=True):
        places = np.arange(1, len(own))[:, None]
        earlier_ties = places - np.maximum.accumulate(np.where(gap > 0, places, 0))
        ties += len(own) + 2 * earlier_ties.sum(axis=0)
    return np.fmin(middles / QUARTER_SPAN, sd), step, ties / n_pairs


def _clusters(first: Array, second: Array, distances: Array, largest_share: float) -> Array:
    """Join the linked rows, closest first, and number the largest sets that stand apart. Other rows get -1."""
    joined, found = list(range(len(distances))), np.full(len(distances), -1)
    sets = {i: [i] for i in joined}
    found[first[first == second]] = first[first == second]
    for i, j in zip(first.tolist(), second.tolist(), strict=True):
        if joined[i] == joined[j]:
            continue
        smaller, larger = sorted((joined[i], joined[j]), key=lambda number: len(sets[number]))
        for row in sets[smaller]:
            joined[row] = larger
        sets[larger] += sets.pop(smaller)
        inside = sets[larger]
        # One row is enough to rule out most sets.
        own = distances[i]
        widest, is_small = own[inside].max(), len(inside) <= largest_share * np.count_nonzero(own < np.inf)
        if is_small and np.count_nonzero(own <= widest) == len(inside):
            among, outside = distances[np.ix_(inside, inside)], np.delete(distances[inside], inside, axis=1)
            if among.max() < APART * outside.min(initial=np.inf) < np.inf:
                found[inside] = i
    return found
