"""Decision quality with default settings, beside tuned logistic regression and shrinkage LDA.

python -m benchmarks.quality small [--unseen] [--no-lkj] [--seeds N]
python -m benchmarks.quality full
"""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant, SamplingWarning
from bayesdecide.arrays import Array
from benchmarks.data import REFERENCE_SETS, UNSEEN_SETS, load, small_sample

SIZES = (5, 10, 20)


def tuned_logistic(y: Array) -> Any:
    folds = int(min(5, np.bincount(y).min()))
    search = LogisticRegressionCV(scoring="neg_log_loss", cv=folds, class_weight="balanced", max_iter=1000)
    return make_pipeline(StandardScaler(), search)


def log_losses(proba: Array, y: Array) -> Array:
    return -np.log(np.maximum(proba[np.arange(len(y)), y], 1e-15))


def balanced_scores(proba: Array, y: Array) -> dict[str, float]:
    """Class-balanced log loss, and cost where missing each class in turn costs 10 and other errors 1."""
    n_classes = proba.shape[1]
    weights = 1 / np.bincount(y)[y] / n_classes
    costs = [weights @ (miss[y] * ((proba * miss).argmax(axis=1) != y)) for miss in 1 + 9 * np.eye(n_classes)]
    return {"log loss": weights @ log_losses(proba, y), "cost": float(np.mean(costs))}


def small_samples(names: list[str], seeds: int, with_lkj: bool) -> None:
    records = []
    for name in names:
        X, y = load(name)
        equal = np.full(y.max() + 1, 1 / (y.max() + 1))
        for size, seed in [(size, seed) for size in SIZES for seed in range(seeds)]:
            train, test = small_sample(y, size, seed)
            models = {
                "logistic": tuned_logistic(y[train]),
                "shrinkage": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto", priors=equal),
                "conjugate": ConjugateDiscriminant(prevalence=equal),
            }
            if with_lkj:
                models["lkj"] = BayesianDiscriminant(prevalence=equal, random_state=seed, progress=False)
            for method, model in models.items():
                scores = balanced_scores(model.fit(X[train], y[train]).predict_proba(X[test]), y[test])
                unconverged = method == "lkj" and not model.diagnostics_.converged
                records.append({"set": name, "rows": size, "method": method, "unconverged": unconverged, **scores})
    table = pd.DataFrame(records)
    pairs = [("conjugate", "logistic"), ("conjugate", "shrinkage")]
    pairs += [("lkj", "conjugate"), ("lkj", "logistic"), ("lkj", "shrinkage")] * with_lkj
    for score in ("log loss", "cost"):
        means = table.pivot_table(score, ["set", "rows"], "method")
        # A cost of exactly 0 would swamp a geometric mean.
        means = means.clip(lower=1e-3)
        ratios = pd.DataFrame({f"{ours}/{peer}": means[ours] / means[peer] for ours, peer in pairs})
        print(f"\n{score}: ratio by set\n{ratios.unstack().round(2).to_string()}")
        print(f"\n{score}: geometric mean\n{np.exp(np.log(ratios).groupby('rows').mean()).T.round(3).to_string()}")
    print(f"\nLKJ fits that failed their checks: {table['unconverged'].sum()}")


def all_rows(names: list[str], with_lkj: bool) -> None:
    """Log loss over 5 folds repeated twice, against the better of plug-in LDA and QDA."""
    models = {"LDA": PluginDiscriminant(), "QDA": PluginDiscriminant("separate"), "conjugate": ConjugateDiscriminant()}
    if with_lkj:
        models["lkj"] = BayesianDiscriminant(random_state=0, progress=False)
    table = pd.DataFrame(index=names, columns=list(models), dtype=float)
    for name in names:
        X, y = load(name)
        folds = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(X, y))
        for method, model in models.items():
            try:
                losses = [log_losses(model.fit(X[a], y[a]).predict_proba(X[b]), y[b]) for a, b in folds]
            except ValueError:  # QDA cannot fit every set.
                if method != "QDA":
                    raise
            else:
                table.loc[name, method] = np.concatenate(losses).mean()
    best = table[["LDA", "QDA"]].min(axis=1)
    behind = table.iloc[:, 2:].gt(best + np.maximum(0.05 * best, 0.01), axis=0)
    print(table.round(3).to_string())
    for method in behind:
        print(f"{method} is behind by more than 5% and 0.01 on: {', '.join(behind.index[behind[method]]) or 'none'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["small", "full"])
    parser.add_argument("--sets", nargs="+", default=REFERENCE_SETS)
    parser.add_argument("--unseen", action="store_true", help="use tables that played no part in the design")
    parser.add_argument("--no-lkj", action="store_true")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.simplefilter("always", SamplingWarning)
    sets = list(UNSEEN_SETS) if arguments.unseen else arguments.sets
    if arguments.study == "small":
        small_samples(sets, arguments.seeds, not arguments.no_lkj)
    else:
        all_rows(sets, not arguments.no_lkj)
