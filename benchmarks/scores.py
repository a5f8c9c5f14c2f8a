"""The scores of the quality benchmarks, their peers, and their tables in Markdown."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bayesdecide.arrays import Array

SURE, TREES = 0.9, 100
PEERS = ["forest", "ridge 0.1", "ridge 0.3", "ridge 1", "tuned logistic", "shrinkage LDA"]


def tuned_logistic(y: Array, **options: Any) -> Any:
    folds = int(min(5, np.bincount(y).min()))
    search = LogisticRegressionCV(scoring="neg_log_loss", cv=folds, class_weight="balanced", max_iter=1000, **options)
    return make_pipeline(StandardScaler(), search)


def peer_probabilities(name: str, train: pd.DataFrame, y: Array, test: pd.DataFrame) -> Array:
    """On dummy-coded, mean-filled and standardised columns, with classes weighted equally."""
    train = pd.get_dummies(train).astype(float)
    train = train.loc[:, train.std() > 0]
    test = pd.get_dummies(test).astype(float).reindex(columns=train.columns, fill_value=0)
    seen, new = (((rows - train.mean()) / train.std(ddof=0)).fillna(0).to_numpy() for rows in (train, test))
    n_classes = y.max() + 1
    match name.split():
        case ["forest"]:  # Half a vote for each class keeps it from certainty.
            forest = RandomForestClassifier(TREES, class_weight="balanced", random_state=0).fit(seen, y)
            return (TREES * forest.predict_proba(new) + 0.5) / (TREES + n_classes / 2)
        case ["ridge", strength]:
            model = LogisticRegression(C=float(strength), class_weight="balanced")
        case ["lasso"]:
            model = tuned_logistic(y, Cs=np.logspace(-2, 2, 10), l1_ratios=[1], solver="liblinear", random_state=0)
        case ["tuned", "logistic"]:
            model = tuned_logistic(y)
        case _:
            model = LinearDiscriminantAnalysis("lsqr", shrinkage="auto", priors=np.full(n_classes, 1 / n_classes))
    return model.fit(seen, y).predict_proba(new)


def log_losses(proba: Array, y: Array) -> Array:
    return -np.log(np.maximum(proba[np.arange(len(y)), y], 1e-15))


def balanced_scores(proba: Array, y: Array) -> dict[str, float]:
    """Means with classes weighted equally. For the cost, missing each class in turn costs 10 and other errors 1."""
    n_classes, top = proba.shape[1], proba.max(axis=1)
    weights = 1 / np.bincount(y)[y] / n_classes
    costs = [weights @ np.where((proba * miss).argmax(axis=1) == y, 0, miss[y]) for miss in 1 + 9 * np.eye(n_classes)]
    excess, is_sure = np.where(proba.argmax(axis=1) == y, top - 1, top), top > SURE
    return {
        "log loss": weights @ log_losses(proba, y),
        "cost": float(np.mean(costs)),
        "overconfidence": weights @ excess,
        "sure": weights[is_sure].sum(),
        "sure excess": weights[is_sure] @ excess[is_sure],
    }


def markdown(cells: pd.DataFrame, corner: str) -> str:
    lines = [[corner, *cells.columns], ["---"] * (1 + cells.shape[1]), *cells.itertuples()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
