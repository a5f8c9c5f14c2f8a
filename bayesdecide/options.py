"""Check the plain arguments that users give: choices, counts and seeds."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from bayesdecide.messages import listed, option


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse an option that is not among `choices`."""
    if not (isinstance(value, str | bool | np.bool_) and value in choices):
        raise ValueError(f"{option(name)} must be one of {listed(choices)}, not {value!r}.")


def check_count(name: str, value: Any, least: int, most: float = np.inf) -> int:
    """A whole number that the user gave."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        allowed = f"of at least {least}" if np.isinf(most) else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}.")
    return int(value)


def fixed_seed(random_state: Any) -> int:
    """One number that stands for `random_state`. An integer stands for itself, so a reported seed repeats the run."""
    if isinstance(random_state, Integral):
        return check_count("random_state", random_state, 0)
    if isinstance(random_state, np.random.RandomState | None):
        return int(check_random_state(random_state).randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))
