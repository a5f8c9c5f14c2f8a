"""The plug-in and conjugate estimators beside scikit-learn."""

from collections.abc import Iterator
from functools import partial

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from bayesdecide import ConjugateDiscriminant, PluginDiscriminant, Prior
from benchmarks.scores import tuned_logistic
from benchmarks.timing import Result, race, simulated

PEERS = {
    "LDA": {f"scikit-learn {name}": LinearDiscriminantAnalysis(solver=name) for name in ("svd", "lsqr", "eigen")},
    "QDA": {f"scikit-learn {name}": QuadraticDiscriminantAnalysis(solver=name) for name in ("svd", "eigen")},
}


def plugin() -> Iterator[Result]:
    for name, covariance in [("LDA", "shared"), ("QDA", "separate")]:
        model, peers = PluginDiscriminant(covariance), PEERS[name]
        for shape in [(150, 4, 3), (10_000, 10, 3), (10_000, 100, 3), (10_000, 10, 30), (1_000_000, 10, 3)]:
            X, y, size = simulated(*shape)
            is_large = len(X) >= 10_000
            fits = {solver: partial(peer.fit, X, y) for solver, peer in peers.items()}
            yield race(f"{name} fit", size, partial(model.fit, X, y), fits, 1 + is_large)
            for rows, words in [(X, size)] + [(X[:1], "1 row")] * (not is_large):
                predictions = {solver: partial(peer.predict_proba, rows) for solver, peer in peers.items()}
                target = 2 if name == "QDA" and is_large else 1
                yield race(f"{name} `predict_proba`", words, partial(model.predict_proba, rows), predictions, target)
        X, y, size = simulated(1000, 10, 3)
        peer = peers["scikit-learn eigen"]
        refits = {
            "`cross_val_predict`": partial(cross_val_predict, peer, X, y, cv=LeaveOneOut(), method="predict_proba")
        }
        yield race(
            f"{name} fit and `loo_proba`", size, lambda m=model, X=X, y=y: m.fit(X, y).loo_proba(X, y), refits, 200
        )
        yield race(f"{name} `decide`", size, partial(model.decide, X))
        yield race(f"{name} `error_rates`", size, model.error_rates)


def conjugate() -> Iterator[Result]:
    model = ConjugateDiscriminant()
    for shape in [(10, 4, 2), (40, 30, 2), (200, 2, 2), (200, 10, 2), (200, 60, 2), (300, 100, 3), (1000, 10, 10)]:
        X, y, size = simulated(*shape)
        # The first prediction finishes the fit, so it is timed with it.
        fit = partial(lambda X, y: model.fit(X, y).predict_proba(X[:1]), X, y)
        yield race("Fit", size, fit, {"`LogisticRegressionCV`": partial(tuned_logistic(y).fit, X, y)}, 2)
    for shape in [(100, 1000, 2), (100, 10_000, 2), (100, 100_000, 2), (100_000, 10, 3), (1_000_000, 10, 3)]:
        X, y, size = simulated(*shape)
        yield race("Fit", size, partial(model.fit, X, y))
    fixed = ConjugateDiscriminant(
        prior=Prior(eta=1, mean_weight=1, pooling=9), power_transform=False, heavy_tails=False
    )
    yield race("Fit, nothing learned", size, partial(fixed.fit, X, y))
    X, y, size = simulated(10_000, 10, 3)
    model.fit(X[:300], y[:300])
    yield race("`predict_proba`", size, partial(model.predict_proba, X))
    yield race("`decide`", size, partial(model.decide, X))
    yield race("`loo_proba`", "300 x 10, 3 classes", partial(model.loo_proba, X[:300], y[:300]))
