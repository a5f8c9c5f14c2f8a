"""Replicates, detection limits, wild cells and covariates, on simulated and on public tables.

python -m benchmarks.study_tables [replicates] [limits] [wild] [covariates] [--lkj]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, softmax
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant
from bayesdecide.arrays import Array

type Maker = Callable[..., Any]


def log_loss(proba: Array, y: Array) -> float:
    return float(-np.log(np.maximum(proba[np.arange(len(y)), y], 1e-15)).mean())


def replicates(make: Maker, seeds: int) -> pd.DataFrame:
    """Three rows a subject. Subjects vary with sd 1 and correlation 0.3, and classes lie at a drawn distance."""
    records = []
    for per_class, p, noise, seed in product((5, 10, 20), (4, 10, 30), (0, 0.05, 0.3, 1), range(seeds)):
        rng, n = np.random.default_rng([per_class, p, seed]), 2 * per_class
        y, between = np.arange(n + 200) % 2, 0.7 * np.eye(p) + 0.3
        gap = np.linalg.cholesky(between) @ rng.normal(size=p) * rng.uniform(0.5, 3) / np.sqrt(p)
        effects = rng.multivariate_normal(np.zeros(p), between, len(y)) + np.outer(y - 0.5, gap)
        X, subjects = effects.repeat(3, axis=0) + noise * rng.normal(size=(3 * len(y), p)), np.arange(len(y)).repeat(3)
        train, new = slice(3 * n), X[3 * n :]
        single = make().fit(X[train][::3], y[:n])
        declared, undeclared = (make().fit(X[train], y[:n].repeat(3), groups=each) for each in (subjects[train], None))
        record = {"subjects per class": per_class, "features": p, "noise": noise}
        for name, model in [("single", single), ("declared", declared), ("undeclared", undeclared)]:
            record[name] = log_loss(model.predict_proba(new[::3]), y[n:])
        for name, size, rows, groups in [("row", 1, new[::3], None), ("subject", 3, new, subjects[3 * n :])]:
            table = declared.decide(rows, prevalence=[0.5, 0.5], groups=groups)
            slopes = np.linalg.solve(between + noise**2 / size * np.eye(p), gap)
            truth = expit(rows.reshape(-1, size, p).mean(axis=1) @ slopes)
            record[f"cover, a {name}"] = ((table["p_1_low"] <= truth) & (truth <= table["p_1_high"])).mean()
        records.append(record | {"by subject": log_loss(table[["p_0", "p_1"]].to_numpy(), y[n:])})
    table = pd.DataFrame(records)
    by = [table.groupby(name).mean().iloc[:, 2:].rename(f"{name} {{}}".format) for name in table.columns[:3]]
    cells = table.groupby(list(table.columns[:3])).mean()
    means = pd.concat([*by, cells.mean().to_frame("all").T])
    for name in ("declared", "undeclared", "by subject"):
        means[name] /= means["single"]
        means.loc["worst of the 36", name] = (cells[name] / cells["single"]).max()
    return means


def limits(make: Maker, seeds: int) -> pd.DataFrame:
    """P(class given a cell past its limit), less the exact value. Logs are normal with sd 1, and one sd apart."""
    records = []
    for per_class, p, share, side, seed in product((40, 100, 500), (1, 3), (0.2, 0.4, 0.6), "<>", range(seeds)):
        rng, y = np.random.default_rng([per_class, p, seed]), np.arange(2 * per_class) % 2
        logs = rng.multivariate_normal(np.zeros(p), 0.5 * np.eye(p) + 0.5, len(y)) + y[:, None]
        sign = 1 if side == "<" else -1
        cut = 0.5 + sign * stats.norm.ppf(share) * np.sqrt(1.25)
        exact = softmax(stats.norm.logcdf(sign * (cut - np.arange(2))))[1]
        record = {"rows per class": per_class, "censored": f"{share:.0%} {'below' if side == '<' else 'above'}"}
        for name, model, scale in [("Bayes", make(), np.exp), ("LDA on logs", PluginDiscriminant(), np.asarray)]:
            cell = f"{side}{scale(cut)}"
            model.fit(np.where(sign * (logs - cut) < 0, cell, scale(logs).astype(object)), y)
            record[name] = model.predict_proba([[cell] + [np.nan] * (p - 1)])[0, 1] - exact
        records.append(record | {"counting": y[sign * (logs[:, 0] - cut) < 0].mean() - exact})
    errors = pd.DataFrame(records).groupby(["rows per class", "censored"])
    return errors.mean().add_suffix(", bias").join(errors.agg(lambda x: x.abs().mean()).add_suffix(", mean error"))


def wild(make: Maker, seeds: int) -> pd.DataFrame:
    """Log loss over the clean fit's, where one mistyped cell lies 10 or more sd from its class."""
    rng, y = np.random.default_rng(0), np.arange(2000) % 2
    tables = {"normal": (rng.normal(11, 1, (2000, 3)) + np.outer(y, [4, 0, 0]), y)}
    tables["log-normal"] = np.exp(0.5 * rng.normal(size=(2000, 3)) + np.outer(y, [1, 0.3, 0])), y
    tables |= {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}
    tables["breast cancer"] = load_breast_cancer(return_X_y=True)
    records = []
    for (name, (X, y)), per_class, seed in product(tables.items(), (5, 10, 30), range(seeds)):
        rng = np.random.default_rng(seed)
        train = np.concatenate([rng.permutation(np.flatnonzero(y == k))[:per_class] for k in np.unique(y)])
        test = np.setdiff1d(np.arange(len(y)), train)[:: len(y) // 400 + 1]
        clean = log_loss(make().fit(X[train], y[train]).predict_proba(X[test]), y[test])
        members, spread = y[train], np.array([X[y == k].std(axis=0) for k in np.unique(y)])
        centres = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
        for factor in (1000, 10, 0.01):
            far = np.argwhere(np.abs(factor * X[train] - centres[members]) >= 10 * spread[members])
            if len(far):
                typed = X[train]
                typed[tuple(rng.choice(far))] *= factor
                model = make().fit(typed, members)
                record = {"table": name, "rows per class": per_class, "factor": factor, "clean": clean}
                record["mistyped"] = log_loss(model.predict_proba(X[test]), y[test])
                records.append(record | {"named": any("wild" in note for note in model.notes_)})
    means = pd.DataFrame(records).groupby(["table", "factor", "rows per class"]).mean()
    ratios, named = (means["mistyped"] / means["clean"]).unstack(), means["named"].unstack()
    return ratios.add_suffix(" rows").join(named.add_prefix("named at "))


def covariates(make: Maker, seeds: int) -> pd.DataFrame:
    """Age differs by one sd between the classes in training, and not among new cases. It shifts every feature."""
    records = []
    for per_class, p, seed in product((5, 10, 20, 40), (3, 20), range(seeds)):
        rng, n = np.random.default_rng([per_class, p, seed]), 2 * per_class
        y = np.arange(n + 400) % 2
        age = rng.normal(size=len(y)) + np.where(np.arange(len(y)) < n, y, 0.5)
        plain = rng.normal(size=(len(y), p)) + np.outer(y, rng.normal(size=p) * 2 / np.sqrt(p))
        X = np.column_stack([age, plain + np.outer(age, rng.normal(size=p))])
        fits = {
            "adjusted": (make(covariates=[0]), X),
            "age as a feature": (make(), X),
            "no effect of age": (make(), plain),
        }
        losses = {
            name: log_loss(m.fit(rows[:n], y[:n]).predict_proba(rows[n:]), y[n:]) for name, (m, rows) in fits.items()
        }
        records.append({"rows per class": per_class, "features": p} | losses)
    return pd.DataFrame(records).groupby(["features", "rows per class"]).mean()


PARTS = {part.__name__: part for part in (replicates, limits, wild, covariates)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--lkj", action="store_true", help="use BayesianDiscriminant, not ConjugateDiscriminant")
    parser.add_argument("--seeds", type=int, default=12)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    make = partial(BayesianDiscriminant, random_state=0, progress=False) if options.lkj else ConjugateDiscriminant
    for name in options.parts or PARTS:
        print(f"\n{name}: {PARTS[name].__doc__}\n{PARTS[name](make, options.seeds).round(3).to_string()}", flush=True)
