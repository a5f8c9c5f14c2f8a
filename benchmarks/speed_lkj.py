"""The LKJ path beside the textbook PyMC models, and beside SciPy on the same draws."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import softmax

from bayesdecide import BayesianDiscriminant
from bayesdecide.arrays import Array
from benchmarks.data import least_ess, load
from benchmarks.timing import ROOT, Result, best_time, process, race, simulated

TEXTBOOK_DRAWS, TARGET = 4000, 50
# The textbook model is stopped once the target is shown, but within these limits.
SHORTEST_CAP, LONGEST_CAP = 25, 90
OURS = (
    "import sys, bayesdecide as b, benchmarks.data as d; b.BayesianDiscriminant(sys.argv[2]).fit(*d.load(sys.argv[1]))"
)


def textbook_repeat_fit(name: str, covariance: str, cap: int = SHORTEST_CAP) -> tuple[float, float, bool]:
    """Seconds, least ESS, and whether it was stopped. A stopped fit is credited with all its draws."""
    command = [sys.executable, "-m", "benchmarks.textbook", name, covariance, "--repeat", str(cap)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode == -signal.SIGALRM:
        return cap, TEXTBOOK_DRAWS, True
    done.check_returncode()
    seconds, ess = map(float, done.stdout.split())
    return seconds, ess, False


def repeat_fits() -> Iterator[Result]:
    """Ratios are of effective draws per second. Our time includes building `posterior_`."""
    for covariance in ("shared", "separate", "partial"):
        for name in ("synth_train", "iris", "pima_train", "wine", "wdbc"):
            (X, y), model = load(name), BayesianDiscriminant(covariance, random_state=0, progress=False)
            ours = race("", "", partial(lambda model, X, y: model.fit(X, y).posterior_, model, X, y))
            checks = model.diagnostics_
            ess = min(checks.ess, least_ess(model.posterior_, ["mu", "sd", "corr"]))
            job = f"Repeat fit, {covariance}"
            size = f"{name}, {X.shape[1]} features (ESS {ess:.0f}, R-hat {checks.r_hat:.3f}, {checks.divergences} div.)"
            needed = int(1.05 * TARGET * TEXTBOOK_DRAWS * ours.seconds / ess) + 1
            if needed > LONGEST_CAP:  # No affordable run of the peer could show the target.
                yield Result(job, size, ours.seconds, ours.megabytes)
                continue
            seconds, peer_ess, stopped = textbook_repeat_fit(name, covariance, max(needed, SHORTEST_CAP))
            ratio = ess / ours.seconds / (peer_ess / seconds)
            peer = "Textbook" if stopped else f"Textbook (ESS {peer_ess:.0f})"
            yield Result(job, size, ours.seconds, ours.megabytes, peer, seconds, TARGET, ratio, stopped)


def start_up() -> Iterator[Result]:
    """Whole processes. The first pair fills the caches, and the last meets a new number of features."""
    for covariance in ("shared", "partial"):
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
            for name, caches, target in [("iris", "empty", 3), ("iris", "warm", 5), ("wine", "warm", 5)]:
                own = process(["-c", OURS, name, covariance], 1, **_caches_in(ours))
                peer, _ = process(["-m", "benchmarks.textbook", name, covariance], 1, **_caches_in(theirs))
                yield Result(f"New process, {covariance}, {caches} caches", name, *own, "Textbook", peer, target)


def use() -> Iterator[Result]:
    model = BayesianDiscriminant(random_state=0, progress=False)
    for n_rows in (300, 10_000, 1_000_000):
        X, y, size = simulated(n_rows, 10, 3)
        yield race("Fit", size, partial(model.fit, X, y))
    for covariance, n_train, p, n_classes in [("partial", 150, 4, 3), ("shared", 40, 10, 2), ("partial", 200, 30, 2)]:
        X, y, size = simulated(10_000, p, n_classes)
        model.set_params(covariance=covariance).fit(X[:n_train], y[:n_train])
        size = f"{size}; {covariance}, fitted to {n_train}"
        loop = best_time(partial(_scipy_loop, X, *model.parameter_draws(model.diagnostics_.n_draws)))
        for method in (model.predict_proba, model.decide):
            ours = race(f"`{method.__name__}`", size, partial(method, X))
            yield replace(ours, peer="SciPy loop", peer_seconds=loop, target=10)
    X, y, size = simulated(300, 10, 3)
    yield race("`loo_proba`", size, partial(model.fit(X, y).loo_proba, X, y))


def _scipy_loop(X: Array, means: Array, covariances: Array) -> Array:
    total = np.zeros((means.shape[1], len(X)))
    for draw, k in np.ndindex(means.shape[:2]):
        total[k] += stats.multivariate_normal(means[draw, k], covariances[draw, k]).pdf(X)
    return softmax(np.log(total), axis=0).T


def _caches_in(folder: str) -> dict[str, str]:
    return {"PYTENSOR_FLAGS": f"base_compiledir={folder}", "NUMBA_CACHE_DIR": folder}
