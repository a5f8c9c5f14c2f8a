"""The parts of a report that rest on the cross-validated results alone."""

from functools import partial

import numpy as np
import pandas as pd

from bayesdecide import plots
from bayesdecide.arrays import Array
from bayesdecide.evaluation import METHODS, Comparison
from bayesdecide.messages import counted, listed, quoted
from bayesdecide.plots.cases import closest_calls
from bayesdecide.plots.curves import positive_class
from bayesdecide.plots.scores import SCORE_NAMES
from bayesdecide.plots.style import rows_height
from bayesdecide.report.blocks import Block, Grid, Text, picture, without_remedies
from bayesdecide.report.performance import actions_by_class, per_thousand, referral_note, rule_in_words

_DOUBTFUL_CASES = 12
_MEASURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "positive_predictive_value": "PPV",
    "negative_predictive_value": "NPV",
    "auc": "AUC",
}


def conclusion(comparison: Comparison) -> list[Block]:
    best, n_methods = comparison[comparison.best], len(comparison.results)
    named = f" ({METHODS[best.name].description})" if best.name in METHODS else ""
    chosen = (
        f"Of the {n_methods} ways of building a rule that were tried, the cheapest was {quoted(best.name)}{named}. "
        "The figures above are its own, on cases that it had not seen. Being the pick of several, it may do "
        "a little worse."
        if n_methods > 1
        else f"The rule was built by {quoted(best.name)}{named}, and tried on cases that it had not seen."
    )
    failed = f"Could not be fitted: {listed(comparison.failures)}. The reasons are under Comparison."
    return [
        *per_thousand(
            best.design.stakes, best.rates, positive_class(comparison), "the best rule" if n_methods > 1 else "the rule"
        ),
        Text(chosen),
        Text("Do the methods differ?" if n_methods > 1 else "Is it of use?", "heading"),
        Text(comparison.verdict, "verdict"),
        Text(failed if comparison.failures else ""),
    ]


def stakes(comparison: Comparison) -> list[Block]:
    design = comparison.design
    table = design.stakes.costs.to_frame().map("{:g}".format).add_prefix("Decide ")
    table.insert(0, "Prevalence", design.stakes.prevalence)
    table.insert(0, "Rows", design.labels.counts)
    caption = "The cost of each action (columns) under each truth (rows)."
    return [
        Text(design.describe()),
        Grid.of(table, caption, "Truth"),
        Text(rule_in_words(design.stakes, design.positive)),
    ]


def scores(comparison: Comparison) -> list[Block]:
    level, results = f"{comparison.design.level * 100:g}%", comparison.results
    table = _with_intervals({name: result.scores for name, result in results.items()}, SCORE_NAMES)
    blocks: list[Block] = [
        *picture(
            "Cost per case",
            "Lower is better. The dotted line is the best that can be done without any measurement.",
            partial(plots.plot_scores, comparison),
            rows_height(len(results)),
        ),
        Grid.of(table, f"Cross-validated scores with {level} intervals; lower is better.", "Method"),
        Text("Log loss and the Brier score judge the probabilities themselves, whatever the costs.", "aside"),
        Text("; ".join(f"{name}: {METHODS[name].description}" for name in results if name in METHODS), "aside"),
    ]
    if len(results) > 1:
        caption = (
            f"Each method less {comparison.best}, on the same rows; above 0 is worse. Each {level} interval "
            "holds for one difference alone, whereas the conclusion allows for their number."
        )
        blocks.append(Grid.of(_gaps_to_best(comparison), caption, "Method"))
    if (positive := positive_class(comparison)) is not None:
        table = _with_intervals({name: each.diagnostics(positive) for name, each in results.items()}, _MEASURES)
        caption = f"As a test for {quoted(positive)}. PPV and NPV are the positive and negative predictive values."
        blocks.append(Grid.of(table, caption, "Method"))
    best = comparison[comparison.best]
    blocks += [actions_by_class(best, quoted(best.name)), referral_note(best)]
    return [*blocks, Text("\n".join(map(without_remedies, comparison.notes)), "absent")]


def _with_intervals(tables: dict[str, pd.DataFrame], titles: dict[str, str]) -> pd.DataFrame:
    """From each method's table of estimate, low and high by measure, to text by method and measure."""
    stacked = pd.concat(tables).swaplevel().sort_index(level=0, sort_remaining=False)
    cells = {title: _cells(stacked.loc[name]) for name, title in titles.items() if name in stacked.index}
    return pd.DataFrame(cells).loc[list(tables)]


def _cells(intervals: pd.DataFrame) -> pd.Series:
    """Estimates over their intervals, all with the decimals that give the largest three digits."""
    largest = np.nan_to_num(intervals.abs().max(axis=None)) or 1
    form = f"z.{max(0, 3 - int(np.ceil(np.log10(largest))))}f"

    def cell(estimate: float, low: float, high: float) -> str:
        text = "-" if np.isnan(estimate) else f"{estimate:{form}}"
        return text if np.isnan(low) else f"{text}\n{low:{form}} to {high:{form}}"

    return intervals.apply(lambda row: cell(*row), axis=1)


def _gaps_to_best(comparison: Comparison) -> pd.DataFrame:
    gaps = comparison.differences.set_index("score")
    ahead, behind = gaps[gaps["method"] == comparison.best], gaps[gaps["against"] == comparison.best]
    turned = ahead.assign(
        method=ahead["against"], difference=-ahead["difference"], low=-ahead["high"], high=-ahead["low"]
    )
    by_method = pd.concat([turned, behind]).groupby("method", sort=False)[["difference", "low", "high"]]
    return _with_intervals({str(name): rows for name, rows in by_method}, SCORE_NAMES)


def doubtful_rows(comparison: Comparison) -> Array:
    """The table rows that were the closest calls for the best method."""
    best = comparison[comparison.best]
    return np.unique(comparison.design.rows)[closest_calls(best.cases, best.costs)[:_DOUBTFUL_CASES]]


def doubtful_cases(comparison: Comparison, rows: Array) -> list[Block]:
    best, places = comparison[comparison.best], np.searchsorted(np.unique(comparison.design.rows), rows)
    cases = best.cases.iloc[places]
    proba = cases[[f"p_{label}" for label in best.classes]].to_numpy()
    table = cases[["truth", "action"]].astype(str).set_axis(["Truth", "Action"], axis=1)
    if (positive := positive_class(comparison)) is not None:
        table[f"Probability of {quoted(positive)}"] = proba[:, best.positive_position(positive)]
    else:
        table["Probability of the truth"] = proba[np.arange(len(rows)), comparison.design.labels.codes[rows]]
    table["Expected cost"] = cases["expected_cost"].to_numpy()
    caption = f"The {len(rows)} closest calls of {best.name}, each made without having seen the case."
    if len(comparison.results) == 1:
        return [Grid.of(table, caption, "Case")]
    actions = np.array([result.cases["action"].to_numpy()[places] for result in comparison.results.values()])
    agreeing = (actions == cases["action"].to_numpy()).sum(axis=0)
    table["Methods that agree"] = [f"{count} of {len(actions)}" for count in agreeing]
    differing = counted(len(comparison.disagreements), "row")
    return [Text(f"The methods act differently on {differing}."), Grid.of(table, caption, "Case")]


def curves(comparison: Comparison) -> list[Block]:
    wanted = [
        (
            "Calibration",
            "Honest probabilities lie near the diagonal. The bars show how little a few rows can tell.",
            plots.plot_calibration,
        ),
        (
            "Referring doubtful cases",
            "How the error rate falls as the cases of highest expected cost are passed on.",
            plots.plot_reject_curve,
        ),
    ]
    for_one_class = [
        ("ROC curve", "Every threshold's trade of detections against false alarms.", plots.plot_roc),
        (
            "Cost by threshold",
            "A flat valley means that the threshold matters little.",
            plots.plot_cost_by_threshold,
        ),
        (
            "If the costs were different",
            "Wherever a curve is below 1, the measurements are worth using.",
            plots.plot_cost_by_ratio,
        ),
        (
            "Net benefit",
            "A rule is of use at the thresholds where it lies above both grey lines.",
            plots.plot_net_benefit,
        ),
    ]
    has_positive, methods = positive_class(comparison) is not None, _leading_methods(comparison)
    blocks = [
        block
        for title, caption, plot in wanted + for_one_class * has_positive
        for block in picture(title, caption, partial(plot, comparison, methods=methods), height=3.2)
    ]
    absent = "ROC and decision curves: not shown. Among more than two classes, name a positive one to get them."
    return blocks if has_positive else [*blocks, Text(absent, "absent")]


def _leading_methods(comparison: Comparison) -> list[str]:
    """The best method, the better plug-in one and the main Bayesian one: more curves cannot be told apart."""
    ranked = comparison.scores.sort_values(["cost", "log_loss"]).index.tolist()
    if len(ranked) <= 3:
        return list(comparison.results)
    plugin = [name for name in ranked if name.startswith("plugin-")][:1]
    bayesian = [name for name in ("lkj", "conjugate") if name in ranked][:1]
    return list(dict.fromkeys([*plugin, *bayesian, comparison.best]))
