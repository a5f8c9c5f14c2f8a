"""The fit command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from bayesdecide.cli.console import check_model_name, check_outputs, deliver, deliver_report, note, say
from bayesdecide.cli.options import ColumnFlags, Format, Positive, Reading, Report, Seed, StakeFlags, TablePath


@dataclass
class EngineFlags:
    """Which estimator to fit."""

    method: Annotated[
        Literal["bayes", "conjugate", "plugin"],
        Option(help="Full Bayes with an LKJ prior, Bayes in closed form, or classical LDA and QDA."),
    ] = "bayes"
    covariance: Annotated[
        Literal["shared", "separate", "partial"] | None,
        Option(help="One for all classes (LDA), one each (QDA), or in between. Default: partial; plugin: shared."),
    ] = None
    divisor: Annotated[
        Literal["unbiased", "mle"] | None,
        Option(help="plugin: as in R (the default), or as in scikit-learn."),
    ] = None
    prior: Annotated[
        Literal["reference"] | None,
        Option(help="conjugate: Geisser's predictive in place of learned priors."),
    ] = None
    gaussian: Annotated[bool, Option("--gaussian", help="Allow neither power transforms nor heavy tails.")] = False
    draws: Annotated[int | None, Option(metavar="N", help="bayes: draws per chain. Default: 1000 or more.")] = None
    chains: Annotated[int | None, Option(metavar="N", help="bayes: chains. Default: 4.")] = None
    seed: Seed = 0

    def build(self) -> Any:
        from bayesdecide import estimators

        owners = {"divisor": "plugin", "prior": "conjugate", "draws": "bayes", "chains": "bayes"}
        given = {name: value for name in ["covariance", *owners] if (value := getattr(self, name)) is not None}
        for name in given:
            if owners.get(name, self.method) != self.method:
                raise ValueError(f"--{name} belongs to --method {owners[name]}, not {self.method}.")
        if self.method == "plugin":
            return estimators.PluginDiscriminant(**given)
        if self.gaussian:
            given |= {"power_transform": False, "heavy_tails": False}
        if self.method == "conjugate":
            return estimators.ConjugateDiscriminant(**given)
        return estimators.BayesianDiscriminant(**given, random_state=self.seed)


def fit(
    table: TablePath,
    *,
    out: Annotated[Path | None, Option(metavar="MODEL", help="Save the model to this netCDF file.")] = None,
    report: Report = None,
    columns: ColumnFlags,
    stakes: StakeFlags,
    choice: EngineFlags,
    loo: Annotated[bool, Option(help="Whether to compute the leave-one-out confusion.")] = True,
    positive: Positive = None,
    format: Format = None,
    reading: Reading,
) -> None:
    """Fit a model to a table of classified cases.

    Prints the apparent and leave-one-out confusion, and the boundary where there is a simple one.
    Without costs, every error costs 1.

    \b
    bayesdecide fit train.xlsx --target diagnosis --cost ill=10 --cost well=1 --out model.nc
    """
    from bayesdecide.cli.assessment import assess
    from bayesdecide.cli.inputs import named_class, parse_stakes, read_training
    from bayesdecide.messages import collected_notes

    check_outputs([out, report], [table, stakes.costs])
    check_model_name(out)
    training = read_training(table, reading, columns, takes_weights=True)
    model = choice.build().set_params(**parse_stakes(stakes, training.classes), covariates=training.covariates or None)
    positive = named_class(positive, training.classes)
    with collected_notes() as notes:
        model.fit(training.X, training.y, sample_weight=training.weights, groups=training.groups)
    say(model.summary())
    note(text for text in notes if text not in model.notes_)
    if out is None:
        say("The model is not saved; --out MODEL saves it.")
    else:
        model.metadata_["recipe"] = training.recipe.to_metadata()
        model.save(out)
        say(f"Wrote {out}")
    if training.weights is not None:
        note(["The weights are not counts of rows: the confusion counts each row once, and no row is held out."])
    confusions, text = assess(model, training, loo and training.weights is None)
    deliver(confusions, None, format, f"\n{text}")
    rows = {"X": training.X, "y": training.y, "groups": training.groups} if training.weights is None else {}
    deliver_report(model, report, f"A rule for {training.recipe.target}", training.notes, positive=positive, **rows)
