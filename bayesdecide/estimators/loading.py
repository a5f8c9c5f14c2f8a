"""Rebuild an estimator from the DataTree that `saving.py` laid out."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.estimators.base import Discriminant
from bayesdecide.estimators.bayesian import BayesianDiscriminant
from bayesdecide.estimators.conjugate import ConjugateDiscriminant
from bayesdecide.estimators.custom import CustomDiscriminant
from bayesdecide.estimators.features import Schema
from bayesdecide.estimators.plugin import PluginDiscriminant
from bayesdecide.estimators.state import Fitted, Training
from bayesdecide.inference import Fit
from bayesdecide.inference.conjugate import ConjugateFit
from bayesdecide.inference.custom import CustomFit
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.fit import LKJFit
from bayesdecide.inference.lkj.sampler import Run
from bayesdecide.inference.plugin import PluginFit
from bayesdecide.inference.priors import Prior, Setting
from bayesdecide.moments import Moments
from bayesdecide.preparation.columns import Columns, Relation
from bayesdecide.preparation.rows import Rows, Summary
from bayesdecide.preparation.space import Space
from bayesdecide.preparation.transform import PowerTransform
from bayesdecide.storage import damaged_file_error, read_tree

ESTIMATORS: dict[str, Any] = {
    "plugin": PluginDiscriminant,
    "conjugate": ConjugateDiscriminant,
    "lkj": BayesianDiscriminant,
    "custom": CustomDiscriminant,
}


def load(path: str | os.PathLike[str]) -> Discriminant:
    """Read a model that `save` wrote. It decides exactly as the saved one did, and loading runs no code."""
    tree = read_tree(path)
    try:
        arrays = {str(name): values.to_numpy() for name, values in tree["model"].to_dataset().items()}
        header = json.loads(arrays["header"].tobytes())
        model = ESTIMATORS[header["kind"]](**_untagged(header["options"]))
        training, moments = _training(header, arrays), _moments(header["moments"], arrays)
        relations = [Relation(**relation) for relation in header["relations"]]
        columns = Columns(np.array(header["kept"]), header["constant"], relations)
        transform = None if training.transform is None else training.transform.select(columns.kept)
        state = Fitted(training, columns, moments, _fit(header, arrays, moments, transform), header["notes"])
        model._adopt(training, state, header["metadata"])
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise damaged_file_error(path) from error
    if "posterior" in tree:
        state.cache["posterior"] = tree.drop_nodes("model")
    return model


def _training(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> Training:
    schema = Schema(header["names"], header["named"], {j: tuple(texts) for j, texts in header["codings"]})
    classes, summary = np.array(header["classes"], dtype=header["class_dtype"]), None
    if "complete" in header:
        no_rows = Rows(np.empty((0, len(schema.names))), np.empty(0, dtype=int), len(classes))
        summary = Summary(_moments(header["complete"], arrays), no_rows, header["n_distinct"])
    transform = PowerTransform(*arrays["transform"]) if "transform" in arrays else None
    transformed = _moments(header["transformed"], arrays) if "transformed" in header else None
    return Training(schema, classes, summary, header["n_unlabelled"], header["n_empty"], transform, transformed)


def _fit(
    header: Mapping[str, Any], arrays: Mapping[str, Array], moments: Moments, transform: PowerTransform | None
) -> Fit:
    if header["kind"] == "plugin":
        return PluginFit(moments.counts, moments.means, arrays["scatter_roots"], header["unbiased"])
    if header["kind"] == "custom":
        return CustomFit(arrays["means"], arrays["covariances"], arrays["tail_dof"])
    spaces = {
        tuple(space["view"]): Space(
            _moments(space["source"], arrays), centre, scale, transform if space["view"][0] else None
        )
        for space, (centre, scale) in zip(header["spaces"], arrays["standardisation"], strict=True)
    }
    fields: dict[str, Any] = {name: np.array(header["prior"][name]) for name in ("mean", "sd") if header["prior"][name]}
    prior = Prior(**(header["prior"] | fields))
    common = spaces, [Setting(**setting) for setting in header["settings"]], prior, header["seed"]
    if header["kind"] == "conjugate":
        return ConjugateFit(*common, header["reference_features"])
    edges = np.cumsum(header["run_lengths"])[:-1]
    runs = map(Run, *(np.split(arrays[name], edges, axis=1) for name in ("covariances", "diverging")))
    return LKJFit(*common, header["separate"], list(runs), Diagnostics(**header["diagnostics"]))


def _moments(entry: Mapping[str, Any], arrays: Mapping[str, Array]) -> Moments:
    edges = np.cumsum([len(entry["counts"]), *entry["factor_rows"]])[:-1]
    means, *factors = np.split(arrays[entry["array"]], edges)
    return Moments(np.array(entry["counts"]), means, tuple(factors))


def _untagged(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "prior" in value:
        return Prior(**_untagged(value["prior"]))
    return {key: _untagged(item) for key, item in value["pairs"]}
