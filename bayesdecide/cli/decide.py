"""The decide command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from bayesdecide.cli.console import check_outputs, deliver, note, say
from bayesdecide.cli.options import Reading, StakeFlags, TablePath
from bayesdecide.messages import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

    from bayesdecide.tables import Recipe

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
    from bayesdecide.cli.inputs import parse_stakes, read
    from bayesdecide.estimators import load
    from bayesdecide.tables import prepare_cases
    from bayesdecide.tables.writing import output_format

    output_format(out, format)
    check_outputs([out], [model_path, table, stakes.costs])
    model = load(model_path)
    given = parse_stakes(stakes, model.classes_.tolist(), model.costs)
    model.set_params(**{name: value for name, value in given.items() if value is not None})
    recipe, names = _recipe(model)
    new = read(table, reading, [recipe.header(feature) for feature in recipe.features])
    levels = {recipe.features[j]: category.levels for j, category in model.schema_.categories.items()}
    cases = prepare_cases(new, recipe, features or (), ids or (), levels)
    note(cases.notes)
    decisions = model.decide(cases.X.set_axis(names, axis=1), interval=interval)
    say(model.summary())
    _report_on(decisions, cases.X)
    carried = cases.identifiers.rename(columns=lambda name: f"{name} (input)" if name in decisions else name)
    deliver(carried.join(decisions), out, format)


def _recipe(model: Any) -> tuple["Recipe", list[Any]]:
    """How to find the features in a table, and the model's own names for them."""
    from bayesdecide.tables import Recipe

    schema = model.schema_
    if "recipe" in model.metadata_:
        try:
            return Recipe(**model.metadata_["recipe"]), schema.names
        except TypeError:
            pass  # A Python user's own entry of that name.
    features = [str(name) for name in schema.names]
    headers = {name: name if schema.named else "" for name in features}
    return Recipe(features, headers), schema.names


def _report_on(decisions: "pd.DataFrame", X: "pd.DataFrame") -> None:
    counts = ", ".join(f"{quoted(action)} {n:,}" for action, n in decisions["action"].value_counts().items())
    say(f"Decided {counted(len(X), 'new row')}: {counts}")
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
            note([f"{counted(rows.sum(), 'row')} {finding}: line {listed(X.index[rows].tolist())}."])
