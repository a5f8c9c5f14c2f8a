"""Each engine's options and posterior as fields of a model file, and back."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bayesdecide.data.moments import Moments
from bayesdecide.inference.averaged import AveragedPosterior
from bayesdecide.inference.conjugate import ConjugateEngine, ConjugatePosterior
from bayesdecide.inference.custom import CustomEngine, CustomPosterior
from bayesdecide.inference.lkj.diagnostics import Diagnostics
from bayesdecide.inference.lkj.engine import LKJEngine
from bayesdecide.inference.lkj.posterior import LKJPosterior
from bayesdecide.inference.lkj.sampler import Run
from bayesdecide.inference.plugin import PluginEngine, PluginPosterior
from bayesdecide.inference.priors import Prior, Setting
from bayesdecide.persistence.container import Fields
from bayesdecide.predictive.averaging import Averaging
from bayesdecide.preparation.evidence import View
from bayesdecide.preparation.space import Space
from bayesdecide.preparation.transform import PowerTransform

PRIOR_PARTS = ["eta", "sd", "sd_spread", "mean", "mean_weight", "pooling"]
_SETTING = [
    *("weight", "transformed", "pooling", "ridge", "mean_weight", "tail_dof", "imputation"),
    *("cautious", "useful_share", "kind"),
]
_DIAGNOSTICS = ["r_hat", "ess", "divergences", "n_draws"]
_AVERAGING = [
    *("effective_share", "enough_effective_draws", "deviance_offset", "shape_pooling", "shape_noise", "log_gap"),
    *("batch_draws", "fewest_batches", "most_batches", "pass_divisors", "fewest_first_draws", "accepted_error"),
]
_PRIOR_OPTIONS = ["covariance", "prior", "power_transform", "heavy_tails"]
_SAMPLER_OPTIONS = ["draws", "chains", "random_state", "progress"]


def named(record: Any, names: Sequence[str]) -> Fields:
    return {name: getattr(record, name) for name in names}


def moments_fields(moments: Moments) -> Fields:
    """The means and then each class's factor go into one array."""
    return {
        "counts": moments.counts.tolist(),
        "factor_rows": [len(factor) for factor in moments.factors],
        "cells": np.concatenate([moments.means, *moments.factors]),
    }


def read_moments(fields: Fields) -> Moments:
    means, *factors = np.split(fields["cells"], np.cumsum([len(fields["counts"]), *fields["factor_rows"]])[:-1])
    return Moments(np.array(fields["counts"], dtype=float), means, tuple(factors))


def _averaged_fields(posterior: AveragedPosterior) -> Fields:
    return {
        "views": [named(view, ["transformed", "imputation", "cautious"]) for view in posterior.spaces],
        "sources": [moments_fields(space.source) for space in posterior.spaces.values()],
        "replicates": [
            [moments_fields(each) for each in space.replicates or ()] for space in posterior.spaces.values()
        ],
        "standardisation": np.array([[space.centre, space.scale] for space in posterior.spaces.values()]),
        "noise": next(iter(posterior.spaces.values())).noise,
        "settings": [named(setting, _SETTING) for setting in posterior.settings],
        "prior": named(posterior.prior, PRIOR_PARTS),
        "covariance": posterior.covariance,
        "seed": posterior.seed,
        "averaging": named(posterior.averaging, _AVERAGING),
    }


def _read_averaged(fields: Fields, transform: PowerTransform | None) -> Fields:
    views = zip(fields["views"], fields["sources"], fields["standardisation"], fields["replicates"], strict=True)
    return {
        "spaces": {
            View(**view): Space(
                read_moments(source),
                centre,
                scale,
                transform if view["transformed"] else None,
                _read_replicates(replicates),
                fields["noise"],
            )
            for view, source, (centre, scale), replicates in views
        },
        "settings": [Setting(**setting) for setting in fields["settings"]],
        "prior": Prior(**fields["prior"]),
        "covariance": fields["covariance"],
        "seed": fields["seed"],
        "averaging": Averaging(**fields["averaging"]),
    }


def _read_replicates(fields: Sequence[Fields]) -> tuple[Moments, Moments] | None:
    return (read_moments(fields[0]), read_moments(fields[1])) if fields else None


def _plugin_fields(posterior: PluginPosterior) -> Fields:
    return named(posterior, ["scatter_roots", "unbiased"])


def _read_plugin(fields: Fields, moments: Moments, transform: PowerTransform | None) -> PluginPosterior:
    return PluginPosterior(moments.counts, moments.means, fields["scatter_roots"], fields["unbiased"])


def _conjugate_fields(posterior: ConjugatePosterior) -> Fields:
    return _averaged_fields(posterior) | {"prior_dof": posterior.prior_dof}


def _read_conjugate(fields: Fields, moments: Moments, transform: PowerTransform | None) -> ConjugatePosterior:
    return ConjugatePosterior(**_read_averaged(fields, transform), prior_dof=fields["prior_dof"])


def _lkj_fields(posterior: LKJPosterior) -> Fields:
    return _averaged_fields(posterior) | {
        "etas": posterior.etas,
        "poolings": posterior.poolings,
        "run_lengths": [run.diverging.shape[1] for run in posterior.runs],
        "covariances": np.concatenate([run.covariances for run in posterior.runs], axis=1),
        "diverging": np.concatenate([run.diverging for run in posterior.runs], axis=1),
        "statistics": {
            name: np.hstack([run.statistics[name] for run in posterior.runs]) for name in posterior.runs[0].statistics
        },
        "diagnostics": named(posterior.diagnostics, _DIAGNOSTICS),
    }


def _read_lkj(fields: Fields, moments: Moments, transform: PowerTransform | None) -> LKJPosterior:
    whole, edges = (
        Run(fields["covariances"], fields["diverging"], fields["statistics"]),
        np.cumsum([0, *fields["run_lengths"]]),
    )
    return LKJPosterior(
        **_read_averaged(fields, transform),
        etas=fields["etas"],
        poolings=fields["poolings"],
        runs=[whole.part(slice(*ends)) for ends in pairwise(edges)],
        diagnostics=Diagnostics(**fields["diagnostics"]),
    )


def _custom_fields(posterior: CustomPosterior) -> Fields:
    return named(posterior, ["means", "covariances", "tail_dof", "noise"]) | {
        "averaging": named(posterior.averaging, _AVERAGING)
    }


def _read_custom(fields: Fields, moments: Moments, transform: PowerTransform | None) -> CustomPosterior:
    return CustomPosterior(
        fields["means"],
        fields["covariances"],
        fields["tail_dof"],
        Averaging(**fields["averaging"]),
        noise=fields["noise"],
    )


class Kind(NamedTuple):
    """How one engine is stored. A sampled one also has its draws beside the model, for ArviZ."""

    engine: type
    options: Sequence[str]
    write: Callable[[Any], Fields]
    read: Callable[[Fields, Moments, PowerTransform | None], Any]
    is_sampled: bool = False
    unsaved: Mapping[str, Any] = {}


KINDS = {
    "plugin": Kind(PluginEngine, ["covariance", "divisor"], _plugin_fields, _read_plugin),
    "conjugate": Kind(ConjugateEngine, _PRIOR_OPTIONS, _conjugate_fields, _read_conjugate),
    "lkj": Kind(LKJEngine, _PRIOR_OPTIONS + _SAMPLER_OPTIONS, _lkj_fields, _read_lkj, True),
    "custom": Kind(CustomEngine, _SAMPLER_OPTIONS, _custom_fields, _read_custom, True, {"model": None}),  # No code.
}
