"""The actions of a model on very many rows, for a small part of the price of its probabilities."""

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.cells import Cells
from bayesdecide.fitted.model import Model
from bayesdecide.predictive import Predictive
from bayesdecide.predictive.batches import class_probabilities
from bayesdecide.predictive.mixture import Mixture

# The closest calls show how far the quick probabilities can be off. Fewer rows than this are all done in full.
PROBE_ROWS = 256
# A call is safe if it is won by this many times the most that any margin moved in the probe.
SAFETY = 1.5


def quick_probabilities(model: Model, cells: Cells, prevalence: Array) -> Array:
    """As (row, class)."""

    def rough(observed: Array | None) -> Predictive:
        predictive = model.posterior.predictive(observed)
        return predictive.rough if isinstance(predictive, Mixture) else predictive

    return class_probabilities(rough, cells, prevalence)


def with_close_calls_in_full(model: Model, cells: Cells, prevalence: Array, costs: Array, quick: Array) -> Array:
    """Probabilities that lead to the model's own actions: `quick` ones, except where they might not."""
    proba, expected = quick.copy(), np.sort(quick @ costs, axis=1)
    margins = expected[:, 1] - expected[:, 0]
    probe, rest = np.split(margins.argsort(), [PROBE_ROWS])
    proba[probe] = class_probabilities(model.posterior.predictive, cells.take(probe), prevalence)
    moved = np.ptp((proba[probe] - quick[probe]) @ costs, axis=1).max()
    if len(close := rest[margins[rest] < SAFETY * moved]):
        proba[close] = class_probabilities(model.posterior.predictive, cells.take(close), prevalence)
    return proba
