"""The study command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayesdecide.cli.cluster import workers
from bayesdecide.cli.console import check_outputs, deliver, say
from bayesdecide.cli.options import ColumnFlags, Format, Jobs, Methods, Positive, Reading, Scheduler, Seed, StakeFlags


@dataclass
class Source:
    """Where the samples come from."""

    table: Annotated[Path | None, Argument(metavar="[TABLE]", help="Classified cases to subsample.")] = None
    model: Annotated[Path | None, Option("--model", metavar="MODEL", help="Simulate from a saved model instead.")] = (
        None
    )
    distance: Annotated[
        float | None,
        Option(min=0, metavar="D", help="Simulate Gaussian classes 0 and 1, this Mahalanobis distance apart."),
    ] = None
    dimensions: Annotated[
        int | None, Option(min=1, max=2000, metavar="N", help="The number of features for --distance.")
    ] = None

    def open(self, reading: Reading, columns: ColumnFlags) -> tuple[dict[str, Any], list[Any]]:
        """The arguments of `study` that name the source, and its classes."""
        from bayesdecide.cli.inputs import read_training, state_features
        from bayesdecide.estimators import load
        from bayesdecide.evaluation import GaussianPopulation

        if sum(given is not None for given in (self.table, self.model, self.distance)) != 1:
            raise ValueError("Give one source: a TABLE with --target, or --model, or --distance.")
        if (self.distance is None) != (self.dimensions is None):
            raise ValueError("--distance and --dimensions go together; give both or neither.")
        if self.table is not None:
            training = read_training(self.table, reading, columns)
            state_features(training)
            roles = {"groups": training.groups, "covariates": training.covariates or None}
            return {"X": training.X, "y": training.y, **roles}, training.classes
        if any(vars(columns).values()):
            raise ValueError("--target and the other choices of columns and classes need a TABLE.")
        population: Any
        if self.model is not None:
            population = load(self.model)
            say(f"Simulating from: {population.summary()}")
        else:
            others = [0.0] * ((self.dimensions or 1) - 1)
            population = GaussianPopulation([[0.0, *others], [self.distance, *others]])
            say(f"Simulating {self.dimensions} features, with the classes {self.distance:g} apart")
        return {"population": population}, population.classes_.tolist()


def study(
    *,
    source: Source,
    columns: ColumnFlags,
    stakes: StakeFlags,
    sizes: Annotated[
        list[str] | None,
        Option(metavar="N,N,...", help="Training rows per class. Default: about five sizes."),
    ] = None,
    replicates: Annotated[int, Option(min=2, metavar="N", help="Samples of each size.")] = 50,
    margin: Annotated[
        str | None,
        Option(metavar="COST|N%", help="Find the size that comes this close to the best possible cost."),
    ] = None,
    width: Annotated[
        str | None,
        Option(
            metavar="W", help="Find how many cases measure sensitivity, specificity and cost with intervals this wide."
        ),
    ] = None,
    cost_width: Annotated[float | None, Option(metavar="COST", help="Another width for the cost.")] = None,
    positive: Positive = None,
    methods: Methods = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the learning curves as .csv, .json or .xlsx.")
    ] = None,
    replicates_out: Annotated[Path | None, Option(metavar="FILE", help="Write each replicate's scores.")] = None,
    format: Format = None,
    checkpoint: Annotated[
        Path | None,
        Option(metavar="FILE", help="Keep finished replicates; the same command resumes from them."),
    ] = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Compute learning curves, and find how many cases are enough.

    By default it studies plugin-lda, plugin-qda and conjugate.

    \b
    bayesdecide study pilot.csv --target diagnosis --sizes 5,10,20
    bayesdecide study --model model.nc --margin 10%
    bayesdecide study --distance 1.5 --dimensions 6 --cost 0=1 --cost 1=5 --margin 0.02
    """
    from bayesdecide import evaluation
    from bayesdecide.cli.inputs import method_names, named_class, parse_number, parse_stakes, split_names
    from bayesdecide.tables.writing import output_format

    if not all(size.isdecimal() for size in split_names(sizes)):
        raise ValueError("--sizes takes whole numbers with commas between them, such as 5,10,20.")
    gap = None if margin is None else parse_number(margin, "--margin")
    if gap is not None and not 0 < gap < float("inf"):
        raise ValueError("--margin must be above 0.")
    span = None if width is None else parse_number(width, "--width")
    if not (span is None or 0 < span < 1) or (span is None and cost_width is not None):
        raise ValueError("--width must be given, and lie between 0 and 1, such as 0.1 or 10%.")
    output_format(out)
    output_format(replicates_out)
    check_outputs([out, replicates_out, checkpoint], [source.table, source.model, stakes.costs])
    data, classes = source.open(reading, columns)
    positive = named_class(positive, classes)
    with workers(scheduler, jobs) as n_jobs:
        result = evaluation.study(
            **data,
            **parse_stakes(stakes, classes, getattr(data.get("population"), "costs", None)),
            sizes=[int(size) for size in split_names(sizes)] or None,
            methods=method_names(methods),
            replicates=replicates,
            random_state=seed,
            n_jobs=n_jobs,
            checkpoint=checkpoint,
        )
    text = f"\n{result}"
    if gap is not None:
        needed = result.sample_size(gap, relative="%" in str(margin)).drop(columns="target").rename_axis(None)
        shown = needed.to_string(float_format="{:.0f}".format, na_rep="-")
        text += f"\n\n{result.unit.capitalize()}s per class to come within {margin} of the best cost:\n{shown}"
    if span is not None:
        cases = (
            result.precision(span, positive, cost_width=cost_width)
            .rename_axis(None)
            .to_string(float_format="{:.3g}".format)
        )
        text += f"\n\nNew cases to validate the rule with {result.level:.0%} intervals of these widths:\n{cases}"
    deliver(result.curve(), out, format, text)
    if replicates_out is not None:
        deliver(result.to_frame(), replicates_out, None)
