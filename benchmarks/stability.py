"""How much the default BayesianDiscriminant's probabilities move between two seeds, and whether mc_error knows.

python -m benchmarks.stability
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from bayesdecide import BayesianDiscriminant
from benchmarks.data import RDATASETS_SETS, SCIKIT_LEARN_SETS, load, small_sample


def gaps(name: str, size: int, covariance: str) -> pd.DataFrame:
    """For each held-out row, the largest gap in any class's probability, and the gap that mc_error implies."""
    X, y = load(name)
    train, test = small_sample(y, size, seed=100)
    first, second = (
        BayesianDiscriminant(covariance, random_state=seed, progress=False)
        .fit(X[train], y[train])
        .decide(X[test], interval=None)
        for seed in (0, 1)
    )
    gap = (first.filter(regex=r"^p_\d+$") - second.filter(regex=r"^p_\d+$")).abs().max(axis=1)
    implied = np.hypot(first["mc_error"], second["mc_error"])
    return pd.DataFrame({"set": name, "rows": size, "wide": X.shape[1] > len(train), "gap": gap, "implied": implied})


def summarise(rows: pd.DataFrame) -> pd.Series:
    gap, spread = rows["gap"], np.sqrt((rows["gap"] ** 2).mean() / (rows["implied"] ** 2).mean())
    return pd.Series({"mean": gap.mean(), "99%": gap.quantile(0.99), "worst": gap.max(), "gap/mc_error": spread})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", nargs="+", default=[*SCIKIT_LEARN_SETS, *RDATASETS_SETS])
    parser.add_argument("--covariance", default="partial")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    table = pd.concat(gaps(name, size, arguments.covariance) for name in arguments.sets for size in (5, 10, 20))
    overall = {"all": summarise(table), "fewer rows than features": summarise(table[table["wide"]])}
    print(pd.concat([table.groupby("set").apply(summarise), pd.DataFrame(overall).T]).round(4).to_string())
