"""Decision quality with default settings, beside the best of six peers and an earlier release. Prints Markdown.

python -m benchmarks.quality mixed [--unseen | --further] [--seeds N] [--lkj-seeds N]
python -m benchmarks.quality numeric --release DIR
python -m benchmarks.quality sparse --release DIR
python -m benchmarks.quality full

DIR is a checkout of the release to compare with, such as `git worktree add DIR 5b472b4` makes.
"""

import argparse
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.utils.parallel import Parallel, delayed

from bayesdecide import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant
from bayesdecide.arrays import Array
from benchmarks.data import FURTHER_SETS, MIXED_SETS, REFERENCE_SETS, SIMULATIONS, UNSEEN_SETS, load, small_sample
from benchmarks.scores import PEERS, balanced_scores, log_losses, markdown, peer_probabilities

SIZES = (5, 10, 20, 40)
# The priors were chosen on other splits and draws.
FIRST_SEED = 100
# Sampling more features than this takes up to minutes a fit.
MOST_LKJ_FEATURES = 30
# A loss or cost of exactly 0 would swamp a geometric mean.
LEAST_SCORE = 1e-3
RELEASE_SCRIPT = """
import pickle, sys, warnings
import numpy as np
from bayesdecide import ConjugateDiscriminant
warnings.simplefilter("ignore")
models = ((ConjugateDiscriminant(prevalence=np.full(y.max() + 1, 1 / (y.max() + 1))).fit(X, y), new)
          for X, y, new in pickle.load(sys.stdin.buffer))
pickle.dump([model.predict_proba(new) for model, new in models], sys.stdout.buffer)
"""


class Trial(NamedTuple):
    table: str
    rows: int
    seed: int
    X: pd.DataFrame
    y: Array
    new: pd.DataFrame
    truth: Array

    def record(self, method: str, proba: Array, **more: Any) -> dict[str, Any]:
        place = {"table": self.table, "rows": self.rows, "seed": self.seed, "method": method}
        return place | balanced_scores(proba, self.truth) | more


def trials(name: str, X: pd.DataFrame, y: Array, seeds: Sequence[int]) -> Iterator[Trial]:
    for rows in SIZES:
        for seed in seeds:
            train, test = small_sample(y, rows, seed)
            yield Trial(name, rows, seed, X.iloc[train], y[train], X.iloc[test], y[test])


def run(trial: Trial, peers: Sequence[str], with_lkj: bool) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    equal = np.full(trial.y.max() + 1, 1 / (trial.y.max() + 1))
    model = ConjugateDiscriminant(prevalence=equal).fit(trial.X, trial.y)
    records = [trial.record("conjugate", model.predict_proba(trial.new))]
    if with_lkj and len(model.features_) <= MOST_LKJ_FEATURES:
        lkj = BayesianDiscriminant(prevalence=equal, random_state=trial.seed, progress=False).fit(trial.X, trial.y)
        records.append(trial.record("lkj", lkj.predict_proba(trial.new), converged=lkj.diagnostics_.converged))
    return records + [trial.record(peer, peer_probabilities(peer, trial.X, trial.y, trial.new)) for peer in peers]


def run_release(folder: str, all_trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """In a process of its own, since it has this package's name."""
    given = pickle.dumps([(trial.X.to_numpy(), trial.y, trial.new.to_numpy()) for trial in all_trials])
    command, environment = [sys.executable, "-c", RELEASE_SCRIPT], os.environ | {"PYTHONPATH": "."}
    output = subprocess.run(command, input=given, stdout=subprocess.PIPE, cwd=folder, env=environment, check=True)
    return [
        trial.record("release", proba) for trial, proba in zip(all_trials, pickle.loads(output.stdout), strict=True)
    ]


def means_of(records: pd.DataFrame, score: str) -> pd.DataFrame:
    """As (table and rows, method)."""
    return records.pivot_table(score, ["table", "rows"], "method", sort=False).clip(lower=LEAST_SCORE)


def geometric_mean[Values: (pd.Series, pd.DataFrame)](values: Values) -> Values:
    return np.exp(np.log(values).groupby("rows").mean())


def joined(values: pd.Series, digits: int) -> str:
    return " / ".join(f"{value:.{digits}f}" for value in values)


def report(records: pd.DataFrame, peers: Sequence[str], with_means: bool) -> None:
    ratios, summary = {}, {}
    for score in ("log loss", "cost"):
        means = means_of(records, score)
        if peers:
            best = geometric_mean(means[peers]).idxmin(axis=1)
            rivals = np.array([means.loc[place, best[place[1]]] for place in means.index])
            ratios[f"{score} over {'the best peer' if len(peers) > 1 else peers[0]}"] = means["conjugate"] / rivals
            summary[f"best peer by {score}"] = " / ".join(best)
        if "release" in means:
            ratios[f"{score} over the release"] = means["conjugate"] / means["release"]
    if "converged" in records:
        paired = means_of(records.merge(records.query("method == 'lkj'")[["table", "rows", "seed"]]), "log loss")
        ratios["log loss of LKJ over conjugate"] = paired["lkj"] / paired["conjugate"]
        summary["LKJ fits that passed their checks"] = f"{records['converged'].sum()} of {records['converged'].count()}"
    summary = {name: joined(geometric_mean(values), 3) for name, values in ratios.items()} | summary
    ours = records.query("method == 'conjugate'").groupby("rows")[["overconfidence", "sure", "sure excess"]].mean()
    summary["overconfidence"] = joined(ours["overconfidence"], 3)
    summary["overconfidence when sure"] = joined(ours["sure excess"] / ours["sure"], 3)
    losses = geometric_mean(means_of(records, "log loss"))
    summary |= {f"log loss over {peer}": joined(losses["conjugate"] / losses[peer], 3) for peer in peers}
    if with_means:
        print(markdown(pd.DataFrame({" / ".join(map(str, SIZES)) + " rows per class": summary}), "over all tables"))
    by_table = {name: each.groupby("table", sort=False).agg(joined, 2) for name, each in ratios.items()}
    print(markdown(pd.DataFrame(by_table).fillna("-"), "table"))


def small_samples(arguments: argparse.Namespace) -> None:
    seeds, peers = range(FIRST_SEED, FIRST_SEED + arguments.seeds), [] if arguments.no_peers else PEERS
    if arguments.study == "sparse":
        peers = ["lasso"]
        chosen = [t for name, each in SIMULATIONS.items() for s in seeds for t in trials(name, *each.draw(s), [s])]
    elif arguments.study == "numeric":
        tables = {name: load(name) for name in arguments.sets or REFERENCE_SETS}
        chosen = [t for name, (X, y) in tables.items() for t in trials(name, pd.DataFrame(X), y, seeds)]
    else:
        studies = UNSEEN_SETS if arguments.unseen else FURTHER_SETS if arguments.further else MIXED_SETS
        chosen = [t for name in arguments.sets or studies for t in trials(name, *studies[name].read(), seeds)]
    jobs = (delayed(run)(trial, peers, trial.seed in seeds[: arguments.lkj_seeds]) for trial in chosen)
    records = [record for found in Parallel(n_jobs=-1)(jobs) for record in found]
    if arguments.release:
        records += run_release(arguments.release, chosen)
    report(pd.DataFrame(records), peers, with_means=arguments.study != "sparse")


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
    print(markdown(table.map("{:.3f}".format).replace("nan", "-"), "table"))
    for method in behind:
        print(f"{method} is behind by more than 5% and 0.01 on: {', '.join(behind.index[behind[method]]) or 'none'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=["mixed", "numeric", "sparse", "full"])
    parser.add_argument("--sets", nargs="+", help="only these tables")
    parser.add_argument("--unseen", action="store_true", help="the mixed tables that played no part in the design")
    parser.add_argument("--further", action="store_true", help="the further mixed tables of the design")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--lkj-seeds", type=int, default=0, help="also fit BayesianDiscriminant for so many seeds")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--release", metavar="DIR", help="compare with the release in DIR, on numeric tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.study == "full":
        all_rows(arguments.sets or REFERENCE_SETS, arguments.lkj_seeds > 0)
    else:
        small_samples(arguments)
