"""Each column's share of a case's log odds, with the columns that are absent integrated out."""

from __future__ import annotations

from functools import cache
from math import comb

import numpy as np

from bayesdecide.arrays import Array, blocks, log_softmax, log_sum_exp
from bayesdecide.data.cells import Cells, patterns
from bayesdecide.inference import Posterior
from bayesdecide.predictive.batches import check_finite, class_scores
from bayesdecide.predictive.stepwise import Law
from bayesdecide.threads import in_threads

# Up to this many columns, every subset is visited. That takes 252 orders.
MOST_ENUMERATED = 10
# Draws and limits have no short cut, so each subset is a prediction of its own.
MOST_PREDICTED = 8
# Past that, so many orders are sampled, or as few as the second number where each takes many multiplications.
MOST_ORDERS, FEWEST_ORDERS, WORK_FOR_ORDERS = 128, 4, 2e7
WALK_CELLS = 2**18


def shapley_shares(
    posterior: Posterior, cells: Cells, owners: Array, labels: Array | None, log_prevalence: Array
) -> tuple[Array, Array]:
    """Shares (row, column) of the log odds of `labels` against the rest, and those labels.

    `owners` numbers each feature's column from 0. Without labels, each row's most probable class is taken.
    """
    scores = class_scores(posterior.predictive, cells, log_prevalence)
    check_finite(log_softmax(scores, axis=0).T)
    labels = scores.argmax(axis=0) if labels is None else labels
    totals = _log_odds(scores, labels) - _log_odds(log_prevalence[:, None], labels)
    whole = posterior.predictive()
    shares, laws = np.zeros((len(cells), owners.max() + 1)), whole.laws()
    for rows, observed in patterns(cells.stated):
        columns, players = np.unique(owners[observed], return_inverse=True)
        if not len(columns):
            continue
        some, features = cells.take(rows), np.flatnonzero(observed)
        is_predicted = (some.all_sides().any(axis=1) | whole.is_sampled) & (len(columns) <= MOST_PREDICTED)
        if len(at := rows[is_predicted]):
            values = _predicted_subsets(posterior, cells.take(at), features, players, labels[at], log_prevalence)
            shares[np.ix_(at, columns)] = (_subset_weights(len(columns)) @ values).T
        if len(at := rows[~is_predicted]):
            some = cells.take(at)
            likely = some.values if some.sides is None else posterior.predictive(observed).likely_values(some)
            shares[np.ix_(at, columns)] = _walked_shares(laws, likely, features, players, labels[at], log_prevalence)
    return _adding_up(shares, totals, cells, owners), labels


def _log_odds(scores: Array, labels: Array) -> Array:
    """From scores (class, ..., row)."""
    is_own = np.arange(len(scores)).reshape(-1, *[1] * (scores.ndim - 1)) == labels
    own, rest = (log_sum_exp(np.where(side, scores, -np.inf), axis=0)[0] for side in (is_own, ~is_own))
    return own - rest


def _predicted_subsets(
    posterior: Posterior, cells: Cells, features: Array, players: Array, labels: Array, log_prevalence: Array
) -> Array:
    """The log odds (subset, row), from the model's own predictions. Bit j of a subset's number marks player j."""
    is_kept = np.zeros((2 ** (players.max() + 1), cells.values.shape[1]), dtype=bool)
    is_kept[:, features] = np.arange(len(is_kept))[:, None] >> players & 1
    values = np.empty((len(is_kept), len(cells)))
    for block in blocks(len(cells), is_kept.size, 16 * WALK_CELLS):
        some = cells.take(block)
        stated = np.where(is_kept[:, None], some.stated, np.nan).reshape(-1, is_kept.shape[1])
        sides = np.where(is_kept[:, None], some.all_sides(), 0).reshape(stated.shape)
        scores = class_scores(posterior.predictive, Cells(stated).with_stated(stated, sides), log_prevalence)
        values[:, block] = _log_odds(scores.reshape(len(scores), len(is_kept), -1), labels[block])
    return values


def _walked_shares(
    laws: list[Law], values: Array, features: Array, players: Array, labels: Array, log_prevalence: Array
) -> Array:
    """One factorisation gives the density of every prefix of an order, whose steps add up exactly."""
    n_players, (n_groups, n_factors, _) = players.max() + 1, laws[0].factors.shape
    is_enumerated = n_players <= MOST_ENUMERATED
    orders = _covering_orders(n_players) if is_enumerated else _sampled_orders(n_players, len(features) * n_factors**2)
    turns = orders.argsort(axis=1)
    feature_orders = features[turns[:, players].argsort(axis=1, kind="stable")]
    sizes = np.pad(np.bincount(players)[orders].cumsum(axis=1), [(0, 0), (1, 0)])
    which = np.repeat(np.arange(len(orders)), n_players + 1)
    wanted = np.arange(sizes.size)
    if is_enumerated:
        wanted = np.unique(np.pad((2**orders).cumsum(axis=1), [(0, 0), (1, 0)]), return_index=True)[1]

    def shares_of(block: slice) -> Array:
        total = np.full((len(log_prevalence), len(wanted), len(values[block])), -np.inf)
        for law in laws:
            walk = law.walk(law.standardise(values[block])[None], feature_orders)
            scores = law.log_densities(walk, sizes.ravel()[wanted], which[wanted]) + log_prevalence[:, None, None]
            total = np.logaddexp(total, np.log(law.weight) + log_softmax(scores, axis=0))
        log_odds = _log_odds(total, labels[block])
        if is_enumerated:
            return (_subset_weights(n_players) @ log_odds).T
        steps = np.diff(log_odds.reshape(*sizes.shape, -1), axis=1)
        return np.take_along_axis(steps, turns[:, :, None], axis=1).mean(axis=0).T

    cells_per_row = feature_orders.size * len(log_prevalence)
    some = list(blocks(len(values), cells_per_row, max(WALK_CELLS, min(n_groups * n_factors, 64) * cells_per_row)))
    return np.concatenate(in_threads(shares_of, some))


@cache
def _covering_orders(n_players: int) -> Array:
    """As few orders as have every subset for a prefix: de Bruijn's symmetric chains, each a start and its steps."""
    chains: list[tuple[list[int], list[int]]] = [([], [])]
    for player in range(n_players):
        longer = [(start, [*steps, player]) for start, steps in chains]
        chains = longer + [([*start, player], steps[:-1]) for start, steps in chains if steps]
    return np.array([list(dict.fromkeys([*start, *steps, *range(n_players)])) for start, steps in chains])


def _sampled_orders(n_players: int, work: int) -> Array:
    """Fixed random orders, each with its reverse, which cancels much of its luck."""
    n_orders = int(np.clip(WORK_FOR_ORDERS / work, FEWEST_ORDERS, MOST_ORDERS))
    orders = np.random.default_rng(0).random((n_orders // 2, n_players)).argsort(axis=1)
    return np.vstack([orders, orders[:, ::-1]])


@cache
def _subset_weights(n_players: int) -> Array:
    """Shapley's formula as a matrix (player, subset)."""
    is_in = np.arange(2**n_players) >> np.arange(n_players)[:, None] & 1
    by_size = np.array([1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)])
    return np.where(is_in, 1, -1) * by_size[is_in.sum(axis=0) - is_in]


def _adding_up(shares: Array, totals: Array, cells: Cells, owners: Array) -> Array:
    """What a walk misses, it misses for draws or limits. The columns with limits get it, or else all by their size."""
    weights = np.abs(shares)
    if cells.sides is not None:
        rows, features = cells.sides.nonzero()
        weights[rows] = 0
        weights[rows, owners[features]] = np.abs(shares[rows, owners[features]]) + 1e-6
    sums = weights.sum(axis=1, keepdims=True)
    return shares + (totals - shares.sum(axis=1))[:, None] * weights / np.where(sums > 0, sums, 1)
