"""The conclusion of a comparison in plain words."""

import pandas as pd

from bayesdecide.messages import quoted
from bayesdecide.scoring.display import joined, number
from bayesdecide.scoring.result import Evaluation


def verdict(best: Evaluation, chance: Evaluation, differences: pd.DataFrame, chance_tests: pd.DataFrame) -> str:
    """A line each on chance, cost, the quality of the probabilities, and the matched pairs."""
    lines = [_on_chance(best, chance, chance_tests)]
    if len(differences):
        lines += [
            _on_cost(best.name, differences),
            _on_probabilities(differences),
            _on_averaging(differences),
        ]
    return "\n".join(line for line in lines if line)


def _on_chance(best: Evaluation, chance: Evaluation, tests: pd.DataFrame) -> str:
    cost, blind_cost = (number(rule.mean("cost")) for rule in (best, chance))
    action = quoted(chance.costs.actions[chance.actions[0]])
    lowest = "the lowest cost, " if tests["method"].nunique() > 1 else "a cost of "
    figures = f"{best.name} had {lowest}{cost} per case, against {blind_cost} for always deciding {action}"
    passed = tests[tests["better_than_chance"]]
    if passed.empty:
        return f"No method is shown to be better than chance on these data: {figures}, which could be luck."
    if best.name in passed.loc[passed["score"] == "cost", "method"].to_numpy():
        return f"{figures}: better than chance."
    return f"{figures}. The features carry information, but that saving is not established."


def _on_cost(best: str, differences: pd.DataFrame) -> str:
    costs = differences[differences["score"] == "cost"]
    if costs["better"].isna().all():
        return "These data cannot tell the methods apart on cost."
    own = costs[(costs["method"] == best) | (costs["against"] == best)]
    rivals = own["method"].where(own["method"] != best, own["against"])
    beaten, level = rivals[own["better"] == best], rivals[own["better"] != best]
    sentences = [f"{best} costs less than {joined(beaten)}."] if len(beaten) else []
    sentences += [f"These data cannot tell {best} from {joined(level, 'or')} on cost."] if len(level) else []
    return " ".join(sentences)


def _on_probabilities(differences: pd.DataFrame) -> str:
    losses = differences[(differences["score"] == "log_loss") & differences["better"].notna()]
    if losses.empty:
        return "No method is shown to give better probabilities (log loss) than another."
    losers = losses["method"].where(losses["better"] != losses["method"], losses["against"])
    winners_by_losers: dict[str, list[str]] = {}
    for winner, beaten in losers.groupby(losses["better"], sort=False):
        winners_by_losers.setdefault(joined(beaten), []).append(str(winner))
    claims = (f"from {joined(winners)} than from {beaten}" for beaten, winners in winners_by_losers.items())
    return f"Probabilities are better (log loss) {'; '.join(claims)}."


def _on_averaging(differences: pd.DataFrame) -> str:
    matched = differences[differences["matched"] & differences["score"].isin(["cost", "log_loss"])]
    if matched.empty:
        return ""
    effects = [
        f"{'lowers' if row.better == row.method else 'raises'} the {row.score.replace('_', ' ')} of {row.against}"
        for row in matched[matched["better"].notna()].itertuples()
    ]
    effect = joined(list(dict.fromkeys(effects))) or "makes no difference that these data can show"
    return f"With the model kept the same, averaging over its parameters {effect}."
