"""The decide command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from bayesdecide.cli.console import check_outputs, deliver, note, say
from bayesdecide.cli.options import ModelColumns, ModelPath, Prices, Reading, StakeFlags, TablePath
from bayesdecide.messages import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd


ATYPICAL = 0.001
# A test that would save less than this share of the largest cost is not worth the wait, even if it is free.
NEGLIGIBLE = 1e-4
DECIDE_NOW = "decide now"


def decide(
    model_path: ModelPath,
    table: TablePath,
    *,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv, .json or .xlsx file. Default: CSV on the screen.")
    ] = None,
    format: Annotated[Literal["csv", "json"] | None, Option("--format", help="Overrules the file's name.")] = None,
    stakes: StakeFlags,
    interval: Annotated[
        float, Option(metavar="MASS", help="The probability inside each interval; 0 for none, which is quicker.")
    ] = 0.9,
    ids: Annotated[list[str] | None, Option("--id", metavar="COLUMNS", help="Carry these too into the output.")] = None,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Decide once for each subject. Default: the column that did so in training."),
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add why, in words, and each feature's share of the log odds.")
    ] = False,
    explain_class: Annotated[
        str | None, Option(metavar="CLASS", help="Explain this class. Default: each case's most probable one.")
    ] = None,
    next_test: Annotated[
        bool, Option("--next-test", help="Name the missing measurement most worth taking, or say to decide now.")
    ] = False,
    price: Prices = None,
    features: ModelColumns = None,
    reading: Reading,
) -> None:
    """Choose the action of least expected cost for each new case.

    Costs and prevalences given here replace the model's own, with no refit.

    \b
    bayesdecide decide model.nc new.csv --prevalence ill=0.02 --prevalence well=0.98 --reject-cost 0.5
    """
    import pandas as pd

    from bayesdecide.cli.cases import NewCases, load_at
    from bayesdecide.cli.inputs import named_class, parse_prices
    from bayesdecide.tables.writing import output_format

    if price and not next_test:
        raise ValueError("--price is for choosing a test: add --next-test.")
    output_format(out, format)
    check_outputs([out], [model_path, table, stakes.costs])
    model = load_at(model_path, stakes)
    cases = NewCases.read(model, table, reading, features, ids)
    subjects, X, carried = cases.subjects(group, "each gets one decision from all its rows"), cases.X, cases.identifiers
    say(model.summary())
    parts = [model.decide(X, interval=interval or None, groups=subjects)]
    if next_test:
        parts.append(_advice(model, X, subjects, parse_prices(price, X.columns.tolist())))
    if explain or explain_class:
        parts.append(_reasons(model, X, subjects, named_class(explain_class, model.classes_.tolist())))
    decisions = pd.concat(parts, axis=1)
    if subjects is not None:  # A subject stands on its first line.
        firsts = subjects.drop_duplicates()
        decisions, X = decisions.set_axis(firsts.index), X.groupby(subjects, sort=False).first().set_axis(firsts.index)
        same = [
            name for name in carried if carried[name].groupby(subjects).nunique().le(1).all() and name != subjects.name
        ]
        carried = pd.concat([firsts, carried.loc[firsts.index, same]], axis=1)
    _report_on(decisions, X, "row" if subjects is None else "subject")
    carried = carried.rename(columns=lambda name: f"{name} (input)" if name in decisions else name)
    deliver(carried.join(decisions), out, format)


def _advice(model: Any, X: "pd.DataFrame", subjects: Any, prices: Any) -> "pd.DataFrame":
    """The test that is most worth its price for each case, and what each missing one would save."""
    savings = model.next_test(X, prices, groups=subjects)
    best = savings.fillna(-float("inf"))
    is_worth_it = best.max(axis=1) > NEGLIGIBLE * float(abs(model.costs_.values).max())
    table = savings.dropna(axis=1, how="all").add_prefix("saving_")
    table.insert(0, "next_test", best.idxmax(axis=1).where(is_worth_it, DECIDE_NOW))
    counts = ", ".join(f"{quoted(name)} {n:,}" for name, n in table["next_test"].value_counts().items())
    say(f"Next test: {counts}")
    return table


def _reasons(model: Any, X: "pd.DataFrame", subjects: Any, label: Any) -> "pd.DataFrame":
    table = model.explain(X, label, groups=subjects).add_prefix("share_")
    table.insert(0, "why", model.explain_in_words(X, label, groups=subjects).to_numpy())
    return table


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
