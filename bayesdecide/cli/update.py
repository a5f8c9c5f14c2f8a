"""The update command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bayesdecide.cli.console import check_model_name, check_outputs, note, say
from bayesdecide.cli.options import KnownGroup, KnownTarget, ModelColumns, ModelPath, Reading, TablePath
from bayesdecide.messages import collected_notes, counted


def update(
    model_path: ModelPath,
    table: TablePath,
    *,
    out: Annotated[Path, Option(metavar="MODEL", help="Save the updated model here. It may be the same file.")],
    target: KnownTarget = None,
    group: KnownGroup = None,
    features: ModelColumns = None,
    reading: Reading,
) -> None:
    """Add new classified cases to a saved model, without the old ones.

    Give only cases that the model has not seen: it holds no rows, so it cannot notice a repeat.

    \b
    bayesdecide update model.nc more_cases.csv --out model-2.nc
    """
    from bayesdecide.cli.cases import NewCases
    from bayesdecide.estimators import load

    check_outputs([out], [table])
    check_model_name(out)
    model = load(model_path)
    cases, y, weights = NewCases.read(model, table, reading, features).labelled(target, model.classes_.tolist())
    before, subjects = model.class_counts_.sum(), cases.subjects(group, "each counts as one case")
    with collected_notes() as notes:
        model.update(cases.X, y, None if (weights == 1).all() else weights, subjects)
    say(model.summary())
    note(text for text in notes if text not in model.notes_)
    model.save(out)
    say(f"Added {counted(model.class_counts_.sum() - before, 'case')} to {before:,.10g}. Wrote {out}")
