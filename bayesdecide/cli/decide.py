"""The decide command."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from bayesdecide.cli.console import check_outputs, deliver, note, say
from bayesdecide.cli.options import Reading, StakeFlags, TablePath
from bayesdecide.messages import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

    from bayesdecide.tables import Cases, Recipe, Table

ATYPICAL = 0.001


def decide(
    model_path: Annotated[Path, Argument(metavar="MODEL", help="A model saved by fit, or from Python.")],
    table: TablePath,
    *,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv, .json or .xlsx file. Default: CSV on the screen.")
    ] = None,
    format: Annotated[Literal["csv", "json"] | None, Option("--format", help="Overrules the file's name.")] = None,
    stakes: StakeFlags,
    interval: Annotated[float, Option(metavar="MASS", help="The probability inside each interval.")] = 0.9,
    ids: Annotated[list[str] | None, Option("--id", metavar="COLUMNS", help="Carry these too into the output.")] = None,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Decide once for each subject. Default: the column that did so in training."),
    ] = None,
    features: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="The features' columns in the model's order, if their names differ."),
    ] = None,
    reading: Reading,
) -> None:
    """Choose the action of least expected cost for each new case.

    Costs and prevalences given here replace the model's own, with no refit.

    \b
    bayesdecide decide model.nc new.csv --prevalence ill=0.02 --prevalence well=0.98 --reject-cost 0.5
    """
    import pandas as pd

    from bayesdecide.cli.inputs import parse_stakes, read
    from bayesdecide.estimators import load
    from bayesdecide.tables import prepare_cases
    from bayesdecide.tables.writing import output_format

    output_format(out, format)
    check_outputs([out], [model_path, table, stakes.costs])
    model = load(model_path)
    given = parse_stakes(stakes, model.classes_.tolist(), model.costs)
    model.set_params(**{name: value for name, value in given.items() if value is not None})
    recipe, schema = _recipe(model), model.schema_
    new = read(table, reading, [recipe.header(feature) for feature in recipe.features])
    names = [name for j, name in enumerate(schema.names) if j not in schema.unused or not schema.named]
    levels = {str(schema.names[j]): category.levels for j, category in schema.categories.items()}
    cases = prepare_cases(
        new, replace(recipe, features=[str(name) for name in names]), features or (), ids or (), levels
    )
    note(cases.notes)
    subjects, X, carried = _subjects(new, group, recipe, cases), cases.X, cases.identifiers
    decisions = model.decide(X.set_axis(names, axis=1), interval=interval, groups=subjects)
    if subjects is not None:  # A subject stands on its first line.
        firsts = subjects.drop_duplicates()
        decisions, X = decisions.set_axis(firsts.index), X.groupby(subjects, sort=False).first().set_axis(firsts.index)
        same = [
            name for name in carried if carried[name].groupby(subjects).nunique().le(1).all() and name != subjects.name
        ]
        carried = pd.concat([firsts, carried.loc[firsts.index, same]], axis=1)
    say(model.summary())
    _report_on(decisions, X, "row" if subjects is None else "subject")
    carried = carried.rename(columns=lambda name: f"{name} (input)" if name in decisions else name)
    deliver(carried.join(decisions), out, format)


def _subjects(table: "Table", group: str | None, recipe: "Recipe", cases: "Cases") -> "pd.Series | None":
    """Each row's subject, where that is asked for, or where the training table's subjects repeat here too."""
    from bayesdecide.tables.lookup import columns_named, find_column
    from bayesdecide.tables.selection import subjects_in

    if group is not None:
        return subjects_in(table, find_column(table, group, []), cases.X.index)
    for name in columns_named(table, recipe.group)[:1] if recipe.group else []:
        if not (subjects := subjects_in(table, name, cases.X.index)).is_unique:
            note([f"Took {quoted(name)} as the subject, as in training: each gets one decision from all its rows."])
            return subjects
    return None


def _recipe(model: Any) -> "Recipe":
    """How to find the features in a table."""
    from bayesdecide.tables import Recipe

    schema = model.schema_
    if "recipe" in model.metadata_:
        try:
            return Recipe(**model.metadata_["recipe"])
        except TypeError:
            pass  # A Python user's own entry of that name.
    features = [str(name) for name in schema.names]
    headers = {name: name if schema.named else "" for name in features}
    return Recipe(features, headers)


def _report_on(decisions: "pd.DataFrame", X: "pd.DataFrame", unit: str) -> None:
    counts = ", ".join(f"{quoted(action)} {n:,}" for action, n in decisions["action"].value_counts().items())
    say(f"Decided {counted(len(X), f'new {unit}')}: {counts}")
    empty = X.isna().all(axis=1)
    findings = {
        "with missing cells, decided on the others": X.isna().any(axis=1) & ~empty,
        "with no measurement, decided on the prevalences alone": empty,
        f"unlike every class (typicality below {ATYPICAL}), so check the values and units": (
            decisions["typicality"] < ATYPICAL
        ),
    }
    for finding, rows in findings.items():
        if rows.any():
            note([f"{counted(rows.sum(), unit)} {finding}: line {listed(X.index[rows].tolist())}."])
