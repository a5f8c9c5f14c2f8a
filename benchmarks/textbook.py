"""The peer of the LKJ path: a model from models/, sampled as a PyMC user would.

    python -m benchmarks.textbook SET COVARIANCE [--repeat SECONDS]

With --repeat it warms up first, then prints the seconds and least effective sample size of one more fit,
or ends without a word if that takes longer than SECONDS.
"""

import argparse
import signal
import time
from typing import Any

import pymc as pm

from bayesdecide.models.partial import partial_model
from bayesdecide.models.separate import separate_model
from bayesdecide.models.shared import shared_model
from benchmarks.data import least_ess, load

MODELS = {"shared": shared_model, "separate": separate_model, "partial": partial_model}


def fit(name: str, covariance: str, **options: Any) -> Any:
    with MODELS[covariance](*load(name)):
        return pm.sample(chains=4, nuts_sampler="nutpie", random_seed=0, progressbar=False, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("covariance")
    parser.add_argument("--repeat", type=int)
    arguments = parser.parse_args()
    if arguments.repeat:
        fit(arguments.name, arguments.covariance, draws=2, tune=2)
        signal.alarm(arguments.repeat)
    start = time.perf_counter()
    trace = fit(arguments.name, arguments.covariance)
    seconds = time.perf_counter() - start
    if arguments.repeat:
        signal.alarm(0)
        print(seconds, least_ess(trace, ["mu", "cov"]))
