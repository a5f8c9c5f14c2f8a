"""Put a user's prior in the order of the classes and columns in use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.data.labels import in_class_order
from bayesdecide.inference.priors import Prior
from bayesdecide.messages import listed
from bayesdecide.preparation.pipeline import Preparation


def laid_out(prior: Any, preparation: Preparation) -> Prior:
    """The prior with `mean` as (class, feature) and `sd` as (feature,)."""
    if not isinstance(prior, Prior):
        return Prior()
    names, classes = preparation.evidence.schema.features, preparation.evidence.classes.tolist()
    mean, sd = prior.mean, prior.sd
    if mean is not None:
        if isinstance(mean, pd.DataFrame):
            mean = mean.to_dict("index")
        if hasattr(mean, "items") and all(hasattr(row, "items") for _, row in mean.items()):
            mean = [_by_feature(row, names, "mean") for row in in_class_order(mean.items(), classes, "prior mean")]
        mean = _spread(_by_feature(mean, names, "mean"), (len(classes), len(names)), "mean")[
            :, preparation.screening.kept
        ]
    if sd is not None:
        sd = _spread(_by_feature(sd, names, "sd"), (len(names),), "sd")[preparation.screening.kept]
        if (sd <= 0).any():
            raise ValueError("The prior's sd must be positive.")
    return replace(prior, mean=mean, sd=sd)


def _by_feature(given: Any, names: Sequence[Any], what: str) -> Any:
    if not hasattr(given, "items"):
        return given
    values = dict(given.items())
    if set(values) != set(names):
        raise ValueError(f"The prior's {what} names {listed(values)}; it needs each of the features {listed(names)}.")
    return [values[name] for name in names]


def _spread(given: Any, shape: tuple[int, ...], what: str) -> Array:
    values = np.asarray(given, dtype=float)
    if values.shape not in [(), shape[-1:], shape] or not np.isfinite(values).all():
        raise ValueError(
            f"The prior's {what} has shape {values.shape}; give one finite number, or one for each of the "
            f"{shape[-1]} features."
        )
    return np.broadcast_to(values, shape)
