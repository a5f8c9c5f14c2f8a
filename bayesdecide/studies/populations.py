"""Where a study's samples come from: the user's rows, stated Gaussians, or a fitted model."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import hash as digest

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import take_rows
from bayesdecide.data.given import given_covariance_roots, given_means
from bayesdecide.data.labels import Labels, in_class_order, label_array, plain_labels
from bayesdecide.error_rates import gaussian_action_rates
from bayesdecide.messages import counted, option, quoted
from bayesdecide.predictive.gaussian import Gaussians
from bayesdecide.scoring.stakes import Stakes

_TEST_ROWS_PER_CLASS = 2000
# The spread between so many blocks of each class shows how another pilot would differ.
MOST_BLOCKS = 20
_USUAL_SIZES = (5, 10, 20, 40, 80)


class GaussianPopulation:
    """Gaussian classes with stated parameters, to plan a study before there are data.

    Parameters
    ----------
    means : mapping from class to its mean, or a (class, feature) array for classes 0, 1, ...
    covariances : one (feature, feature) matrix, or one per class in an array or a mapping, optional
        Default: the identity, so that the distance between two means is their Mahalanobis distance.
    """

    def __init__(self, means: Any, covariances: Any = None) -> None:
        by_class = dict(means) if isinstance(means, Mapping) else dict(enumerate(np.asarray(means)))
        classes = plain_labels(sorted(by_class))
        self.classes_ = label_array(classes)
        self.means = given_means([np.atleast_1d(by_class[label]) for label in classes], ("class", "feature"))
        if len(classes) < 2:
            raise ValueError("means must hold a finite vector for each of at least two classes.")
        n_classes, n_features = self.means.shape
        if isinstance(covariances, Mapping):
            covariances = [np.atleast_2d(c) for c in in_class_order(covariances.items(), classes, "covariances")]
        roots = given_covariance_roots(
            np.eye(n_features) if covariances is None else covariances, n_classes, n_features
        )
        self._gaussians = Gaussians(self.means, roots)
        self.covariances = self._gaussians.covariances

    def sample(self, n_per_class: int, random_state: Any = None) -> tuple[Array, Array]:
        """Features and labels of `n_per_class` rows from each class."""
        n_classes, n_features = self.means.shape
        normals = np.random.default_rng(random_state).standard_normal((n_classes, n_per_class, n_features))
        rows = self.means[:, None] + normals @ self._gaussians.roots
        return rows.reshape(-1, n_features), np.repeat(self.classes_, n_per_class)

    def expected_cost(self, costs: Any = None, prevalence: Any = None) -> float:
        """The cost per case of the best possible rule. Default: errors of cost 1, equal prevalences."""
        stakes = Stakes.parse(costs, prevalence, self.classes_, np.ones(len(self.classes_)))
        rates = gaussian_action_rates(self.means, self.covariances, stakes.prevalence, stakes.costs.values)
        return float(stakes.prevalence @ (rates * stakes.costs.values).sum(axis=1))


class Split(NamedTuple):
    """One replicate's rows at one size. `truth` holds the class positions of the test rows.

    `blocks` deals a pilot table's test rows into sets of subjects that stay the same in all replicates.
    """

    X_train: Any
    y_train: Array
    X_test: Any
    truth: Array
    groups: Array | None = None
    blocks: Array | None = None


class Subsamples:
    """Train on some subjects of each class and test on all the others."""

    def __init__(self, X: Any, labels: Labels) -> None:
        self.X, self.labels, self.classes, self.counts = X, labels, labels.classes, labels.counts
        self.unit = "group" if labels.grouped else "row"
        self.description = f"subsamples of {counted(len(labels.rows), 'row')}, each tested on the rest"
        if labels.notes:
            self.description += ", with copies of a row kept together"
        self.members = [np.unique(labels.subjects[labels.codes == k]) for k in range(len(self.classes))]
        self.n_subjects: Array | None = np.array([len(members) for members in self.members])
        self.blocks = np.zeros(len(labels.codes), dtype=int)
        for k, members in enumerate(self.members):
            own = labels.codes == k
            self.blocks[own] = members.searchsorted(labels.subjects[own]) % MOST_BLOCKS

    def sizes(self, given: list[int] | None) -> list[int]:
        """Sizes that leave each class something to test on; by default up to 4/5 of the smallest."""
        available, label = min((len(members), k) for k, members in enumerate(self.members))
        largest = max(given) if given else max(2, available * 4 // 5)
        if largest >= available:
            raise ValueError(
                f"Class {quoted(self.classes[label])} has {counted(available, self.unit)}, so training on "
                f"{largest} leaves none to test. Give smaller sizes, or simulate from a fitted model "
                f"with {option('population')}."
            )
        spread = np.geomspace(np.clip(largest // 3, 2, 5), min(largest, 200), 5)
        return given or np.unique(spread.round()).astype(int).tolist()

    def splits(self, sizes: list[int], rng: np.random.Generator) -> Iterator[Split]:
        """Nested training sets, so that a replicate's curve is smooth."""
        labels, rank = self.labels, rng.permutation(self.labels.subjects.max() + 1)
        queues = [members[np.argsort(rank[members])] for members in self.members]
        for size in sizes:
            chosen = np.isin(labels.subjects[labels.rows], np.concatenate([queue[:size] for queue in queues]))
            train, test = labels.rows[chosen], labels.rows[~chosen]
            X_train, X_test = take_rows(self.X, train), take_rows(self.X, test)
            groups = labels.declared_groups(train)
            yield Split(X_train, labels.values(train), X_test, labels.codes[test], groups, self.blocks[test])

    def best_cost(self, stakes: Stakes) -> float | None:
        return None

    def fingerprint(self) -> str:
        return digest([_content(self.X), self.labels.codes, self.labels.subjects])


class Simulations:
    """Train and test on fresh rows from a `GaussianPopulation` or a fitted model's predictive."""

    unit, n_subjects = "row", None

    def __init__(self, population: Any) -> None:
        if not all(hasattr(population, name) for name in ("classes_", "sample", "expected_cost")):
            raise ValueError("population must be a GaussianPopulation or a fitted estimator of this package.")
        self.population, self.classes = population, plain_labels(population.classes_)
        self.counts = np.asarray(getattr(population, "prevalence_", np.ones(len(self.classes))))
        self.description = (
            f"samples from a {type(population).__name__}, each tested on {_TEST_ROWS_PER_CLASS} new rows per class"
        )

    def sizes(self, given: list[int] | None) -> list[int]:
        return given or list(_USUAL_SIZES)

    def splits(self, sizes: list[int], rng: np.random.Generator) -> Iterator[Split]:
        """Nested training sets and one test set, so that a replicate's curve is smooth."""
        X, y = self.population.sample(max(sizes) + _TEST_ROWS_PER_CLASS, int(rng.integers(2**31)))
        labels = Labels.of_table(None, y, classes=self.classes)
        members = [rng.permutation(np.flatnonzero(labels.codes == k)) for k in range(len(self.classes))]
        test = np.concatenate([rows[max(sizes) :] for rows in members])
        for size in sizes:
            train = np.concatenate([rows[:size] for rows in members])
            yield Split(take_rows(X, train), labels.values(train), take_rows(X, test), labels.codes[test])

    def best_cost(self, stakes: Stakes) -> float | None:
        return float(self.population.expected_cost(costs=stakes.costs, prevalence=stakes.prevalence))

    def fingerprint(self) -> str:
        return _content(self.population.sample(50, 0)[0])


def _content(X: Any) -> str:
    """A digest of a table's names and values that does not depend on its layout in memory."""
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
    names = [str(name) for name in getattr(X, "columns", ())]
    return digest([names, pd.util.hash_pandas_object(table, index=False).to_numpy()])
