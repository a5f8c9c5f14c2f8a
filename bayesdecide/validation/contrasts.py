"""Paired tests of methods against each other and against chance."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from bayesdecide.scoring.diagnostic import share_below
from bayesdecide.scoring.intervals import Uncertainty, case_weights, holm
from bayesdecide.scoring.result import Design, Evaluation
from bayesdecide.validation.methods import matched_pairs

_COLUMNS = ["score", "difference", "low", "high", "p_value"]


def paired_differences(results: Mapping[str, Evaluation], level: float) -> pd.DataFrame:
    """Each score of `method` less that of `against`, for every pair of methods."""
    matched = matched_pairs(list(results))
    pairs = [(later, earlier) for earlier, later in combinations(results, 2)]
    pairs = [pair[::-1] if pair[::-1] in matched else pair for pair in pairs]
    table = pd.DataFrame(
        [
            (*pair, pair in matched, *contrast(results[pair[0]], results[pair[1]], score))
            for pair in pairs
            for score in ("cost", "error", "log_loss", "brier")
        ],
        columns=["method", "against", "matched", *_COLUMNS],
    )
    # The matched pairs are few and planned, so they are a family of their own.
    families = table.groupby(["score", "matched"])["p_value"]
    table["p_adjusted"] = families.transform(lambda p: holm(p.to_numpy())).astype(float)
    winner = table["method"].where(table["difference"] < 0, table["against"])
    table["better"] = winner.where(table["p_adjusted"] < 1 - level)
    return table


def against_chance(results: Mapping[str, Evaluation], design: Design) -> pd.DataFrame:
    """One-sided tests that each method costs less than `chance_rule`, and has an AUC above one half."""
    chance, rows = chance_rule(design), []
    for name, result in results.items():
        rows += [(name, *contrast(result, chance, "cost")), (name, *_ranking(result))]
    table = pd.DataFrame(rows, columns=["method", *_COLUMNS])
    improved = (table["difference"] * np.where(table["score"] == "auc", 1, -1)) > 0
    halves = table["p_value"] / 2
    table["p_value"] = halves.where(improved, 1 - halves)
    table["p_adjusted"] = holm(table["p_value"].to_numpy())
    table["better_than_chance"] = (table["p_adjusted"] < 1 - design.level) & improved
    return table


def chance_rule(design: Design) -> Evaluation:
    """The best that can be done without features: state the prevalence and always take one action."""
    return Evaluation("chance", design, np.tile(design.stakes.prevalence, (len(design.rows), 1)))


def contrast(first: Evaluation, second: Evaluation, score: str) -> tuple[str, float, float, float, float]:
    one, other = first.losses[score], second.losses[score]
    gaps, spans = one.values - other.values, np.maximum(one.most, other.most) - one.least
    if score == "brier":
        # It is bounded and differs a little on every row, so the widest gap seen says more than its range.
        spans = np.full(len(spans), np.abs(gaps[first.weights > 0]).max())
    interval, p_value = first.design.uncertainty.difference(gaps, spans)
    return score, *interval, p_value


def _ranking(result: Evaluation) -> tuple[str, float, float, float, float]:
    """The mean over classes of the AUC against the other classes, less one half, by a t test on ranks.

    Unlike cost and log loss, it sees information in the features whatever the costs and the calibration.
    """
    design, present = result.design, result.prevalence > 0
    weights = case_weights(result.truth, present / present.sum(), design.rows)
    ranks = np.column_stack([share_below(column, weights) for column in result.proba.T])
    scale = present.sum() / max(int(present.sum()) - 1, 1)
    gaps = scale * (ranks[np.arange(len(ranks)), result.truth] - 0.5)
    balanced = Uncertainty(result.truth, design.uncertainty.subjects, weights, design.inflation, design.level)
    interval, p_value = balanced.difference(gaps, np.full(len(present), 0.5))
    return "auc", *interval, p_value
