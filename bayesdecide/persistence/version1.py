"""Turn a file of format version 1 into today's fields.

The numbers here are the constants with which such a model decided. They must never change.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.moments import rowless
from bayesdecide.persistence.container import Fields
from bayesdecide.persistence.posteriors import moments_fields, read_moments

_AVERAGING = {
    "effective_share": 0.4,
    "enough_effective_draws": 800,
    "deviance_offset": 1.0,
    "shape_pooling": 0.85,
    "shape_noise": 14.0,
    "log_gap": 0.6,
    "batch_draws": 32,
    "fewest_batches": 4,
    "most_batches": 32,
    "pass_divisors": [8, 3, 1],
    "fewest_first_draws": 32,
    "accepted_error": 0.003,
}
_UNCHANGED = ["kind", "metadata", "classes", "class_dtype", "named", "kept", "constant", "relations", "notes"]


def upgraded(text: bytes, arrays: Mapping[str, Array]) -> Fields:
    header = json.loads(text)
    options, posterior = _untagged(header["options"]), _posterior(header, arrays)
    if header["kind"] == "plugin":  # The options may have been changed after the fit.
        options["covariance"] = "shared" if len(arrays["scatter_roots"]) == 1 else "separate"
        options["divisor"] = "unbiased" if header["unbiased"] else "mle"
    all_columns = None
    if "complete" in header and header["kind"] != "custom":
        transformed = _moments(header["transformed"], arrays) if "transformed" in header else None
        all_columns = {"moments": _moments(header["complete"], arrays), "transformed": transformed}
        all_columns["n_distinct"] = header["n_distinct"]
    return {name: header[name] for name in [*_UNCHANGED, "n_unlabelled", "n_empty"]} | {
        "options": options,
        "stakes": options,
        "columns": _columns(header),
        "counts": header["moments"]["counts"],
        "few_values": [],
        "constant_levels": [np.nan] * len(header["constant"]),
        "adjustment": None,
        "counts_subjects": False,
        "row_notes": [],
        "transform": arrays.get("transform"),
        "has_sample": header["kind"] != "custom",
        "moments": _moments(header["moments"], arrays),
        "all_columns": all_columns,
        "posterior": posterior,
    }


def _columns(header: Fields) -> list[Fields]:
    """The command line kept its codings in the metadata."""
    codings = {header["names"][j]: levels for j, levels in header["codings"]}
    if isinstance(recipe := header["metadata"].get("recipe"), dict) and recipe.get("features") == header["names"]:
        codings |= recipe.pop("codings", {})
    flags = {
        name: {"kind": "binary", "levels": levels, "coding": [[0], [1]], "suffixes": [""]}
        for name, levels in codings.items()
    }
    return [{"name": name} | flags.get(name, {}) for name in header["names"]]


def _posterior(header: Fields, arrays: Mapping[str, Array]) -> Fields:
    fields = {**header, **arrays, "averaging": _AVERAGING, "noise": None, "statistics": {}}
    if "settings" not in header:
        return fields
    prior, settings, p = header["prior"], header["settings"], len(header["kept"])
    fields |= {
        "views": [dict(zip(["transformed", "imputation"], space["view"], strict=True)) for space in header["spaces"]],
        "sources": [_moments(space["source"], arrays) for space in header["spaces"]],
        "replicates": [[] for _ in header["spaces"]],
        "prior": prior | {name: np.array(prior[name]) for name in ("mean", "sd") if prior[name]},
        "covariance": "separate" if header.get("separate") else _untagged(header["options"])["covariance"],
    }
    if header["kind"] == "conjugate":
        return fields | {"prior_dof": 2 if header["reference_features"] is None else 1 - p - settings[0]["ridge"]}
    n, ridges = sum(header["moments"]["counts"]), np.maximum([setting["ridge"] for setting in settings], 0.1 * p)
    etas = 1 + ridges / 2 + p * p / (4 * (p + n)) if prior["eta"] is None else np.full(len(ridges), prior["eta"])
    poolings = np.array([setting["pooling"] for setting in settings])
    if prior["pooling"] is None and not header["separate"]:
        poolings = poolings + ridges + 1
    return fields | {"etas": etas.tolist(), "poolings": poolings.tolist()}


def _moments(entry: Fields, arrays: Mapping[str, Array]) -> Fields:
    """A class with no more rows than features had its centred rows as its factor."""
    moments = read_moments(entry | {"cells": arrays[entry["array"]]})
    return moments_fields(replace(moments, factors=tuple(map(rowless, moments.factors))))


def _untagged(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "prior" in value:
        return _untagged(value["prior"])
    return {key: _untagged(item) for key, item in value["pairs"]}
