"""Priors: what a user fixes, and the settings that the data choose."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.moments import Moments
from bayesdecide.preparation.evidence import View
from bayesdecide.preparation.space import Space


@dataclass(frozen=True, eq=False)
class Prior:
    """Fix any part of the prior. Whatever is left as None is learned from the data.

    Parameters
    ----------
    eta : float
        LKJ concentration of the correlations: 1 is uniform, and more pulls them towards 0.
        `ConjugateDiscriminant` reads it as ``2 * eta`` rows without correlation.
    sd : float, vector or {feature: value}
        The typical standard deviation within a class, in each feature's own units.
    sd_spread : float
        The standard deviation of the log of that, so 0.5 allows a factor of about 2.7 either way.
        `BayesianDiscriminant` only. It is 0.5 if left open beside a given `eta` or `sd`.
    mean : float, vector, {feature: value}, or a (class, feature) array or DataFrame
        Where the class means are expected, in each feature's own units.
    mean_weight : float
        How many rows that expectation is worth: a class mean has the prior covariance
        ``class covariance / mean_weight``.
    pooling : float
        With ``covariance="partial"``, how many rows the common covariance is worth to each class.
    """

    eta: float | None = None
    sd: Any = None
    sd_spread: float | None = None
    mean: Any = None
    mean_weight: float | None = None
    pooling: float | None = None

    def __post_init__(self) -> None:
        for name in ("eta", "sd_spread", "mean_weight", "pooling"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
                raise ValueError(f"The prior's {name} must be a positive, finite number, not {value!r}.")

    @property
    def has_units(self) -> bool:
        return self.mean is not None or self.sd is not None

    def centres(self, space: Space) -> Array | None:
        """The prior means, once laid out as (class, feature), in the coordinates of `space`."""
        return None if self.mean is None else space.project(self.mean)


@dataclass(frozen=True)
class Setting:
    """One set of prior strengths, and its share of the predictive.

    Attributes
    ----------
    ridge : float
        Rows' worth of pull of the correlations towards 0.
    pooling : float
        Rows' worth of pull of each class's covariance to the common one: infinite for LDA, 0 for QDA.
    mean_weight : float
        Rows' worth of pull of each class mean to the centre.
    tail_dof : float
        Student-t degrees of freedom of new rows; infinite for Gaussian ones.
    imputation : int
        Which completion of the rows with holes it sees.
    cautious : bool
        Whether the features are scaled mostly by their total spread, and not by that within classes.
    useful_share : float
        The prior probability that a feature's class means differ at all.
    kind : str
        Its family in the grid; empty where it comes from none.
    """

    weight: float
    transformed: bool
    pooling: float
    ridge: float
    mean_weight: float
    tail_dof: float
    imputation: int = 0
    cautious: bool = False
    useful_share: float = 1.0
    kind: str = ""

    @property
    def view(self) -> View:
        """Which version of the training data it sees."""
        return View(self.transformed, self.imputation, self.cautious)


def borrowed_share(pooling: float, moments: Moments) -> float:
    """The weight that a class's covariance gives to each row of the other classes."""
    others = moments.counts.sum() * (1 - 1 / moments.n_classes)
    return 1.0 if np.isinf(pooling) else pooling / (pooling + others + 1e-300)


def class_dofs(moments: Moments, borrowed: float) -> Array:
    """The degrees of freedom of each class's scatter, with what it borrows."""
    own = np.maximum(moments.counts - 1, 0)
    return own + borrowed * (own.sum() - own)


def indicator_floors(space: Space, borrowed: float) -> Array:
    """What is added to the diagonal of each class's own scatter, as (class, dimension).

    A level that one class happens to lack would otherwise rule that class out.
    """
    moments = space.moments
    if borrowed == 1 or space.noise is None or space.is_wide:
        return np.zeros((moments.n_classes, moments.n_features))
    return np.outer((1 - borrowed) * moments.counts, (space.noise / space.scale) ** 2)


def places_by(settings: Sequence[Setting], key: Callable[[Setting], Hashable]) -> list[list[int]]:
    """The places of the settings that agree in `key`."""
    groups = defaultdict(list)
    for place, setting in enumerate(settings):
        groups[key(setting)].append(place)
    return list(groups.values())


def shares_of(settings: Sequence[Setting], total: int) -> Array:
    """Whole numbers in proportion to the weights, each at least 1, that add up to about `total`."""
    edges = np.round(np.cumsum([0, *(setting.weight for setting in settings)]) * total)
    return np.maximum(np.diff(edges), 1).astype(int)
