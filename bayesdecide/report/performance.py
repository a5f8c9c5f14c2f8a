"""What a rule does to cases that it has not seen, in the words and tables that both reports use."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide import plots
from bayesdecide.error_rates import action_intervals
from bayesdecide.evaluation import Evaluation
from bayesdecide.messages import quoted
from bayesdecide.plots.curves import positive_class
from bayesdecide.report.blocks import Block, Grid, Text, percent, picture
from bayesdecide.scoring.display import joined, number
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.validation.contrasts import against_chance, chance_rule

_PER = 1000
_MEANINGS = {
    "sensitivity": ("Sensitivity", "Of cases that are {0}, the share called {0}"),
    "specificity": ("Specificity", "Of the other cases, the share cleared"),
    "positive_predictive_value": ("Positive predictive value", "Of cases called {0}, the share that are"),
    "negative_predictive_value": ("Negative predictive value", "Of cases cleared, the share that are not {0}"),
    "error": ("Wrong decisions", "Of all cases, the share given a wrong class"),
    "referred": ("Passed on", "Of all cases, the share given no class"),
    "auc": ("Area under the ROC curve", "0.5 is a coin toss, and 1 ranks all cases rightly"),
    "cost": ("Cost per case", "In the units of the stated costs"),
    "brier": ("Brier score", "Squared error of the probabilities; 0 is perfect"),
}
_PLAIN_NUMBERS = ("auc", "cost", "brier")


def per_thousand(stakes: Stakes, rates: Any, positive: Any, whose: str = "the rule") -> list[Block]:
    """`rates` are (truth, action)."""
    costs, n_classes = stakes.costs, len(stakes.prevalence)
    counts = _whole(_PER * stakes.prevalence[:, None] * np.nan_to_num(np.asarray(rates, dtype=float)))
    right, passed_on = int(np.trace(counts)), int(counts[:, n_classes:].sum())
    outcomes = [f"gets {right:,} right", f"{_PER - right - passed_on:,} wrong"]
    if len(costs.actions) > n_classes:
        outcomes.append(f"passes {passed_on:,} on")
    lines = [f"Of every {_PER:,} cases, {whose} {joined(outcomes)}."]
    if n_classes == 2 and (k := stakes.positive_position(positive)) is not None:
        for truth, right_words, wrong_words in [(k, "finds", "misses"), (1 - k, "clears", "raises a false alarm for")]:
            own = counts[truth]
            outcomes = [f"{right_words} {own[truth]:,}", f"{wrong_words} {own[1 - truth]:,}"]
            outcomes += [f"passes {own[2:].sum():,} on"] if len(own) > 2 else []
            lines.append(f"Of the {own.sum():,} that are {quoted(costs.classes[truth])}, it {joined(outcomes)}.")
    table = pd.DataFrame(counts, costs.classes, action_titles(stakes))
    table.insert(0, "Cases", counts.sum(axis=1), allow_duplicates=True)
    caption = f"What happens to {_PER:,} cases, at {prevalence_in_words(stakes)}."
    return [Text("\n".join(lines), "lead"), Grid.of(table, caption, "Truly")]


def action_titles(stakes: Stakes) -> list[str]:
    n_classes = len(stakes.prevalence)
    return [
        f"Called {action}" if a < n_classes else f"Action: {action}" for a, action in enumerate(stakes.costs.actions)
    ]


def prevalence_in_words(stakes: Stakes) -> str:
    shares = [
        f"{percent(share)} {quoted(label)}"
        for label, share in zip(stakes.costs.classes, stakes.prevalence, strict=True)
    ]
    source = (
        "the stated prevalence" if stakes.is_stated else "the shares among the cases that the rule was developed on"
    )
    return f"{source} ({joined(shares)})"


def rule_in_words(stakes: Stakes, positive: Any) -> str:
    costs, position = stakes.costs, stakes.positive_position(positive)
    if len(costs.classes) > 2 or position is None:
        return "Each case gets the action of least expected cost."
    cuts, actions = action_intervals(costs.values[[1 - position, position]])
    names = [quoted(costs.actions[action]) for action in actions]
    if not len(cuts):
        return f"At these costs {names[0]} is the best action whatever the measurements say."
    steps = [f"{name} up to {cut:.3g}" for name, cut in zip(names, cuts, strict=False)]
    return (
        f"At these costs the rule goes by the probability of {quoted(costs.classes[position])}: "
        f"decide {', '.join(steps)}, and {names[-1]} above that."
    )


def worth_in_words(result: Evaluation) -> str:
    blind, tests = chance_rule(result.design), against_chance({"rule": result}, result.design).set_index("score")
    figures = (
        f"The rule costs {number(result.mean())} per case, against {number(blind.mean())} for measuring nothing and "
        f"always deciding {quoted(result.costs.actions[blind.actions[0]])}."
    )
    if tests.loc["cost", "better_than_chance"]:
        return f"{figures} That saving is more than chance would give."
    if tests.loc["auc", "better_than_chance"]:
        return f"{figures} The predictors do carry information, but these cases do not establish a saving."
    return f"{figures} These cases do not show the rule to be better than chance."


def actions_by_class(result: Evaluation, whose: str = "the rule") -> Grid:
    """Rule-in, referred and rule-out shares, which sensitivity and specificity alone would hide."""
    cells = [
        f"{percent(share)}\n{percent(low)} to {percent(high)}" for share, low, high in result.action_shares.to_numpy()
    ]
    table = pd.DataFrame(
        np.reshape(cells, result.costs.values.shape), result.classes, action_titles(result.design.stakes)
    )
    table.index = [
        f"{label}\n{count:,} rows" for label, count in zip(result.classes, result.design.labels.counts, strict=True)
    ]
    return Grid.of(table, f"The share of each class that {whose} gave each action, {_with_intervals(result)}.", "Truly")


def referral_note(result: Evaluation) -> Text:
    if len(result.costs.actions) == len(result.classes):
        return Text("")
    return Text(
        "A case that is passed on is neither found nor cleared. So sensitivity and specificity count only the "
        "cases ruled in and ruled out, and the ROC curve has a mark for each of the two cut-offs.",
        "aside",
    )


def performance(result: Evaluation) -> list[Block]:
    positive, table = positive_class(result), result.scores
    if positive is not None:
        table = pd.concat([table, result.diagnostics(positive).drop(index="referred", errors="ignore")])
    rows = [
        [f"{title}\n{meaning.format(quoted(positive))}", _cell(table.loc[name], as_share=name not in _PLAIN_NUMBERS)]
        for name, (title, meaning) in _MEANINGS.items()
        if name in table.index
    ]
    if positive is None:
        rows += [
            [
                f"Area under the ROC curve\n{quoted(label)} against the rest",
                _cell(result.diagnostics(label).loc["auc"]),
            ]
            for label in result.classes
        ]
    blocks: list[Block] = [
        Text(f"These figures come from {result.design.description}."),
        actions_by_class(result),
        Grid(f"Performance, {_with_intervals(result)}.", ["Measure", "Estimate"], rows),
        referral_note(result),
    ]
    if positive is None:
        return blocks
    return [
        *blocks,
        *picture(
            "ROC curve",
            "Every cut-off's trade of cases found against false alarms.",
            partial(plots.plot_roc, result),
            3.2,
        ),
        *picture(
            "Net benefit",
            "Cases found, less false alarms weighed by the odds of the cut-off. The rule is of use where it "
            "lies above both grey lines.",
            partial(plots.plot_net_benefit, result),
            3.2,
        ),
    ]


def calibration(result: Evaluation) -> list[Block]:
    positive = positive_class(result)
    tables = {label: result.calibration(label) for label in (result.classes if positive is None else [positive])}
    rows = [[str(label), *(_cell(row) for row in table.to_numpy())] for label, table in tables.items()]
    caption = f"Calibration, {_with_intervals(result)}. Ideally the slope is 1 and the intercept 0."
    if any(slope == "-" for _, slope, _ in rows):
        caption += " Where the classes did not overlap, there is no slope."
    findings = [finding for label, table in tables.items() for finding in _miscalibration(label, table)]
    nothing = "Nothing here shows the stated probabilities to be wrong. The intervals show how much could be hidden."
    return [
        Text(" ".join(findings) or nothing),
        Grid(caption, ["Probability of", "Slope", "Intercept"], rows),
        *picture(
            "Calibration",
            "Probabilities that can be believed lie near the diagonal.",
            partial(plots.plot_calibration, result),
            3.2,
        ),
    ]


def _miscalibration(label: Any, table: pd.DataFrame) -> list[str]:
    (_, least_slope, most_slope), (_, least_level, most_level) = table.to_numpy()
    faults = {
        "too extreme": most_slope < 1,
        "too cautious": least_slope > 1,
        "too low": least_level > 0,
        "too high": most_level < 0,
    }
    found = [fault for fault, is_shown in faults.items() if is_shown]
    return [f"The stated probabilities of {quoted(label)} are {joined(found)}."] if found else []


def _with_intervals(result: Evaluation) -> str:
    return f"with {result.design.level * 100:g}% intervals"


def _cell(interval: Any, as_share: bool = False) -> str:
    estimate, low, high = interval
    if np.isnan(estimate):
        return "-"
    decimals = max(2, 1 - int(np.floor(np.log10(high - low)))) if high > low else 2
    show = percent if as_share else f"{{:z,.{0 if abs(estimate) >= 100 else min(decimals, 6)}f}}".format
    return f"{show(estimate)}\n{show(low)} to {show(high)}"


def _whole(counts: Any) -> Any:
    """Rounded so that the cells add up to the rounded rows, and those to the whole."""
    totals = np.diff(np.round(counts.sum(axis=1).cumsum()), prepend=0)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    return np.diff(np.round(shares.cumsum(axis=1) * totals[:, None]), prepend=0).astype(int)
