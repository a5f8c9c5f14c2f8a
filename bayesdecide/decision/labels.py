"""Match what users type to class labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.messages import listed, quoted


def plain_labels(labels: Iterable[Any]) -> tuple[Any, ...]:
    """Labels as built-in Python values."""
    return tuple(label.item() if isinstance(label, np.generic) else label for label in labels)


def label_array(labels: Sequence[Any]) -> Array:
    """Labels in an array that keeps each one's type, also where numbers and text are mixed."""
    alike = len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str)
    return np.array(labels, dtype=None if alike else object)


def find_label(label: Any, labels: Sequence[Any]) -> int | None:
    """The position of a label. Its text also matches, since flags and file headers hold only text."""
    if label in labels:
        return labels.index(label)
    texts = [str(known) for known in labels]
    return texts.index(str(label)) if str(label) in texts else None


def in_class_order(entries: Iterable[tuple[Any, Any]], classes: Sequence[Any], what: str) -> list[Any]:
    """The values of (label, value) pairs that must name every class once."""
    found: dict[int, Any] = {}
    for label, value in entries:
        position = find_label(label, classes)
        if position is None:
            raise ValueError(f"Unknown class {quoted(label)} in the {what}. The classes are {listed(classes)}.")
        if position in found:
            raise ValueError(f"Class {quoted(label)} appears twice in the {what}; give it once.")
        found[position] = value
    if absent := [label for position, label in enumerate(classes) if position not in found]:
        raise ValueError(f"Class {listed(absent)} is missing from the {what}; every class needs a value.")
    return [found[position] for position in range(len(classes))]
