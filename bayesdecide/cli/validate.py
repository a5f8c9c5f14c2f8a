"""The validate command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bayesdecide.cli.console import check_outputs, deliver, deliver_report
from bayesdecide.cli.options import (
    Format,
    KnownGroup,
    KnownTarget,
    ModelColumns,
    ModelPath,
    Positive,
    Reading,
    Report,
    StakeFlags,
    TablePath,
)


def validate(
    model_path: ModelPath,
    table: TablePath,
    *,
    target: KnownTarget = None,
    report: Report = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write every measure and its interval as a table.")] = None,
    format: Format = None,
    stakes: StakeFlags,
    positive: Positive = None,
    group: KnownGroup = None,
    features: ModelColumns = None,
    reading: Reading,
) -> None:
    """Score a saved model, unchanged, on a new cohort of classified cases.

    Gives cost, the actions by class, AUC, calibration and net benefit, and names the features that have moved.

    \b
    bayesdecide validate model.nc cohort.xlsx --target diagnosis --report validation.html
    """
    from bayesdecide import evaluation
    from bayesdecide.cli.cases import NewCases, load_at
    from bayesdecide.cli.inputs import named_class
    from bayesdecide.tables.weights import copied_lines
    from bayesdecide.tables.writing import output_format

    output_format(out)
    check_outputs([out, report], [model_path, table, stakes.costs])
    model = load_at(model_path, stakes)
    classes = model.classes_.tolist()
    cases, y, weights = NewCases.read(model, table, reading, features).labelled(target, classes)
    if (lines := copied_lines(weights)) is None:
        raise ValueError("The file's weights are not counts of rows, so they give no intervals. Save it without them.")
    subjects = cases.subjects(group, "each counts once in the intervals")
    groups = None if subjects is None else subjects.loc[lines]
    result = evaluation.validate(
        model, cases.X.loc[lines], y.loc[lines], groups=groups, positive=named_class(positive, classes)
    )
    deliver(result.to_frame().rename_axis("measure").reset_index(), out, format, f"\n{result}")
    deliver_report(result, report, f"Validation of the rule for {y.name} on {table.name}", cases.table.notes)
