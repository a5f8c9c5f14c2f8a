"""The case weights and the filter that a file declares."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesdecide.messages import counted, listed, option, quoted
from bayesdecide.tables.table import Table

# Larger totals are the sizes of populations, not counts of rows that anyone measured.
MOST_COPIES = 100_000


def case_weights(table: Table, named: Collection[str], notes: list[str]) -> pd.Series:
    """Each row's weight, 0 if it is filtered out. A column in `named` has been given another use by the user."""
    weights = pd.Series(1.0, table.frame.index)
    for name, use in ((table.filter, "filter"), (table.weights, "weights")):
        if not name or name in named:
            continue
        values = pd.to_numeric(table.frame[name], errors="coerce").fillna(0)
        weights *= values.ne(0) if use == "filter" else values.clip(lower=0)
        notes.append(
            f"Used {quoted(name)} as the file's {use}, not as a feature ({option('ignore', [name])} lifts it)."
        )
    if len(lines := weights.index[weights == 0]):
        notes.append(f"Left out {counted(len(lines), 'row')} filtered out or of no weight: line {listed(lines)}.")
    return weights


def copied_lines(weights: pd.Series) -> pd.Index | None:
    """Each line as often as its weight says, so that folds and tallies count it too; None if weights are no counts."""
    if (weights % 1 != 0).any() or weights.sum() > max(MOST_COPIES, len(weights)):
        return None
    return weights.index.repeat(weights.to_numpy(dtype=np.int64))
