"""The options that several commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

TablePath = Annotated[
    Path, Argument(metavar="TABLE", help="CSV or other text, xlsx, xls, ods, SPSS, Stata, SAS, ARFF or Parquet.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
Jobs = Annotated[int, Option(min=1, max=256, metavar="N", help="Fits to run at once.")]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS", help="Run the fits on a Dask cluster, such as tcp://10.0.0.5:8786. Your rows are sent to it."
    ),
]
Format = Annotated[
    Literal["text", "csv", "json"] | None,
    Option("--format", help="Default: text on the screen; for a file, what its name shows."),
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a self-contained HTML report.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model saved by fit, or from Python.")]
ModelColumns = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="The features' columns in the model's order, if their names differ."),
]
KnownTarget = Annotated[
    str | None, Option(metavar="COLUMN", help="The class column. Default: the one named in training.")
]
KnownGroup = Annotated[str | None, Option(metavar="COLUMN", help="The subject of each row. Default: as in training.")]
Positive = Annotated[
    str | None, Option(metavar="CLASS", help="The class to detect. Default: of two, the costlier to miss.")
]
Prices = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="The price of measuring a column; repeat it for each. Others are free."),
]
Methods = Annotated[
    list[str] | None,
    Option(
        "--methods",
        "--method",
        metavar="NAMES",
        help="Any of plugin-lda, plugin-qda, predictive-lda, predictive-qda, conjugate, lkj, lkj-lda and "
        "lkj-qda. 'plugin' means the first two, and 'bayes' means lkj.",
    ),
]


@dataclass
class ColumnFlags:
    """Which columns and rows of a training table to use."""

    target: Annotated[str | None, Option(metavar="COLUMN", help="The class column, by name or by position from 1.")] = (
        None
    )
    features: Annotated[
        list[str] | None,
        Option(
            "--features",
            "--feature",
            metavar="COLUMNS",
            help="Such as age,4-7. Default: every column of numbers or categories but identifiers.",
        ),
    ] = None
    keep: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Add these to the default features.")] = None
    ignore: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Leave these out.")] = None
    ids: Annotated[list[str] | None, Option("--id", metavar="COLUMNS", help="These identify the cases.")] = None
    classes: Annotated[
        list[str] | None, Option(metavar="LABELS", help="Use only the rows of these classes, such as 1,2.")
    ] = None
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The subject of each row. Default: an identifier that repeats."),
    ] = None
    adjust_for: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMNS", help="Covariates, such as age or batch: they shift the features, and are no evidence."
        ),
    ] = None


@dataclass
class StakeFlags:
    """Costs and prevalences, as typed."""

    cost: Annotated[
        list[str] | None,
        Option(
            metavar="TRUTH[:ACTION]=VALUE",
            help="The cost of missing a class, or of one action when it is the truth. Repeat it until every "
            "error has a cost.",
        ),
    ] = None
    costs: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of costs: a row for each truth, a column for each action."),
    ] = None
    reject_cost: Annotated[
        float | None, Option(min=0, metavar="VALUE", help="Allow the action 'refer', at this cost.")
    ] = None
    prevalence: Annotated[
        list[str] | None,
        Option(
            metavar="CLASS=SHARE",
            help="A class's share where the rule is used; repeat it for each. Default: the training shares.",
        ),
    ] = None


@dataclass
class Reading:
    """How to read the table, where detection does not settle it."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet, by name or position.")] = None
    header: Annotated[
        int | None, Option(min=0, metavar="LINE", help="The line with the column names; 0 if there is none.")
    ] = None
    separator: Annotated[str | None, Option(metavar="CHAR", help="One character, 'tab' or 'space'.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1250.")] = None
    missing: Annotated[
        list[str] | None, Option(metavar="MARK", help="A further mark for a missing value, such as -999.")
    ] = None
    exact_labels: Annotated[
        bool, Option("--exact-labels", help="Keep labels that differ in letter case apart, and keep NA.")
    ] = False
    transpose: Annotated[
        bool, Option("--transpose", help="The samples are in columns, and the first column names the rows.")
    ] = False


def expand_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option, and give the command the dataclass."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            fields = inspect.signature(group).parameters
            groups[name] = group, list(fields)
            parameters += fields.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        for name, (group, fields) in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields})
        command(**values)

    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
