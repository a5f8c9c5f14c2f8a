"""The compare command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from bayesdecide.cli.cluster import workers
from bayesdecide.cli.console import check_outputs, deliver, deliver_report
from bayesdecide.cli.options import (
    ColumnFlags,
    Format,
    Jobs,
    Methods,
    Reading,
    Report,
    Scheduler,
    Seed,
    StakeFlags,
    TablePath,
)


def compare(
    table: TablePath,
    *,
    columns: ColumnFlags,
    stakes: StakeFlags,
    report: Report = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write every score and its interval as .csv, .json or .xlsx."),
    ] = None,
    format: Format = None,
    methods: Methods = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Methods to leave out. Without lkj, nothing is sampled."),
    ] = None,
    folds: Annotated[str, Option(metavar="N|loo", help="The number of folds, or loo for leave-one-out.")] = "5",
    repeats: Annotated[int, Option(min=1, metavar="N", help="Times to draw the folds anew.")] = 1,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="Add sensitivity, specificity and AUC for this class.")
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Cross-validate plug-in against full Bayes, on the same folds.

    By default it compares every method but lkj-lda and lkj-qda. Without costs, every error costs 1.

    \b
    bayesdecide compare train.xlsx --target diagnosis --cost ill=10 --cost well=1 --report report.html
    """
    from bayesdecide import evaluation
    from bayesdecide.cli.inputs import (
        method_names,
        named_class,
        parse_folds,
        parse_stakes,
        read_training,
        state_features,
    )
    from bayesdecide.tables.writing import output_format

    cv = parse_folds(folds)
    output_format(out)
    check_outputs([out, report], [table, stakes.costs])
    training = read_training(table, reading, columns)
    given = parse_stakes(stakes, training.classes)
    state_features(training)
    X, y = (part.set_axis(training.case_names) for part in (training.X, training.y))
    with workers(scheduler, jobs) as n_jobs:
        result = evaluation.compare(
            X,
            y,
            **given,
            methods=method_names(methods),
            exclude=method_names(exclude),
            cv=cv,
            repeats=repeats,
            groups=training.groups,
            covariates=training.covariates or None,
            positive=named_class(positive, training.classes),
            random_state=seed,
            n_jobs=n_jobs,
        )
    deliver(result.to_frame(), out, format, f"\n{result}")
    deliver_report(result, report, f"Classifying {training.recipe.target} in {table.name}", training.notes, X=X)
