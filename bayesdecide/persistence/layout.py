"""A model as the fields of its file, and back. Every field is named here, so that no record's shape is stored."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesdecide.data.categories import Category, ColumnKind
from bayesdecide.data.moments import Moments
from bayesdecide.data.schema import Schema
from bayesdecide.decision import CostMatrix
from bayesdecide.fitted.model import Model
from bayesdecide.inference.custom import CustomPosterior
from bayesdecide.inference.priors import Prior
from bayesdecide.persistence import version1
from bayesdecide.persistence.container import Fields, damaged_file_error, decoded, read_tree, write_fields
from bayesdecide.persistence.posteriors import KINDS, PRIOR_PARTS, moments_fields, named, read_moments
from bayesdecide.preparation.covariates import Adjustment
from bayesdecide.preparation.evidence import Evidence, View
from bayesdecide.preparation.screening import Relation, Screening
from bayesdecide.preparation.summary import Summary
from bayesdecide.preparation.transform import PowerTransform

_STATISTICS = ["diverging", "energy", "n_steps", "lp"]
_ADJUSTMENT = ["centre", "spread", "slopes", "levels", "precisions"]


def save_model(model: Model, costs: Any, prevalence: Any, metadata: Any, path: str | os.PathLike[str]) -> None:
    name, kind = next(pair for pair in KINDS.items() if pair[1].engine is type(model.engine))
    options = named(model.engine, kind.options)
    if not isinstance(options.get("random_state"), int | np.integer | None):
        options["random_state"] = getattr(model.posterior, "seed", None)
    evidence, screening = model.evidence, model.screening
    schema, transform = evidence.schema, evidence.transform
    fields = {
        "kind": name,
        "options": _plain(options),
        "stakes": _plain({"costs": costs, "prevalence": prevalence}),
        "metadata": _plain(metadata),
        "classes": evidence.classes.tolist(),
        "class_dtype": evidence.classes.dtype.str,
        "named": schema.named,
        "columns": [_column_fields(schema, j) for j in range(len(schema.names))],
        "few_values": list((schema.few_values or {}).items()),
        "adjustment": evidence.adjustment and named(evidence.adjustment, _ADJUSTMENT),
        "counts": evidence.counts.tolist(),
        "counts_subjects": evidence.counts_subjects,
        "row_notes": evidence.notes,
        "kept": screening.kept.tolist(),
        "constant": screening.constant,
        "constant_levels": screening.levels,
        "relations": [named(relation, ["columns", "weights", "total"]) for relation in screening.relations],
        "transform": transform and transform.parameters,
        "n_unlabelled": evidence.n_unlabelled,
        "n_empty": evidence.n_empty,
        "notes": model.notes,
        "has_sample": model.has_sample,
        "moments": moments_fields(model.moments),
        "all_columns": _all_columns(evidence) if model.has_sample else None,
        "posterior": kind.write(model.posterior),
    }
    groups = {}
    if kind.is_sampled:
        trace = model.trace()
        groups["posterior"] = _without_rows(trace["posterior"].to_dataset(), model).drop_attrs()
        if statistics := [name for name in _STATISTICS if name in trace.get("sample_stats", {})]:
            groups["sample_stats"] = trace["sample_stats"].to_dataset()[statistics].drop_attrs()
    write_fields(fields, groups, path)


def _without_rows(draws: Any, model: Model) -> Any:
    """Imputed cells and subject effects in a user's model would give rows away, so only its shared parts are saved."""
    if not isinstance(model.posterior, CustomPosterior):
        return draws
    return draws.drop_vars([name for name in model.posterior.about_rows if name in draws])


def load_model(path: str | os.PathLike[str]) -> tuple[Model, Fields, Any]:
    """The model, its costs and prevalence, and its metadata."""
    tree = read_tree(path)
    try:
        arrays = {str(name): values.to_numpy() for name, values in tree["model"].to_dataset().items()}
        read = version1.upgraded if tree.attrs["format_version"] == 1 else decoded
        fields = read(arrays["header"].tobytes(), arrays)
        model = _read_model(fields)
        if "posterior" in tree:
            model.cache["trace"] = tree.drop_nodes("model")
        return model, {name: fields["stakes"][name] for name in ("costs", "prevalence")}, fields["metadata"]
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise damaged_file_error(path) from error


def _column_fields(schema: Schema, j: int) -> Fields:
    """A plain measurement has only its name."""
    fields = {"name": schema.names[j]}
    if category := schema.categories.get(j):
        fields |= {"kind": str(category.kind), "levels": category.levels, "suffixes": category.suffixes}
        fields["coding"] = category.coding.tolist()
    if j in schema.unused:
        fields["unused"] = schema.unused[j]
    roles = {"is_covariate": schema.covariates, "holds_numerals": schema.numerals}
    return fields | {role: True for role, positions in roles.items() if j in positions}


def _read_schema(fields: Fields) -> Schema:
    columns = dict(enumerate(fields["columns"]))
    categories = {
        j: Category(
            ColumnKind(each["kind"]),
            tuple(each["levels"]),
            np.array(each["coding"], dtype=float),
            tuple(each["suffixes"]),
        )
        for j, each in columns.items()
        if "levels" in each
    }
    unused = {j: each["unused"] for j, each in columns.items() if "unused" in each}
    covariates, numerals = (
        [j for j, each in columns.items() if each.get(role)] for role in ("is_covariate", "holds_numerals")
    )
    names = [each["name"] for each in columns.values()]
    return Schema(names, fields["named"], categories, unused, covariates, numerals, dict(fields["few_values"]))


def _all_columns(evidence: Evidence) -> Fields | None:
    """Nothing after replicates or holes: moments with and without the holed rows would betray them."""
    if len(evidence.summary.holed) or evidence.within or evidence.screening is not None:
        return None
    transformed = evidence.views.get(View(True))
    return {
        "moments": moments_fields(evidence.summary.complete),
        "transformed": transformed and moments_fields(transformed),
        "n_distinct": evidence.summary.n_distinct,
    }


def _read_model(fields: Fields) -> Model:
    kind, schema, moments = KINDS[fields["kind"]], _read_schema(fields), read_moments(fields["moments"])
    options = {name: fields["options"][name] for name in kind.options}
    if isinstance(options.get("prior"), dict):
        options["prior"] = Prior(**options["prior"])
    engine = kind.engine(**options, **kind.unsaved)
    relations = [Relation(each["columns"], each["weights"], each["total"]) for each in fields["relations"]]
    screening = Screening(np.array(fields["kept"]), fields["constant"], relations, fields["constant_levels"])
    transform = None if fields["transform"] is None else PowerTransform(*fields["transform"])
    posterior = kind.read(fields["posterior"], moments, transform and transform.select(screening.kept))

    classes = np.array(fields["classes"], dtype=fields["class_dtype"])
    widened = partial(Moments.widened, columns=screening.kept, n_features=len(schema.features))
    evidence = Evidence(
        schema,
        classes,
        Summary.without_rows(widened(moments)),
        np.array(fields["counts"], dtype=float),
        fields["n_unlabelled"],
        fields["n_empty"],
        fields["row_notes"],
        fields["adjustment"] and Adjustment(**fields["adjustment"]),
        transform,
        counts_subjects=fields["counts_subjects"],
    )
    if (whole := fields["all_columns"]) is None:
        spaces = getattr(posterior, "spaces", {}).items()
        views = {view: widened(space.replicates[0] if space.replicates else space.source) for view, space in spaces}
        within = {view.transformed: widened(space.replicates[1]) for view, space in spaces if space.replicates}
        evidence = replace(evidence, views=views, within=within, screening=screening)
    else:
        views = {} if whole["transformed"] is None else {View(True): read_moments(whole["transformed"])}
        summary = Summary.without_rows(read_moments(whole["moments"]), whole["n_distinct"])
        evidence = replace(evidence, views=views, summary=summary)
    return Model(evidence, engine, screening, moments, posterior, fields["notes"], fields["has_sample"])


def _plain(value: Any) -> Any:
    """What a user gave, as dicts, lists and single values."""
    if isinstance(value, CostMatrix):
        value = value.to_frame()
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("index")
    if isinstance(value, Prior):
        value = named(value, PRIOR_PARTS)
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
