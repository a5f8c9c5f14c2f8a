"""Find rows that lie far closer together than chance allows: replicates that nobody declared."""

import numpy as np
from scipy.special import chdtr

from bayesdecide.arrays import Array, blocks, equal_groups
from bayesdecide.data.dataset import Dataset
from bayesdecide.messages import counted

# With more different rows than this, counting copies as rows costs little, and comparing all pairs costs much.
MOST_ROWS = 1000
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
    chances, distances = _closeness(rows.values[firsts], classes)
    n_pairs = np.triu(np.outer(sizes, sizes), 1) + np.diag(sizes * (sizes - 1) / 2)
    all_pairs = sum(n_pairs[np.ix_(members, members)].sum() for members in classes)
    first, second = ((n_pairs > 0) & (chances < MOST_CHANCE)).nonzero()
    order = chances[first, second].argsort(kind="stable")
    first, second = first[order], second[order]
    is_rare = chances[first, second] * all_pairs <= CHANCE_SHARE * n_pairs[first, second].cumsum()
    if not is_rare.any():
        return None
    n_links = np.flatnonzero(is_rare)[-1] + 1
    first, second = first[:n_links], second[:n_links]
    sizes = np.where(np.isin(np.arange(len(sizes)), first[first == second]), sizes, 1)  # Other repeats are chance.
    is_plain = (distances[first, second] < ALL_BUT_EQUAL) & (chances[first, second] * all_pairs < BY_CHANCE)
    as_design = _clusters(first, second, distances, LARGEST_SET), SURPLUS_OF_A_DESIGN
    as_copies = _clusters(first[is_plain], second[is_plain], distances, 1), SURPLUS_OF_COPIES
    for numbers, least_surplus in (as_design, as_copies):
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


def _closeness(values: Array, classes: list[Array]) -> tuple[Array, Array]:
    """For each pair of rows: the chance that two unrelated rows of a class are as close, and their distance.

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
    chances, distances = np.ones((len(values),) * 2), np.full((len(values),) * 2, np.inf)
    if not varies.any():
        return chances, distances
    values, offsets, known, sd = values[:, varies], offsets[:, varies], known[:, varies], sd[varies]
    independent = _independent_share(offsets / sd, len(classes))
    scale, step, tie_share = _spacing([np.sort(values[members], axis=0) for members in classes], sd)
    is_smooth = scale > 0
    # Rounding hides some of a squared distance, and so does a pile of equal values such as zeros.
    piled = np.maximum(tie_share[is_smooth] - len(classes) / len(values), 0)
    hidden = (step[is_smooth] / scale[is_smooth]) ** 2 / 6 + np.pi * piled**1.5
    for members in classes:
        own, seen, pairs = offsets[members], known[members].astype(float), np.ix_(members, members)
        distances[pairs] = _squared_distances(own / sd, seen) / np.maximum(seen @ seen.T, 1e-9)
        smooth, tying = seen[:, is_smooth], seen[:, ~is_smooth]
        squares = _squared_distances(own[:, is_smooth] / scale[is_smooth], smooth)
        squares += smooth * hidden @ smooth.T
        dof = smooth @ smooth.T
        near = np.where(dof > 0, chdtr(np.maximum(dof * independent, 1), squares / 2 * independent), 1)
        near *= np.where((dof < FEWEST_SMOOTH_COLUMNS) | (distances[pairs] < 1e-9), CAUTION, 1)
        all_tie = _squared_distances(own[:, ~is_smooth] / sd[~is_smooth], tying) < 1e-9
        chances[pairs] = near * np.exp(
            np.where(all_tie, independent * tying * np.log(tie_share[~is_smooth]) @ tying.T, 0)
        )
    return chances, distances


def _squared_distances(values: Array, seen: Array) -> Array:
    """Over the cells that both rows have. Holes are 0 in `values` and in `seen`."""
    one_sided = values**2 @ seen.T
    return np.maximum(one_sided + one_sided.T - 2 * values @ values.T, 0)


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
    step = np.where(np.vstack(gaps) > 0, np.vstack(gaps), np.inf).min(axis=0)
    ties, n_pairs = np.zeros(len(sd)), sum(len(own) ** 2 for own in ordered)
    for own, gap in zip(ordered, gaps, strict=True):
        places = np.arange(1, len(own))[:, None]
        earlier_ties = places - np.maximum.accumulate(np.where(gap > 0, places, 0))
        ties += len(own) + 2 * earlier_ties.sum(axis=0)
    return np.fmin(middles / QUARTER_SPAN, sd), step, ties / n_pairs


def _clusters(first: Array, second: Array, distances: Array, largest_share: float) -> Array:
    """Join the linked rows, closest first, and number the largest sets that stand apart. Other rows get -1."""
    joined, found = np.arange(len(distances)), np.full(len(distances), -1)
    for i, j in zip(first.tolist(), second.tolist(), strict=True):
        if i == j and found[i] < 0:
            found[i] = i
        if joined[i] != joined[j]:
            joined[joined == joined[j]] = joined[i]
            inside = joined == joined[i]
            own = distances[inside]
            is_small = len(own) <= largest_share * np.isfinite(distances[i]).sum()
            if is_small and own[:, inside].max() < APART * own[:, ~inside].min(initial=np.inf) < np.inf:
                found[inside] = i
    return found
