"""Learning curves: the cost of each method against the size of its training sample."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from joblib import hash as digest

from bayesdecide.data.labels import Labels
from bayesdecide.decision import best_action
from bayesdecide.messages import for_this_user
from bayesdecide.options import check_count, fixed_seed
from bayesdecide.progress import Progress
from bayesdecide.scoring.intervals import case_weights, check_level
from bayesdecide.scoring.scores import losses
from bayesdecide.scoring.stakes import Stakes
from bayesdecide.studies.checkpoint import Checkpoint, Records
from bayesdecide.studies.populations import MOST_BLOCKS, Simulations, Split, Subsamples
from bayesdecide.studies.result import Study
from bayesdecide.validation.classifiers import attempt, fit_and_predict, own_stakes, table_for, unfitted_copy
from bayesdecide.validation.folds import with_copies_grouped
from bayesdecide.validation.methods import choose_methods

STUDY_METHODS = ("plugin-lda", "plugin-qda", "conjugate")


def study(
    X: Any = None,
    y: Any = None,
    *,
    population: Any = None,
    sizes: Any = None,
    costs: Any = None,
    prevalence: Any = None,
    methods: Any = None,
    extra: Any = None,
    exclude: Any = None,
    groups: Any = None,
    covariates: Any = None,
    replicates: int = 50,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    checkpoint: str | Path | None = None,
    progress: bool = True,
) -> Study:
    """Fit each method on many small samples, to see how cost falls as the sample grows.

    Parameters
    ----------
    X, y : features and labels to subsample
    population : GaussianPopulation or fitted estimator
        Simulate from this instead, which also reaches sizes beyond the data at hand.
    sizes : list of int, optional
        Training rows per class; with `groups`, subjects per class.
    costs, prevalence : optional
        Default: a fitted population's own; else errors of cost 1, at the sample's shares or equal ones.
    methods, extra, exclude, covariates
        As in `compare`. Default: "plugin-lda", "plugin-qda" and "conjugate".
    replicates : int
        Samples of each size. All methods see the same ones.
    n_jobs : int, optional
        Replicates to run at once. They go through joblib, so they run on a Dask cluster inside
        ``joblib.parallel_config(backend="dask")``, with the same results.
    checkpoint : path, optional
        A file that keeps each finished replicate. The same call resumes from it, also with more replicates.
    groups, level, random_state, progress
        As in `evaluate`.
    """
    chosen = choose_methods(STUDY_METHODS if methods is None else methods, extra, exclude, covariates)
    source = _source(X, y, groups, population, chosen.values())
    stakes = Stakes.parse(*own_stakes(population, costs, prevalence), source.classes, source.counts)
    if population is not None and own_stakes(population, costs, prevalence)[1] is None:
        stakes = replace(stakes, prevalence_source="the population's")
    sizes, seed = source.sizes(_sorted_sizes(sizes)), fixed_seed(random_state)
    models = {name: unfitted_copy(estimator, seed) for name, estimator in chosen.items()}
    wanted, level = range(check_count("replicates", replicates, 2)), check_level(level)

    file = None if checkpoint is None else Checkpoint(checkpoint, _digests(source, models, stakes, sizes, seed))
    finished = file.resume() if file else {}
    pending = [replicate for replicate in wanted if replicate not in finished]
    jobs = (
        delayed(for_this_user(_run_replicate))(source, models, stakes, sizes, seed, replicate) for replicate in pending
    )
    with Progress("Running the study", len(pending), progress) as bar:
        for replicate, records in Parallel(n_jobs, return_as="generator_unordered")(jobs):
            finished[replicate] = records
            if file:
                file.add(replicate, records)
            bar.advance()

    table = pd.DataFrame([record for replicate in wanted for record in finished[replicate]])
    if table["failure"].notna().all():
        raise ValueError(f"No method could be fitted at any size. {table['failure'].iloc[-1]}")
    table["failure"], details = table.pop("failure"), table.pop("details")
    best_cost = source.best_cost(stakes)
    return Study(table, stakes, source.description, source.unit, best_cost, level, seed, details, source.n_subjects)


def _source(X: Any, y: Any, groups: Any, population: Any, models: Iterable[Any]) -> Subsamples | Simulations:
    if population is None and X is not None and y is not None:
        labels = Labels.of_table(X, y, groups)
        return Subsamples(table_for(models, X), labels if labels.grouped else with_copies_grouped(X, labels))
    if population is not None and X is None and y is None and groups is None:
        return Simulations(population)
    raise ValueError("Give either X and y to subsample, or population= to simulate from, and not both.")


def _sorted_sizes(sizes: Any) -> list[int] | None:
    if sizes is None:
        return None
    return sorted({check_count("Each size", size, 2) for size in np.ravel(sizes).tolist()})


def _digests(
    source: Subsamples | Simulations, models: dict[str, Any], stakes: Stakes, sizes: list[int], seed: int
) -> dict[str, str]:
    return {
        "data": digest([source.fingerprint(), repr(source.classes)]),
        "methods": digest(list(models.items())),
        "costs": digest(stakes.costs.values.tolist()),
        "prevalence": digest(stakes.prevalence.tolist()),
        "sizes": str(sizes),
        "seed": str(seed),
        "package version": version("bayesdecide"),
    }


def _run_replicate(
    source: Subsamples | Simulations,
    models: dict[str, Any],
    stakes: Stakes,
    sizes: list[int],
    seed: int,
    replicate: int,
) -> tuple[int, Records]:
    """Its randomness comes from the seed and its own number, so it may run anywhere, in any order."""
    splits = source.splits(sizes, np.random.default_rng([seed, replicate]))
    return replicate, [
        {"replicate": replicate, "size": size, "method": name} | _score(model, split, stakes)
        for size, split in zip(sizes, splits, strict=True)
        for name, model in models.items()
    ]


def _score(model: Any, split: Split, stakes: Stakes) -> dict[str, Any]:
    if not np.isin(np.flatnonzero(stakes.prevalence), split.truth).all():
        return {"failure": "The training groups took every row of a class, so none was left to test."}
    fit = attempt(fit_and_predict, model, *split[:3], stakes.costs.classes, stakes.prevalence, split.groups)
    if fit.failure is not None:
        return {"failure": fit.failure}
    weights, costs = case_weights(split.truth, stakes.prevalence), stakes.costs.values
    scores = losses(fit.proba, split.truth, costs)
    actions = np.zeros(costs.shape)
    np.add.at(actions, (split.truth, best_action(fit.proba, costs)[0]), 1)
    details = {"rates": (actions / np.maximum(actions.sum(axis=1, keepdims=True), 1)).tolist()}
    if split.blocks is not None:
        cells, size = split.truth * MOST_BLOCKS + split.blocks, len(costs) * MOST_BLOCKS
        details["rows"] = np.bincount(cells, minlength=size).tolist()
        details |= {name: np.bincount(cells, loss.values, size).tolist() for name, loss in scores.items()}
    means = {name: float(weights @ loss.values) for name, loss in scores.items()}
    return means | {"warnings": len(fit.notes), "failure": None, "details": details}
