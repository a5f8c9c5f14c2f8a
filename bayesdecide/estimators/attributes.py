"""The fitted attributes that all estimators share, and how they read new rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix, parse_prevalence
from bayesdecide.estimators.features import Schema, as_frame
from bayesdecide.estimators.state import Fitted, Training
from bayesdecide.moments import Moments


class FittedAttributes(BaseEstimator):
    """All results hang on `_training` and `_state`, which a fit sets last, so an interrupted one changes nothing."""

    costs: Any
    prevalence: Any
    metadata_: dict[str, Any]
    _training: Training
    _state: Fitted | str  # Or, between chunks, why there is no model yet.

    def __sklearn_is_fitted__(self) -> bool:
        return isinstance(getattr(self, "_state", None), Fitted)

    def _adopt(self, training: Training, state: Fitted | str, metadata: dict[str, Any]) -> None:
        self.__dict__.update(_training=training, _state=state, metadata_=metadata)

    def _fitted(self) -> Fitted:
        state = getattr(self, "_state", "Call fit first.")
        if isinstance(state, str):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. {state}")
        return state

    def _seen(self) -> Training:
        return self._training if hasattr(self, "_training") else self._fitted().training

    @property
    def classes_(self) -> Array:
        """The class labels, sorted."""
        return self._seen().classes

    @property
    def schema_(self) -> Schema:
        """The training columns: their `names`, and the `codings` of those with two text values."""
        return self._seen().schema

    @property
    def n_features_in_(self) -> int:
        return len(self._seen().schema.names)

    @property
    def feature_names_in_(self) -> Array:
        schema = self._seen().schema
        if not (schema.named and all(isinstance(name, str) for name in schema.names)):
            raise AttributeError("The training columns had no names.")
        return np.array(schema.names, dtype=object)

    @property
    def features_(self) -> list[Any]:
        """The names of the columns in use."""
        return self._fitted().features

    @property
    def notes_(self) -> list[str]:
        """What was left out of the fit or deserves a look, in sentences."""
        return self._fitted().notes

    @property
    def moments_(self) -> Moments:
        """Class counts, means and scatter of the columns in use."""
        return self._fitted().moments

    @property
    def class_counts_(self) -> Array:
        """Training rows per class."""
        return self.moments_.counts

    @property
    def prevalence_(self) -> Array:
        """The prevalences in force: those given, or else the training shares."""
        return self._prevalence(None)

    @property
    def costs_(self) -> CostMatrix:
        """The costs in force."""
        return self._costs(None)

    def used_values(self, X: Any) -> Array:
        """The columns in use, as numbers in the order of `features_`."""
        return self._read(X)[0]

    def _prevalence(self, given: Any) -> Array:
        given = self.prevalence if given is None else given
        if given is None:
            return self.class_counts_ / self.class_counts_.sum()
        return parse_prevalence(given, self.classes_)

    def _costs(self, given: Any) -> CostMatrix:
        return CostMatrix.parse(self.costs if given is None else given, self.classes_)

    def _read(self, X: Any, strict: bool = False) -> tuple[Array, bool]:
        """The columns in use, and whether any cell is missing."""
        columns = self._fitted().columns
        values, has_holes = self._read_all(X, strict)
        return columns.apply(values), has_holes

    def _read_all(self, X: Any, strict: bool = False) -> tuple[Array, bool]:
        """Frames are aligned by name. With `strict`, scikit-learn's rules on names apply first."""
        schema, frame = self._seen().schema, as_frame(X)
        table = schema.values(X) if frame is None else frame
        if strict and (schema.named if frame is None else frame.columns.tolist() != schema.names):
            validate_data(self, table, reset=False, skip_check_array=True)
        values = table if frame is None else schema.values(schema.aligned(frame))
        if values.shape[1] != len(schema.names):
            raise ValueError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(schema.names)} features as input."
            )
        return values, schema.find_holes(values, X)
