"""What the two Bayesian engines do before they infer: prepare the views, and settle the priors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.data.dataset import Dataset
from bayesdecide.inference.averaged import AveragedPosterior, Spaces
from bayesdecide.inference.grid import prior_settings
from bayesdecide.inference.learning import heaviest, spread_over, weighed
from bayesdecide.inference.prior_layout import laid_out
from bayesdecide.inference.priors import Prior, Setting
from bayesdecide.messages import estimator_named, listed
from bayesdecide.options import check_choice
from bayesdecide.preparation.intake import Habits
from bayesdecide.preparation.pipeline import Preparation
from bayesdecide.preparation.space import Space

MOST_CLASSES = 200


class Plan(NamedTuple):
    """All that is settled before the posterior is computed."""

    spaces: Spaces
    settings: Sequence[Setting]
    prior: Prior


@dataclass(frozen=True)
class AveragingEngine(ABC):
    """Averages over prior strengths, each weighted by leave-one-out."""

    covariance: str
    prior: Any
    power_transform: Any
    heavy_tails: Any
    # The most settings that a fit keeps, and the parts into which their weight is cut.
    n_settings: ClassVar[int]
    weight_parts: ClassVar[int]

    def __post_init__(self) -> None:
        check_choice("covariance", self.covariance, ["partial", "shared", "separate"])
        check_choice("power_transform", self.power_transform, ["auto", False])
        check_choice("heavy_tails", self.heavy_tails, ["auto", False])

    @property
    def habits(self) -> Habits:
        """Copies mislead the learning of priors. Where the pull on the means is given, they count as rows."""
        return Habits(
            is_robust=True, averages_subjects=True, finds_copies=getattr(self.prior, "mean_weight", None) is None
        )

    @abstractmethod
    def check_size(self, n_rows: float, n_classes: int, n_features: int) -> None:
        """Refuse a table past the engine's limits."""

    @abstractmethod
    def prior_roots(self, space: Space, setting: Setting, prior: Prior, size: int, rng: np.random.Generator) -> Array:
        """Draws of the standardised covariance roots from one setting's prior."""

    def plan(self, preparation: Preparation, earlier: AveragedPosterior | None) -> Plan:
        if (n_classes := preparation.moments.n_classes) > MOST_CLASSES:
            raise ValueError(
                f"There are {n_classes} classes, and the limit is {MOST_CLASSES}. Check that the "
                f"labels are classes and not measurements, or use {estimator_named('plugin')}."
            )
        preparation.screen(has_prior=self.habits.is_robust)
        self.check_size(preparation.summary.counts.sum(), n_classes, preparation.moments.n_features)
        prior = laid_out(self.prior, preparation)
        preparation.note_giveaways()
        if self.may_transform(prior):
            preparation.learn_tails_past_limits()
        preparation.impute()
        if preparation.sample is not None:
            settings = self.learn(preparation, preparation.sample, prior)
        else:
            assert earlier is not None, "Only a fitted model takes a chunk without keeping a sample."
            settings = spread_over(earlier.settings, len(preparation.completions))
        return Plan(preparation.spaces({setting.view for setting in settings}, prior.sd), settings, prior)

    def may_transform(self, prior: Prior) -> bool:
        return bool(self.power_transform) and self.habits.is_robust and not prior.has_units

    def learn(self, preparation: Preparation, sample: Dataset, prior: Prior) -> Sequence[Setting]:
        if self.may_transform(prior):
            preparation.learn_transform()
        transform, options = preparation.transform, (prior, self.covariance, bool(self.heavy_tails))
        settings = prior_settings(sample.counts, sample.values.shape[1], *options, has_transform=transform is not None)
        settings = weighed(settings, sample, transform, preparation.indicators, prior)
        return spread_over(heaviest(settings, self.n_settings, self.weight_parts), len(preparation.completions))

    def describe_priors(
        self, posterior: AveragedPosterior, features: list[Any], strengths: dict[str, str]
    ) -> list[str]:
        """`strengths` maps a column of the settings' table to a phrase with a blank for its value."""
        table = posterior.settings_table()
        weights = table["weight"].to_numpy()
        strengths = strengths | {"mean_weight": "class means pulled to the centre with the weight of {} rows"}
        if self.covariance == "partial":
            strengths["pooling"] = "the common covariance worth {} rows to each class"
        lines = [
            phrase.format(_median_and_range(table[name].to_numpy(), weights)) for name, phrase in strengths.items()
        ]
        for name in ("mean", "sd"):
            if (value := getattr(self.prior, name, None)) is not None:
                lines.append(f"{name} as given: {value}")
        if few := weights[table["useful_share"] < 1].sum():
            lines.append(f"only a few features differ between classes: {few:.0%} of the weight")
        lines.append(f"heavy (Student-t) tails: {weights[np.isfinite(table['tail_dof'])].sum():.0%} of the weight")
        transform = posterior.transform
        if transform is None:
            lines.append("no power transform")
        else:
            skewed = listed(features[j] for j in np.flatnonzero(transform.power != 1))
            lines.append(f"power transform of {skewed}: {weights[table['transformed']].sum():.0%} of the weight")
        title = f"Priors learned from the data (median and range of {len(table)} settings):"
        return [title if len(table) > 1 else "Priors:", *(f"  {line}" for line in lines)]


def _median_and_range(values: Array, weights: Array) -> str:
    median = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    middle, low, high = (f"{x:.3g}" if np.isfinite(x) else "unlimited" for x in (median, values.min(), values.max()))
    return middle if low == high else f"{middle} ({low} to {high})"
