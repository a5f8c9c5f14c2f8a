"""Tell case numbers, row names and running indices from measurements."""

from enum import Enum

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from bayesdecide.data.names import may_name_an_id, names_a_measurement, names_an_id
from bayesdecide.tables.table import Table

# Fewer rows than this fall in order by chance too often.
MIN_SORTED = 7
# Fewer levels than this, each within one class, are more likely kinds of that class than subjects.
FEWEST_SUBJECTS = 10


class Role(Enum):
    """What a column appears to be."""

    IDENTIFIER = "identifier"
    SORTED = "sorted"  # Rising whole numbers: the case numbers of a subset, or a sorted measurement.
    OTHER = "other"


def column_role(table: Table, name: str, labels: pd.Series | None = None) -> Role:
    """Judge a column by its name and values. `labels` reveal numbering that runs within each class."""
    header, values = table.headers[name], table.frame[name].dropna()
    is_row_names = table.has_header and not header and name == table.frame.columns[0]
    if values.empty:
        return Role.OTHER
    if names_an_id(header) and not (is_numeric_dtype(values) and (values % 1).any()):
        return Role.IDENTIFIER
    if name in table.limited:
        return Role.OTHER
    if not is_numeric_dtype(values):
        named = is_row_names or (may_name_an_id(header) and values.nunique() > 2)
        distinct = len(values) > 2 and values.nunique() > max(2, 0.9 * len(values))
        named = named or (labels is not None and _names_subjects(values, labels))
        return Role.IDENTIFIER if named or (distinct and name not in table.damaged) else Role.OTHER
    numbers = values.to_numpy(dtype=float)
    if not (np.isfinite(numbers).all() and (numbers == np.rint(numbers)).all()):
        return Role.OTHER

    runs = [numbers]
    if labels is not None:
        runs = [run.to_numpy(dtype=float) for _, run in values.groupby(labels.loc[values.index], sort=False)]
    distinct_in_class = all(len(np.unique(run)) == len(run) for run in runs)
    if is_row_names or (may_name_an_id(header) and (_mostly_counts_up(numbers) or values.is_unique)):
        return Role.IDENTIFIER
    counts = _is_numbering(numbers) or (distinct_in_class and _numbers_each_class(runs))
    if counts and not names_a_measurement(header):
        return Role.IDENTIFIER
    steps = np.concatenate([np.diff(run) for run in runs] or [numbers[:0]])
    return Role.SORTED if len(steps) >= MIN_SORTED - 1 and ((steps > 0).all() or counts) else Role.OTHER


def is_evenly_spaced(values: pd.Series) -> bool:
    """Whether whole numbers lie on a grid coarser than 1, as planned doses do."""
    return bool(np.gcd.reduce(np.diff(values.dropna().to_numpy(dtype=np.int64))) > 1)


def _names_subjects(values: pd.Series, labels: pd.Series) -> bool:
    """Whether text has many small sets of rows that each lie in one class, as a subject's replicates do."""
    n_classes = labels.loc[values.index].groupby(values).nunique()
    is_many = len(n_classes) >= max(FEWEST_SUBJECTS, 3 * labels.nunique()) and len(values) >= 1.5 * len(n_classes)
    return is_many and labels.nunique() > 1 and bool((n_classes <= 1).mean() >= 0.95)


def _mostly_counts_up(numbers: np.ndarray) -> bool:
    return len(numbers) > 2 and bool(np.mean(np.diff(numbers) == 1) > 0.5)


def _is_numbering(numbers: np.ndarray) -> bool:
    """Distinct whole numbers that run in order, or that lie too densely for measurements to avoid a tie."""
    count, gaps = len(numbers), np.diff(np.sort(numbers))
    # One case entered twice must not hide the numbering.
    if count < 3 or np.sum(gaps == 0) > count // 20 or not (gaps == 1).any():
        return False
    if count >= MIN_SORTED and np.mean(gaps == 1) > 0.5 + 0.4 * (count < 20):
        return True
    in_order = (np.diff(numbers) > 0).all() and _mostly_counts_up(numbers)
    # n draws among R values avoid a tie with a chance of about exp(-n^2 / 2R): here below 1 in 1000.
    too_dense = gaps.all() and count**2 > 14 * gaps.sum()
    return bool(too_dense or (in_order and (count >= MIN_SORTED or numbers[0] in (0, 1))))


def _numbers_each_class(runs: list[np.ndarray]) -> bool:
    steps = np.concatenate([np.diff(np.sort(run)) for run in runs] or [np.empty(0)])
    in_order = all((np.diff(run) > 0).all() for run in runs)
    return len(steps) >= (MIN_SORTED - 1 if in_order else 20) and bool(np.mean(steps == 1) > 0.7)
