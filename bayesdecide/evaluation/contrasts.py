"""Paired tests of methods against each other and against chance."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from bayesdecide.evaluation.intervals import holm
from bayesdecide.evaluation.methods import matched_pairs
from bayesdecide.evaluation.result import Design, Evaluation

_COLUMNS = ["score", "difference", "low", "high", "p_value"]


def paired_differences(results: Mapping[str, Evaluation], level: float) -> pd.DataFrame:
    """Each score of `method` less that of `against`, for every pair of methods."""
    matched = matched_pairs(list(results))
    pairs = [(later, earlier) for earlier, later in combinations(results, 2)]
    pairs = [pair[::-1] if pair[::-1] in matched else pair for pair in pairs]
    table = pd.DataFrame(
        [
            (*pair, pair in matched, *_contrast(results[pair[0]], results[pair[1]], score))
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
    """Cost and Brier score of each method less those of knowing only the prevalence."""
    chance = chance_rule(design)
    table = pd.DataFrame(
        [
            (name, *_contrast(result, chance, score))
            for name, result in results.items()
            for score in ("cost", "brier")
        ],
        columns=["method", *_COLUMNS],
    )
    halves = table["p_value"] / 2
    table["p_value"] = halves.where(table["difference"] < 0, 1 - halves)
    table["p_adjusted"] = holm(table["p_value"].to_numpy())
    table["better_than_chance"] = (table["p_adjusted"] < 1 - design.level) & (table["difference"] < 0)
    return table


def chance_rule(design: Design) -> Evaluation:
    """The best that can be done without features: state the prevalence and always take one action."""
    return Evaluation("chance", design, np.tile(design.stakes.prevalence, (len(design.rows), 1)))


def _contrast(first: Evaluation, second: Evaluation, score: str) -> tuple[str, float, float, float, float]:
    one, other = first.losses[score], second.losses[score]
    spans = np.maximum(one.most, other.most) - one.least
    interval, p_value = first.design.uncertainty.difference(one.values - other.values, spans)
    return score, *interval, p_value
