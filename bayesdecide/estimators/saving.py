"""Lay a fitted estimator out as a DataTree. `loading.py` is the inverse; docs/file-format.md has the layout."""

from __future__ import annotations

import json
import os
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix
from bayesdecide.estimators.state import Fitted
from bayesdecide.inference.averaged import AveragedFit
from bayesdecide.inference.conjugate import ConjugateFit
from bayesdecide.inference.custom import CustomFit
from bayesdecide.inference.lkj.fit import LKJFit
from bayesdecide.inference.plugin import PluginFit
from bayesdecide.inference.priors import Prior
from bayesdecide.moments import Moments
from bayesdecide.storage import write_tree

KINDS = {PluginFit: "plugin", ConjugateFit: "conjugate", LKJFit: "lkj", CustomFit: "custom"}


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    import xarray as xr

    state: Fitted = model._fitted()
    kind, options = KINDS[type(state.fit)], model.get_params(deep=False)
    options.pop("model", None)  # A file holds no code.
    if not isinstance(options.get("random_state"), int | np.integer | None):
        options["random_state"] = getattr(state.fit, "seed", None)
    arrays: dict[str, Array] = {}
    try:
        header = {"kind": kind, "options": _tagged(options), "metadata": model.metadata_}
        text = json.dumps(header | _training(state, arrays) | _fit(state, arrays), default=_builtin)
    except TypeError as error:
        raise ValueError(
            f"Labels, options and metadata must be text, numbers or booleans to be saved: {error}"
        ) from None
    arrays["header"] = np.frombuffer(text.encode(), dtype=np.uint8)
    variables = {name: ([f"{name}_{axis}" for axis in range(a.ndim)], a) for name, a in arrays.items()}
    groups = {"model": xr.Dataset(variables)}
    if kind in ("lkj", "custom"):
        trace = model.posterior_
        groups["posterior"] = trace["posterior"].to_dataset().drop_attrs()
        if "diverging" in trace.get("sample_stats", {}):
            groups["sample_stats"] = trace["sample_stats"].to_dataset()[["diverging"]].drop_attrs()
    write_tree(xr.DataTree.from_dict(groups), path)


def _training(state: Fitted, arrays: dict[str, Array]) -> dict[str, Any]:
    training, summary = state.training, state.training.summary
    header = {
        "classes": training.classes.tolist(),
        "class_dtype": training.classes.dtype.str,
        "names": training.schema.names,
        "named": training.schema.named,
        "codings": list(training.schema.codings.items()),
        "n_unlabelled": training.n_unlabelled,
        "n_empty": training.n_empty,
        "kept": state.columns.kept,
        "constant": state.columns.constant,
        "relations": [asdict(relation) for relation in state.columns.relations],
        "notes": state.notes,
        "moments": _moments("moments", state.moments, arrays),
    }
    if training.transform is not None:
        arrays["transform"] = np.array([training.transform.centre, training.transform.scale, training.transform.power])
    # Rows with holes would have to be stored as they are, and a model file holds no rows.
    if summary is not None and not len(summary.holed):
        header |= {
            "complete": _moments("complete", summary.complete, arrays),
            "n_distinct": summary.n_distinct,
        }
        if training.transformed is not None:
            header["transformed"] = _moments("transformed", training.transformed, arrays)
    return header


def _fit(state: Fitted, arrays: dict[str, Array]) -> dict[str, Any]:
    fit, header = state.fit, dict[str, Any]()
    if isinstance(fit, PluginFit):
        arrays["scatter_roots"], header["unbiased"] = fit.scatter_roots, fit.unbiased
    if isinstance(fit, CustomFit):
        arrays |= {"means": fit.means, "covariances": fit.covariances, "tail_dof": fit.tail_dof}
    if isinstance(fit, AveragedFit):
        arrays["standardisation"] = np.array([[space.centre, space.scale] for space in fit.spaces.values()])
        header["spaces"] = [
            {"view": view, "source": _moments(f"space{i}", space.source, arrays)}
            for i, (view, space) in enumerate(fit.spaces.items())
        ]
        header |= {
            "settings": [asdict(setting) for setting in fit.settings],
            "seed": fit.seed,
            "prior": asdict(fit.prior),
        }
    if isinstance(fit, ConjugateFit):
        header["reference_features"] = fit.reference_features
    if isinstance(fit, LKJFit):
        arrays["covariances"] = np.concatenate([run.covariances for run in fit.runs], axis=1)
        arrays["diverging"] = np.concatenate([run.diverging for run in fit.runs], axis=1)
        header["run_lengths"] = [run.diverging.shape[1] for run in fit.runs]
        header |= {"separate": fit.separate, "diagnostics": asdict(fit.diagnostics)}
    return header


def _moments(name: str, moments: Moments, arrays: dict[str, Array]) -> dict[str, Any]:
    """The means and then each factor go into one array, unless an equal one is already there."""
    stacked = np.concatenate([moments.means, *moments.factors])
    name = next((known for known, array in arrays.items() if np.array_equal(array, stacked)), name)
    arrays[name] = stacked
    return {
        "array": name,
        "counts": moments.counts,
        "factor_rows": [len(factor) for factor in moments.factors],
    }


def _tagged(value: Any) -> Any:
    """JSON keys can only be text, so mappings become lists of pairs."""
    if isinstance(value, CostMatrix):
        value = value.to_frame()
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    if isinstance(value, Prior):
        return {"prior": _tagged(vars(value))}
    if hasattr(value, "items"):
        return {"pairs": [[key, _tagged(item)] for key, item in value.items()]}
    return value


def _builtin(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{value!r} is none of these.")
