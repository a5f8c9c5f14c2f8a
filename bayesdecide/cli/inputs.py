"""From typed options to tables, costs and prevalences. Commands import this only when they run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesdecide.cli.console import note, say
from bayesdecide.cli.options import ColumnFlags, Reading, StakeFlags
from bayesdecide.data.labels import class_position
from bayesdecide.decision import CostMatrix, parse_prevalence
from bayesdecide.messages import counted, listed, option, quoted
from bayesdecide.tables import Table, Training, open_table, select_training
from bayesdecide.tables.cells import readings
from bayesdecide.tables.lookup import match_label

REJECT = "refer"
_METHOD_ALIASES = {"plugin": ["plugin-lda", "plugin-qda"], "bayes": ["lkj"]}
_ACTIONS_IN_ROWS = re.compile(r"(action|decision|decided?|predict(ed|ion))s?\b", re.IGNORECASE)
_NAMED_SHARE = re.compile(r"(.+?=[^=,]*|.+)(?:,|$)")

type Costs = dict[Any, dict[Any, float]]


def read(path: Path, reading: Reading, wanted: Sequence[str]) -> Table:
    """Read a table and say what that took."""
    table = open_table(path, wanted=wanted, **_given(reading))
    note(table.notes)
    return table


def read_training(path: Path, reading: Reading, columns: ColumnFlags, takes_weights: bool = False) -> Training:
    """Read a training table and say what was left out. `takes_weights` allows weights that are no counts."""
    target = columns.target or ""
    table = read(path, reading, [] if target.isdecimal() else [target])  # A position is no name to look for.
    if columns.target is None:
        raise ValueError(f"Name the class column with --target. The columns are {listed(table.headers, 30)}.")
    training = select_training(table, **_given(columns))
    note(training.notes)
    if training.weights is not None and not takes_weights:
        raise ValueError(
            f"The weights in {quoted(table.weights)} are not counts of rows, so rows cannot be held out by them. "
            f"To go on without weights, give {option('ignore', [table.weights])}."
        )
    return replace(training, notes=table.notes + training.notes)


def state_features(training: Training) -> None:
    features = [name for name in training.recipe.features if name not in training.covariates]
    say(f"{counted(len(features), 'feature')}: {listed(features, 40)}")
    if training.covariates:
        say(f"Adjusted for {listed(training.covariates)}")


def split_names(texts: Sequence[str] | None) -> list[str]:
    return [name.strip() for text in texts or () for name in text.split(",") if name.strip()]


def method_names(texts: Sequence[str] | None) -> list[str] | None:
    names = [name for typed in split_names(texts) for name in _METHOD_ALIASES.get(typed, [typed])]
    return list(dict.fromkeys(names)) or None


def parse_stakes(stakes: StakeFlags, classes: Sequence[Any], default_costs: Any = None) -> dict[str, Any]:
    """Checked `costs` and `prevalence` arguments; each is None if not given.

    A reject cost on its own is added to `default_costs`.
    """
    return {
        "costs": _costs(stakes, classes, default_costs),
        "prevalence": _prevalence(stakes.prevalence, classes),
    }


def parse_prices(texts: Sequence[str] | None, columns: Sequence[Any]) -> dict[Any, float] | None:
    prices = {}
    for part in (part for text in texts or () for part in _shares_in(text, columns)):
        name, equals, value = part.rpartition("=")
        if not equals:
            raise ValueError(f"--price takes COLUMN=VALUE, not {quoted(part)}.")
        if (column := match_label(name, columns)) in prices:
            raise ValueError(f"--price names {quoted(column)} twice; give it once.")
        prices[column] = parse_number(value, "--price")
    return prices or None


def named_class(text: str | None, classes: Sequence[Any]) -> Any:
    """The class that an option names, if it was given."""
    return None if text is None else classes[class_position(match_label(text, classes), classes)]


def parse_folds(text: str) -> int | str:
    if text != "loo" and not (text.isdecimal() and int(text) >= 2):
        raise ValueError(f"--folds takes a whole number of at least 2, or loo, not '{text}'.")
    return text if text == "loo" else int(text)


def parse_number(text: str, flag: str) -> float:
    """A typed number, with either decimal mark, or a percentage."""
    found = readings(text.strip().removesuffix("%").strip())
    if not found or ("," in text and len(set(found.values())) > 1):
        raise ValueError(f"{flag} needs a plain number, such as 0.25 or 1000, not {quoted(text)}.")
    return next(iter(found.values())) / (100 if "%" in text else 1)


def _given(options: ColumnFlags | Reading) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value is not None}


def _costs(stakes: StakeFlags, classes: Sequence[Any], default: Any) -> Costs | None:
    if stakes.costs is None and not stakes.cost:
        if stakes.reject_cost is None:
            return None
        costs = CostMatrix.parse(default, classes).to_frame().to_dict("index")
    else:
        costs = {} if stakes.costs is None else _cost_table(stakes.costs, classes)
        for truth, row in _cost_flags(stakes.cost or (), classes).items():
            costs[truth] = costs.get(truth, {}) | row
    if stakes.reject_cost is not None:
        if REJECT in classes:
            raise ValueError(f"A class is named '{REJECT}'. Name another action with --cost TRUTH:ACTION=VALUE.")
        costs = {truth: row | {REJECT: stakes.reject_cost} for truth, row in costs.items()}
    return CostMatrix.parse(costs, classes).to_frame().to_dict("index")


def _cost_flags(texts: Sequence[str], classes: Sequence[Any]) -> Costs:
    entries: dict[tuple[Any, Any], float] = {}
    for text in texts:
        names, equals, value = text.rpartition("=")
        if not equals:
            raise ValueError(f"--cost takes TRUTH=VALUE or TRUTH:ACTION=VALUE, not {quoted(text)}.")
        key = _truth_and_action(names, classes)
        if key in entries:
            raise ValueError(f"--cost names {quoted(names)} twice; give it once.")
        entries[key] = parse_number(value, "--cost")
    costs: Costs = {}
    # The cost of one action overrules the cost of missing its class, in whichever order they were typed.
    for (truth, action), cost in sorted(entries.items(), key=lambda entry: entry[0][1] is not None):
        row = _cost_of_missing(truth, cost, classes) if action is None else {action: cost}
        costs[truth] = costs.get(truth, {}) | row
    return costs


def _cost_of_missing(truth: Any, cost: float, classes: Sequence[Any]) -> dict[Any, float]:
    if cost < 0:
        raise ValueError(f"The cost of missing {quoted(truth)} is negative; give a cost, not a gain.")
    return {label: cost for label in classes if label != truth}


def _truth_and_action(text: str, classes: Sequence[Any]) -> tuple[Any, Any]:
    """Split at the colon that follows a class, since labels may hold colons too."""
    if (truth := match_label(text, classes)) in classes:
        return truth, None
    for colon in re.finditer(":(?=.)", text):
        if (truth := match_label(text[: colon.start()], classes)) in classes:
            return truth, match_label(text[colon.end() :], classes)
    raise ValueError(f"Unknown class {quoted(text.split(':')[0])} in --cost. The classes are {listed(classes)}.")


def _cost_table(path: Path, classes: Sequence[Any]) -> Costs:
    table = open_table(path, header=1, exact_labels=True)
    (first, corner), *actions = table.headers.items()
    shape = "Put the actions on line 1, and start each further line with a true class."
    if not actions or _ACTIONS_IN_ROWS.match(corner):
        raise ValueError(f"{path} does not have the truth in rows and the actions in columns. {shape}")
    truths = [match_label(label, classes) for label in table.labels(first).tolist()]
    labels = [match_label(header, classes) for _, header in actions]
    if unknown := [truth for truth in truths if truth not in classes]:
        raise ValueError(f"{path}: {listed(unknown)} is not among the classes {listed(classes)}. {shape}")
    if len(set(truths)) < len(truths) or len(set(labels)) < len(labels) or "" in labels:
        raise ValueError(f"{path} must name each truth and each action once. {shape}")
    costs: Costs = {truth: {} for truth in truths}
    for (name, _), action in zip(actions, labels, strict=True):
        for truth, cell in zip(truths, table.frame[name].tolist(), strict=True):
            if not pd.isna(cell) and cell != "-":
                cost = parse_number(str(cell), f"Column {quoted(name)} of {path}")
                is_list = len(labels) == 1 and action not in classes  # Two columns: class and cost.
                costs[truth] |= _cost_of_missing(truth, cost, classes) if is_list else {action: cost}
    return costs


def _prevalence(texts: Sequence[str] | None, classes: Sequence[Any]) -> dict[Any, float] | None:
    if not texts:
        return None
    parts = [part for text in texts for part in _shares_in(text, classes)]
    pairs = [part.rpartition("=") for part in parts]
    shares = [parse_number(share, "--prevalence") for _, _, share in pairs]
    labels = [match_label(label, classes) for label, equals, _ in pairs if equals]
    if labels and len(labels) < len(shares):
        raise ValueError("Give every --prevalence as CLASS=SHARE, or all as bare shares in the classes' order.")
    checked = parse_prevalence(pd.Series(shares, index=labels) if labels else shares, classes)
    return dict(zip(classes, checked.tolist(), strict=True))


def _shares_in(text: str, classes: Sequence[Any]) -> list[str]:
    """Split at commas, but not at one inside a class's name, nor at the decimal comma of a lone share."""
    if match_label(text.rpartition("=")[0], classes) in classes:
        return [text]
    return (
        _NAMED_SHARE.findall(text) if any("," in str(label) for label in classes) and "=" in text else text.split(",")
    )
