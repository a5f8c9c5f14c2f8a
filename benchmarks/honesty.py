"""Whether the figures that the product prints can be believed, by simulation from known populations.

python -m benchmarks.honesty [PART ...] [--samples N]

Each cell is the mean over the populations, and in brackets the worst of them, at 5, 10 and 20 rows per class.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing import Pool

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_limits

import bayesdecide as bd
from bayesdecide.arrays import Array
from bayesdecide.evaluation import calibration_curve
from bayesdecide.plots.parameters import correlation_limits

SIZES, NEW_ROWS = (5, 10, 20), 2000
EVEN = {"prevalence": [0.5, 0.5]}

type Findings = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Case:
    """Two Gaussian classes this Mahalanobis distance apart, with features that are correlated by 0.3."""

    distance: float
    p: int

    @property
    def population(self) -> bd.GaussianPopulation:
        covariance, gap = 0.7 * np.eye(self.p) + 0.3, np.random.default_rng(self.p).normal(size=self.p)
        gap *= self.distance / np.sqrt(gap @ np.linalg.solve(covariance, gap))
        return bd.GaussianPopulation([np.zeros(self.p), gap], covariance)

    def true_proba(self, X: Array) -> Array:
        laws = map(multivariate_normal, self.population.means, self.population.covariances)
        return softmax([law.logpdf(X) for law in laws], axis=0)[1]


CASES = [Case(0, 10), Case(1, 3), Case(2, 2), Case(2, 6), Case(3, 4)]


def covers(low: Array, high: Array, truth: Array) -> float:
    """An interval that is not given claims nothing, and is not counted."""
    is_given = ~np.isnan(np.asarray(low + truth, dtype=float))
    return float(np.mean(((low <= truth + 1e-9) & (truth <= high + 1e-9))[is_given])) if is_given.any() else np.nan


def printed_error(case: Case, size: int, seed: int) -> Findings:
    """The leave-one-out error that `fit` prints, less the fitted rule's true one."""
    (X, y), (new, truth) = case.population.sample(size, seed), case.population.sample(NEW_ROWS, seed + 10**6)
    holed = np.where(np.random.default_rng(seed).random(X.shape) < 0.15, np.nan, X)
    fits = {"conjugate": (bd.ConjugateDiscriminant(), X), "plug-in LDA": (bd.PluginDiscriminant(), X)}
    if seed % 4 == 0:
        fits["conjugate, 15% holes"] = bd.ConjugateDiscriminant(), holed
    for name, (model, rows) in fits.items():
        if name != "plug-in LDA" or 2 * size > case.p + 3:
            printed = np.mean(model.fit(rows, y).loo_proba(rows, y).argmax(axis=1) != y)
            yield f"Printed less true error: {name}", printed - np.mean(model.predict(new) != truth)


def lkj(case: Case, size: int, seed: int) -> Findings:
    """The same error for the LKJ model, and its intervals."""
    (X, y), (new, truth) = case.population.sample(size, seed), case.population.sample(NEW_ROWS, seed + 10**6)
    model = bd.BayesianDiscriminant(random_state=seed, progress=False, chains=2, **EVEN).fit(X, y)
    printed = np.mean(model.loo_proba(X, y).argmax(axis=1) != y)
    yield "Printed less true error: LKJ", printed - np.mean(model.predict(new) != truth)
    yield from _credible("LKJ", model, case, new[::100])


def credible(case: Case, size: int, seed: int) -> Findings:
    """The 90% intervals of the conjugate model."""
    (X, y), (new, truth) = case.population.sample(size, seed), case.population.sample(NEW_ROWS, seed + 10**6)
    model = bd.ConjugateDiscriminant(**EVEN).fit(X, y)
    yield from _credible("conjugate", model, case, new[::100])
    risks = model.error_rate_draws(draws=120, rows=256)["risk"].quantile([0.05, 0.95]).to_numpy()
    error = np.mean(model.predict(new) != truth) if case.distance else 0.5  # Without a signal it is known exactly.
    yield "90%: risk from `error_rate_draws`", covers(*risks[:, None], error)


def _credible(name: str, model: bd.ConjugateDiscriminant, case: Case, new: Array) -> Findings:
    table, population = model.decide(new), case.population
    yield f"90%: a case's probability, {name}", covers(table["p_1_low"], table["p_1_high"], case.true_proba(new))
    slopes, table = np.linalg.solve(population.covariances[0], population.means[1]), bd.coefficients(model, draws=480)
    yield f"90%: coefficients, {name}", covers(table["low"], table["high"], slopes)
    covariances, scatter = model.parameter_draws(480)[1][:, 0], model.moments_.scatter(0)
    draws, sample = (each[..., 0, 1] / np.sqrt(each[..., 0, 0] * each[..., 1, 1]) for each in (covariances, scatter))
    yield f"90%: a correlation's posterior, {name}", covers(*np.quantile(draws, [[0.05], [0.95]]), 0.3)
    low, _, high = correlation_limits(draws[:, None], sample, model.class_counts_[0] - 1)
    yield f"90%: a correlation as plotted, {name}", covers(low, high, 0.3)


def prevalence(case: Case, size: int, seed: int) -> Findings:
    """500 new rows, of which 20% are of the second class."""
    X, y = case.population.sample(size, seed)
    new, n_second = case.population.sample(500, seed + 10**6)[0], np.random.default_rng(seed).binomial(500, 0.2)
    new = new[n_second : 500 + n_second]
    for name, model in {"conjugate": bd.ConjugateDiscriminant(), "plug-in LDA": bd.PluginDiscriminant()}.items():
        if name == "conjugate" or 2 * size > case.p + 5:
            table = bd.estimate_prevalence(model.fit(X, y), new)[1:]
            yield f"95%: prevalence, {name}", covers(table["low"], table["high"], 0.2)
    table = bd.estimate_prevalence(
        model := bd.ConjugateDiscriminant().fit(X, y), new, held_out=bd.evaluate(model, X, y, cv=5)
    )
    yield "95%: prevalence, from held-out rows", covers(table["low"][1:], table["high"][1:], 0.2)


def scores(case: Case, size: int, seed: int) -> Findings:
    """Cross-validated intervals, against the true scores of the rules fitted to all the rows."""
    (X, y), (new, truth) = case.population.sample(size, seed), case.population.sample(NEW_ROWS, seed + 10**6)
    stakes = {"costs": [1, 4], "positive": 1, **EVEN}
    models = {"bayes": bd.ConjugateDiscriminant(), "classical": bd.PluginDiscriminant()}
    result = bd.compare(X, y, methods=models, progress=False, random_state=seed, **stakes)
    true = {
        name: bd.evaluate_proba(truth, models[name].fit(X, y).predict_proba(new), **stakes) for name in result.results
    }
    for name, rule in true.items():
        found, wanted = result[name].to_frame(), rule.to_frame()["estimate"]
        for score in found.index:
            yield f"95%: {score}, {name}", covers(*found.loc[[score], ["low", "high"]].to_numpy().T, wanted[score])
    bins = calibration_curve(result["bayes"])
    shares = calibration_curve(true["bayes"]).pipe(lambda curve: curve["observed"].set_axis(curve["predicted"] // 0.2))
    yield (
        "95%: calibration bins, bayes",
        covers(bins["low"], bins["high"], shares.reindex(bins["predicted"] // 0.2).to_numpy()),
    )
    for row in result.differences.itertuples():
        gap = true[row.method].mean(row.score) - true[row.against].mean(row.score)
        yield f"95%: difference in {row.score}", float(row.low <= gap <= row.high)


@cache
def _true_study(case: Case, sizes: tuple[int, ...]) -> bd.Study:
    methods = ["plugin-lda", "predictive-lda"]
    return bd.study(population=case.population, methods=methods, sizes=sizes, replicates=200, progress=False)


def pilots(case: Case, size: int, seed: int) -> Findings:
    """A study of a pilot table, against the population's own curve. The margin is 0.05."""
    if 2 * (size * 4 // 5) < case.p + 3:
        return
    X, y = case.population.sample(size, seed)
    result = bd.study(X, y, methods=["plugin-lda", "predictive-lda"], replicates=20, random_state=seed, progress=False)
    curve, gaps = result.curve(), result.differences()
    true = _true_study(case, tuple(curve["size"].unique().tolist()))
    yield "95%: a pilot's learning curve", covers(curve["low"], curve["high"], true.curve()["mean"])
    yield "95%: a pilot's differences", covers(gaps["low"], gaps["high"], true.differences()["difference"])
    found = result.sample_size(0.05).loc["plugin-lda"]
    needed = _true_study(case, (2, 3, 5, 8, 12, 20, 40, 80)).sample_size(0.05).loc["plugin-lda", "size"]
    is_low_enough = found["low"] <= max(needed, curve.query("failed == 0")["size"].min())
    yield "95%: a pilot's sample size", float(is_low_enough and not found["high"] < needed)


def new_cohort(case: Case, size: int, seed: int) -> Findings:
    """`validate` on so many new rows per class, of a rule from 20 per class."""
    model = bd.ConjugateDiscriminant(costs=[1, 2], **EVEN).fit(*case.population.sample(20, seed))
    found, true = (
        bd.validate(model, *case.population.sample(n, seed + 10**6 + n)).to_frame() for n in (size, NEW_ROWS)
    )
    for score in found.index:
        yield (
            f"95%: {score}, new cohort",
            covers(*found.loc[[score], ["low", "high"]].to_numpy().T, true["estimate"][score]),
        )


PARTS = {part.__name__: part for part in (printed_error, credible, lkj, prevalence, scores, new_cohort, pilots)}


def _run(part: Callable[[Case, int, int], Findings], case: Case, size: int, samples: int) -> list[tuple]:
    warnings.simplefilter("ignore")
    return [(name, size, str(case), value) for seed in range(samples) for name, value in part(case, size, seed)]


def _cell(means: pd.Series, name: str) -> str:
    worst = means.loc[means.abs().idxmax()] if name.startswith("Printed") else means.min()
    return f"{means.mean():.2f} ({worst:.2f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=[*PARTS])
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--each", action="store_true", help="also show each population")
    given = parser.parse_args()
    jobs = [(PARTS[name], case, size) for name in given.parts or PARTS for case in CASES for size in given.sizes]
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        found = pool.starmap(partial(_run, samples=given.samples), jobs, chunksize=1)
    table = pd.DataFrame([row for rows in found for row in rows], columns=["figure", "size", "case", "value"])
    means = table.groupby(["figure", "size", "case"], sort=False)["value"].mean().dropna()
    for name, own in means.groupby("figure", sort=False):
        print(f"| {name} | " + " | ".join(_cell(each, str(name)) for _, each in own.groupby("size")) + " |")
    if given.each:
        print(means.unstack("case").round(2).to_string())
