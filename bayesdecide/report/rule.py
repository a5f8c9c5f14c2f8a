"""The report about one rule, for a reader who will use it or review it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import bayesdecide.report.performance as performance
import bayesdecide.report.predictors as predictors
from bayesdecide.arrays import Array
from bayesdecide.data.labels import Labels
from bayesdecide.evaluation import Evaluation, Validation, points_card
from bayesdecide.messages import TooLittleDataError, counted, listed, quoted
from bayesdecide.report.blocks import Block, Grid, Text, attempted, percent, without_remedies
from bayesdecide.report.rule_methods import rule_methods
from bayesdecide.scoring.display import joined, number, with_interval
from bayesdecide.scoring.stakes import Stakes, class_of_interest
from bayesdecide.validation.held_out_card import rule_and_card


@dataclass(frozen=True)
class Rule:
    """All that is known of a rule. Any of the model, its rows and its held-out `result` may be absent."""

    stakes: Stakes
    positive: Any
    model: Any = None
    X: Any = None
    labels: Labels | None = None
    result: Evaluation | None = None
    card_actions: Array | None = None
    why_untested: str = "The report was written without the cases."

    @classmethod
    def of_model(cls, model: Any, X: Any, y: Any, groups: Any, positive: Any) -> Rule:
        stakes = Stakes.of_model(model)
        rule = cls(stakes, class_of_interest(stakes.costs, stakes.prevalence) if positive is None else positive, model)
        if (X is None) != (y is None):
            raise ValueError("Give both X and y, the rows that the model was fitted to, or neither.")
        if X is None:
            return rule
        rule = replace(rule, X=X, labels=Labels.of_table(X, y, groups, model.classes_))
        try:
            result, card_actions = rule_and_card(model, X, y, groups, rule.positive)
        except TooLittleDataError as error:
            return replace(rule, why_untested=without_remedies(str(error)))
        return replace(rule, result=result, card_actions=card_actions)

    @classmethod
    def of_result(cls, result: Evaluation, X: Any, model: Any, positive: Any) -> Rule:
        design, card_actions = result.design, None
        stakes, positive = design.stakes, design.positive if positive is None else positive
        positive = class_of_interest(stakes.costs, stakes.prevalence) if positive is None else positive
        if isinstance(result, Validation):
            X, model = result.X, result.model
            card = points_card(model, costs=stakes.costs, prevalence=stakes.prevalence)
            card_actions = card.action_positions(X)[design.rows]
        if X is not None and len(X) != len(design.labels.codes):
            raise ValueError(f"X has {len(X)} rows, but {len(design.labels.codes)} were scored. Give the same table.")
        result = replace(result, name="the rule", design=replace(design, positive=positive))
        return cls(stakes, positive, model, X, design.labels, result, card_actions)

    def sections(self, notes: list[str]) -> dict[str, list[Block]]:
        model, result = self.model, self.result
        sections = {"What the rule does": self._overview(), "The cases": [*map(Text, notes), *self._cases()]}
        if isinstance(result, Validation):
            sections["Changes since development"] = _drift(result)
        if model is not None:
            sections["What each predictor says"] = list(
                attempted("Effects", lambda: predictors.effects(model, self.positive))
            )
        if result is not None:
            sections |= {"Performance": performance.performance(result), "Calibration": performance.calibration(result)}
        if model is not None:
            sections["Points card"] = list(attempted("Points card", self._card))
        return sections | {"Methods": [Text(rule_methods(model, self.stakes, result, self.card_actions is not None))]}

    def _overview(self) -> list[Block]:
        stakes, result = self.stakes, self.result
        if result is not None:
            basis = "a new cohort" if isinstance(result, Validation) else "held-out cases"
            size = counted(len(np.unique(result.design.labels.subjects[result.design.rows])), "case")
            blocks = performance.per_thousand(stakes, result.rates, self.positive)
            blocks.append(
                Text(
                    f"These figures rest on {basis} ({size}); Performance has their intervals. "
                    f"{performance.worth_in_words(result)}"
                )
            )
        else:
            doubt = "These are the model's own expectations, which may flatter: it was not tested on held-out cases."
            rates = self.model.error_rates
            blocks = [
                *attempted("Outcomes", lambda: performance.per_thousand(stakes, rates(), self.positive)),
                Text(f"{doubt} {self.why_untested}"),
            ]
        if not stakes.is_stated:
            blocks.append(
                Text(
                    "No prevalence was stated. Where the classes come in other shares, the figures and "
                    "cut-offs do not hold.",
                    "aside",
                )
            )
        table = stakes.costs.to_frame().map("{:g}".format).set_axis(performance.action_titles(stakes), axis=1)
        rule = performance.rule_in_words(stakes, self.positive)
        return [*blocks, Grid.of(table, "The stated cost of each action.", "Truly"), Text(rule)]

    def _cases(self) -> list[Block]:
        model, labels, blocks = self.model, self.labels, list[Block]()
        if model is not None:
            unit = "subject" if model.model_.evidence.counts_subjects else "row"
            blocks.append(
                Text(f"The rule was developed on {_sizes(model.classes_.tolist(), model.class_counts_, unit)}.")
            )
        if labels is not None and (model is None or isinstance(self.result, Validation)):
            blocks.append(Text(f"It was tested on {_sizes(labels.classes, labels.counts, 'row')}."))
        if model is not None and self.X is not None and labels is not None:
            blocks += predictors.by_class(model, self.X, labels)
        notes = [*(() if model is None else model.notes_), *(() if self.result is None else self.result.notes)]
        return [*blocks, Text("\n".join(filter(None, map(without_remedies, dict.fromkeys(notes)))), "absent")]

    def _card(self) -> list[Block]:
        card = points_card(self.model, costs=self.stakes.costs, prevalence=self.stakes.prevalence)
        if not card.lines:
            return [Text("No predictor moves the odds enough to earn a point.", "absent")]
        titles = performance.action_titles(self.stakes)
        names = {action: titles[a].replace("Called", "Call it") for a, action in enumerate(self.stakes.costs.actions)}
        points, totals = card.points, card.totals
        is_first = ~points.index.get_level_values("feature").duplicated()
        rows = [
            [str(name) if first else "", value, *map(str, own)]
            for first, (name, value), own in zip(is_first, points.index, points.to_numpy(), strict=True)
        ]
        if card.positive is None:
            how = "Add up each class's column, with its start. Call the case by the class with the highest total."
            if len(self.stakes.costs.actions) > len(totals):
                how += " The card passes no case on."
            header, rows = (
                ["Predictor", "Value", *map(str, points.columns)],
                [["Start", "", *map(str, totals["start"])], *rows],
            )
            return [Text(how), *self._card_record(), Grid("Points for each class.", header, rows, "card")]
        ranges = [
            [names[action], f"{low} to {high}" if low < high else str(low)] for action, low, high in totals.itertuples()
        ]
        return [
            Text("For use without a computer: add up one line of points for each predictor, and read off the action."),
            *self._card_record(),
            Grid("The total decides.", ["Action", "Total"], ranges),
            Grid(
                f"Points towards {quoted(card.costs.classes[card.positive])}.",
                ["Predictor", "Value", "Points"],
                rows,
                "card",
            ),
        ]

    def _card_record(self) -> list[Block]:
        result, actions = self.result, self.card_actions
        if result is None or actions is None:
            return [Text("The card was not tested on held-out cases.", "absent")]
        uncertainty, costs = result.design.uncertainty, result.costs.values
        agreement = uncertainty.share(actions == result.actions, np.ones(len(actions), dtype=bool))
        cost = uncertainty.loss(costs[result.truth, actions], costs.min(axis=1), costs.max(axis=1))
        where = "the new cohort" if isinstance(result, Validation) else "held-out cases, and drawn up anew without them"
        return [
            Text(
                f"On {where}, the card agrees with the full rule in {percent(agreement.estimate)} of cases "
                f"({percent(agreement.low)} to {percent(agreement.high)}). It costs {with_interval(*cost)} per case, "
                f"against {number(result.mean())} for the full rule."
            )
        ]


def _sizes(classes: Any, counts: Array, unit: str) -> str:
    sizes = [f"{count:,.10g} {quoted(label)}" for label, count in zip(classes, counts, strict=True)]
    return f"{counted(counts.sum(), unit)}: {joined(sizes)}"


def _drift(result: Validation) -> list[Block]:
    if not result.moved:
        return [
            Text(
                "Class by class, no predictor is shown to lie differently than in the cases that the rule "
                "was developed on."
            )
        ]
    moved = result.drift.loc[result.moved[: predictors.MOST_SHOWN]]
    table = pd.DataFrame(
        {"Shift": moved["shift"].map("{:+.2f}".format), "Spread": moved["spread_ratio"].map("{:.2f}".format)}
    )
    caption = (
        "Within classes: the shift of the mean in standard deviations, and the new spread as a multiple of the old."
    )
    return [
        Text(
            f"These predictors lie differently than in development: {listed(result.moved)}. Check their units "
            "and how they are measured."
        ),
        Grid.of(table, caption, "Predictor"),
    ]
