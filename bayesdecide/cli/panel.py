"""The panel command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bayesdecide.cli.console import check_outputs, deliver
from bayesdecide.cli.fit import EngineFlags
from bayesdecide.cli.options import ColumnFlags, Format, Jobs, Prices, Reading, StakeFlags, TablePath


def panel(
    table: TablePath,
    *,
    columns: ColumnFlags,
    stakes: StakeFlags,
    price: Prices = None,
    most: Annotated[int, Option(min=1, metavar="N", help="The largest panel to try, besides all the features.")] = 20,
    within: Annotated[
        str, Option(metavar="N%", help="How much more a panel may cost, and be about as good as all.")
    ] = "5%",
    folds: Annotated[str, Option(metavar="N|loo", help="The number of folds, or loo for leave-one-out.")] = "5",
    repeats: Annotated[int, Option(min=1, metavar="N", help="Times to draw the folds anew.")] = 2,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the cost of each size as a table.")] = None,
    format: Format = None,
    choice: EngineFlags,
    jobs: Jobs = 1,
    reading: Reading,
) -> None:
    """Find the cheapest few features that decide about as well as all of them.

    \b
    bayesdecide panel train.xlsx --target diagnosis --price mri=400 --price biopsy=250 --price crp=8
    """
    from bayesdecide import evaluation
    from bayesdecide.cli.inputs import (
        parse_folds,
        parse_number,
        parse_prices,
        parse_stakes,
        read_training,
        state_features,
    )
    from bayesdecide.tables.writing import output_format

    options: dict[str, Any] = {
        "cv": parse_folds(folds),
        "within": parse_number(within, "--within"),
        "most": most,
        "repeats": repeats,
    }
    output_format(out)
    check_outputs([out], [table, stakes.costs])
    training = read_training(table, reading, columns)
    model = choice.build().set_params(**parse_stakes(stakes, training.classes), covariates=training.covariates or None)
    prices = parse_prices(price, training.X.columns.tolist())
    state_features(training)
    result = evaluation.panels(
        model, training.X, training.y, prices, groups=training.groups, random_state=choice.seed, n_jobs=jobs, **options
    )
    deliver(result.to_frame(), out, format, f"\n{result}")
