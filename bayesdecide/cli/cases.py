"""A saved model and a table of new cases: what decide, validate and update share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from bayesdecide.cli.console import note
from bayesdecide.cli.inputs import parse_stakes, read
from bayesdecide.cli.options import Reading, StakeFlags
from bayesdecide.estimators import load
from bayesdecide.messages import counted, listed, option, quoted
from bayesdecide.tables import Recipe, Table, prepare_cases
from bayesdecide.tables.lookup import columns_named, find_column, match_label
from bayesdecide.tables.selection import subjects_in
from bayesdecide.tables.weights import case_weights


def load_at(path: Path, stakes: StakeFlags) -> Any:
    """A saved model, with any costs and prevalences that were typed in place of its own."""
    model = load(path)
    given = parse_stakes(stakes, model.classes_.tolist(), model.costs)
    return model.set_params(**{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True)
class NewCases:
    """A table's features under the model's names. The index of `X` and `identifiers` is each row's line."""

    table: Table
    recipe: Recipe
    X: pd.DataFrame
    identifiers: pd.DataFrame

    @classmethod
    def read(
        cls, model: Any, path: Path, reading: Reading, features: Sequence[str] | None, ids: Sequence[str] | None = None
    ) -> NewCases:
        recipe, schema = _recipe(model), model.schema_
        table = read(path, reading, [recipe.header(feature) for feature in recipe.features])
        names = [name for j, name in enumerate(schema.names) if j not in schema.unused or not schema.named]
        levels = {str(schema.names[j]): category.levels for j, category in schema.categories.items()}
        wanted = replace(recipe, features=[str(name) for name in names])
        cases = prepare_cases(table, wanted, features or (), ids or (), levels)
        note(cases.notes)
        return cls(table, recipe, cases.X.set_axis(names, axis=1), cases.identifiers)

    def subjects(self, group: str | None, consequence: str) -> pd.Series | None:
        """Each row's subject, where that is asked for, or where the training table's subjects repeat here too."""
        if group is not None:
            return subjects_in(self.table, find_column(self.table, group, []), self.X.index)
        for name in columns_named(self.table, self.recipe.group)[:1] if self.recipe.group else []:
            if not (subjects := subjects_in(self.table, name, self.X.index)).is_unique:
                note([f"Took {quoted(name)} as the subject, as in training: {consequence}."])
                return subjects
        return None

    def labelled(self, target: str | None, classes: list[Any]) -> tuple[NewCases, pd.Series, pd.Series]:
        """The cases that the file does not filter out, their labels as the model spells them, and their weights."""
        if not (target := target or self.recipe.target):
            raise ValueError(
                f"Name the class column with {option('target')}. The columns are {listed(self.table.headers, 30)}."
            )
        notes: list[str] = []
        column = self.table.labels(find_column(self.table, target, notes))
        weights = case_weights(self.table, set(), notes)
        column = column[weights > 0]
        y = column.astype(object).map(
            {label: match_label(label, classes) for label in column.dropna().unique().tolist()}
        )
        if len(unknown := y[y.notna() & ~y.isin(classes)]):
            raise ValueError(
                f"The model has no class {listed(unknown.unique())} ({counted(len(unknown), 'row')}, from line "
                f"{unknown.index[0]}). Its classes are {listed(classes)}: correct the labels, or leave those rows out."
            )
        note(notes)
        return replace(self, X=self.X.loc[y.index]), y, weights[y.index]


def _recipe(model: Any) -> Recipe:
    """How to find the features in a table."""
    schema = model.schema_
    if "recipe" in model.metadata_:
        try:
            return Recipe(**model.metadata_["recipe"])
        except TypeError:
            pass  # A Python user's own entry of that name.
    features = [str(name) for name in schema.names]
    headers = {name: name if schema.named else "" for name in features}
    return Recipe(features, headers)
