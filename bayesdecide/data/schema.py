"""The columns of a table, and the one way in which their cells become numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from bayesdecide.arrays import Array, sum_of_squares
from bayesdecide.data.labels import find_label, plain_labels
from bayesdecide.messages import listed, quoted

# Squares of larger values, added up, would overflow.
LARGEST_VALUE = 1e140


@dataclass(frozen=True)
class Schema:
    """The columns seen in training.

    Attributes
    ----------
    names : list
        Column labels, or "x0", "x1", ... where `named` is false.
    codings : {position: (text for 0, text for 1)}
        The two-valued text columns.
    """

    names: list[Any]
    named: bool
    codings: dict[int, tuple[str, str]]

    @classmethod
    def learn(cls, X: Any) -> tuple[Schema, Array]:
        """The schema of a training table, and its values."""
        frame = as_frame(X)
        if frame is None:
            values = _array_values(X)
            return cls.of_names(None, values.shape[1]), values
        if frame.empty:
            raise ValueError(f"The table has {len(frame)} rows and {frame.shape[1]} columns: nothing to learn from.")
        if not frame.columns.is_unique:
            repeated = frame.columns[frame.columns.duplicated()].unique()
            raise ValueError(f"More than one column is named {listed(repeated)}. Give each its own name.")
        texts = {j: found for j in _non_numeric(frame) if (found := _texts(frame.iloc[:, j]))}
        codings = {j: (found[0], found[1]) for j, found in texts.items() if len(found) == 2}
        if len(texts) == frame.shape[1] and not codings:
            raise ValueError("The table has no numeric column. Convert the measurements to numbers.")
        schema = cls(list(plain_labels(frame.columns.tolist())), True, codings)
        return schema, schema.values(frame)

    @classmethod
    def of_names(cls, names: Any, size: int) -> Schema:
        """Measurements with these names, if any are given."""
        labels = [f"x{j}" for j in range(size)] if names is None else list(plain_labels(names))
        return cls(labels, names is not None, {})

    def describe(self) -> list[str]:
        """How text became numbers, in sentences."""
        return [
            f"Coded {quoted(self.names[j])} as 0 for {quoted(first)} and 1 for {quoted(second)}."
            for j, (first, second) in self.codings.items()
        ]

    def aligned(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The training columns of a frame, in their order."""
        present = frame.columns.tolist()
        if not self.named or present == self.names:
            return frame
        places = {name: j for j, name in enumerate(present)}
        found = [places[name] if name in places else find_label(name, present) for name in self.names]
        if absent := [name for name, place in zip(self.names, found, strict=True) if place is None]:
            raise ValueError(
                f"The table lacks column {listed(absent)}, which the model was fitted with. "
                "Add it; its cells may be empty."
            )
        if repeated := [name for name in frame.columns[frame.columns.duplicated()] if name in self.names]:
            raise ValueError(f"More than one column is named {listed(repeated)}. Keep one of them.")
        return frame.iloc[:, found]

    def values(self, X: Any) -> Array:
        """The numbers in an array, or in a frame that has the training columns in order."""
        if not isinstance(X, pd.DataFrame):
            return _array_values(X)
        if others := _non_numeric(X):
            X = X.copy(deep=False)
            for j in others:
                X.isetitem(j, self._numbers(X.iloc[:, j], self.codings.get(j)))
        return X.to_numpy(dtype=float, na_value=np.nan)

    def find_holes(self, values: Array, X: Any) -> bool:
        """Whether any cell is missing. Refuses infinite ones."""
        if sum_of_squares(values) < LARGEST_VALUE**2:
            return False
        if (too_large := np.abs(values) > LARGEST_VALUE).any():
            i, j = np.argwhere(too_large)[0]
            row = plain_labels([X.index[i] if isinstance(X, pd.DataFrame) else i])[0]
            fault = "infinite" if np.isinf(values[i, j]) else "too large"
            raise ValueError(
                f"The value in row {quoted(row)}, column {quoted(self.names[j])} is {fault} ({values[i, j]}). "
                "Correct it, or mark it as missing with NaN."
            )
        return bool(np.isnan(values).any())

    @staticmethod
    def _numbers(column: pd.Series, coding: tuple[str, str] | None) -> pd.Series:
        cells = column.astype(object)
        if coding is None:
            numbers = pd.to_numeric(cells.where(cells.notna(), None), errors="coerce")
        else:
            numbers = cells.map({coding[0]: 0.0, coding[1]: 1.0})
        if (unread := numbers.isna() & column.notna()).any() or numbers.dtype.kind == "c":
            expected = "a number" if coding is None else f"one of {listed(coding)}"
            raise ValueError(
                f"Column {quoted(column.name)} holds {quoted(cells.iloc[unread.argmax()])}, which is not "
                f"{expected}. Correct it, or leave the column out."
            )
        return numbers.astype(float)


def as_frame(X: Any) -> pd.DataFrame | None:
    """A pandas or Polars frame as the former; None for anything else."""
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "get_columns"):
        return pd.DataFrame({column.name: column.to_numpy() for column in X.get_columns()})
    return None


def _array_values(X: Any) -> Array:
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    return check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")


def _non_numeric(frame: pd.DataFrame) -> list[int]:
    return [j for j, dtype in enumerate(frame.dtypes.tolist()) if dtype.kind not in "fiub"]


def _texts(column: pd.Series) -> list[str]:
    """The column's different values if all are text that is no number, and otherwise nothing."""
    found = column.dropna().unique().tolist()
    if all(isinstance(value, str) for value in found) and pd.isna(pd.to_numeric(found, errors="coerce")).all():
        return sorted(found, key=lambda text: (text.casefold(), text))
    return []
