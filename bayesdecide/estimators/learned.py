"""What the two Bayesian estimators share: learning the transform and priors, and imputing holes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from bayesdecide.arrays import Array
from bayesdecide.estimators.base import check_choice
from bayesdecide.estimators.posterior import HasPosterior
from bayesdecide.estimators.prior_layout import laid_out
from bayesdecide.estimators.state import Fitted, Training
from bayesdecide.estimators.streaming import MomentDiscriminant, fit_notes, screened
from bayesdecide.inference.averaged import AveragedFit, Spaces
from bayesdecide.inference.learning import learn_settings, rows_to_learn_from
from bayesdecide.inference.priors import Prior, Setting
from bayesdecide.messages import listed
from bayesdecide.moments import Moments
from bayesdecide.preparation.columns import Columns
from bayesdecide.preparation.imputation import imputations
from bayesdecide.preparation.rows import Rows, Summary, capped_sample
from bayesdecide.preparation.space import Space
from bayesdecide.preparation.transform import PowerTransform, transformed_rows

MOST_CLASSES = 200


@dataclass(frozen=True)
class Plan:
    """All that is settled before the posterior is computed."""

    training: Training
    columns: Columns
    moments: Moments
    notes: list[str]
    spaces: Spaces
    settings: Sequence[Setting]
    prior: Prior


class LearnedDiscriminant(HasPosterior, MomentDiscriminant):
    """Averages over prior strengths, each weighted by leave-one-out."""

    covariance: str
    prior: Any
    power_transform: Any
    heavy_tails: Any
    _n_settings: ClassVar[int]

    @abstractmethod
    def _check_size(self, n_rows: float, n_classes: int, n_features: int) -> None:
        """Refuse a table past the estimator's limits."""

    @abstractmethod
    def _infer(self, plan: Plan) -> AveragedFit:
        """Compute the posterior."""

    @property
    def settings_(self) -> pd.DataFrame:
        """The prior strengths in use, a row each, with their weights."""
        return pd.DataFrame(map(asdict, self._averaged().settings))

    def _averaged(self) -> AveragedFit:
        return cast(AveragedFit, self._fitted().fit)

    def _check_options(self) -> None:
        check_choice("covariance", self.covariance, ["partial", "shared", "separate"])
        check_choice("power_transform", self.power_transform, ["auto", False])
        check_choice("heavy_tails", self.heavy_tails, ["auto", False])

    def _fit_rows(self, training: Training, rows: Rows) -> Fitted:
        return self._carry_out(self._plan(training, rows))

    def _fit_merged(self, training: Training) -> Fitted:
        return self._carry_out(self._plan(training, None))

    def _carry_out(self, plan: Plan) -> Fitted:
        return Fitted(plan.training, plan.columns, plan.moments, self._infer(plan), plan.notes)

    def _remember(self, training: Training, rows: Rows, is_first: bool) -> Training:
        if not is_first and training.sample is None:
            return training
        per_class = rows_to_learn_from(rows.n_classes)
        added = capped_sample(rows.complete(), per_class)
        held = added.take(slice(0, 0)) if training.sample is None else training.sample
        return replace(training, sample=capped_sample(held.joined(added), per_class))

    def _plan(self, training: Training, rows: Rows | None) -> Plan:
        """`rows` are all the training rows, where they are at hand; only then can a transform be learned."""
        if len(training.classes) > MOST_CLASSES:
            raise ValueError(
                f"There are {len(training.classes)} classes, and the limit is {MOST_CLASSES}. Check that the "
                "labels are classes and not measurements, or use PluginDiscriminant."
            )
        columns, summary = screened(training)
        self._check_size(summary.counts.sum(), len(training.classes), len(columns.kept))
        prior = laid_out(self.prior, training, columns)
        completions = imputations(summary)
        sample = training.sample if rows is None else rows.complete()
        if sample is None:
            settings = _spread_over(self._averaged().settings, len(completions))
        else:
            sample = sample.with_values(columns.apply(sample.values))
            sample = sample.joined(completions[0]) if len(completions[0]) else sample
            sample = capped_sample(sample, rows_to_learn_from(sample.n_classes))
            settings, transform = self._learn(sample, prior, rows is not None, len(completions))
            if rows is not None and transform is not None and any(each.transformed for each in settings):
                training = training.with_transform(transform.widened(columns.kept, rows.values.shape[1]), rows)

        versions: dict[bool, tuple[Moments, PowerTransform | None]] = {False: (summary.complete, None)}
        if training.transform is not None and training.transformed is not None:
            versions[True] = (
                training.transformed.select(columns.kept),
                training.transform.select(columns.kept),
            )
        spaces = {}
        for transformed, imputation in sorted({setting.view for setting in settings}):
            complete, transform = versions[transformed]
            source = _with_completion(complete, completions[imputation], transform)
            spaces[transformed, imputation] = Space.of(source, transform, prior.sd)
        moments = _pooled(summary, completions)
        return Plan(training, columns, moments, fit_notes(training, columns, summary), spaces, settings, prior)

    def _learn(
        self, sample: Rows, prior: Prior, may_transform: bool, n_imputations: int
    ) -> tuple[list[Setting], PowerTransform | None]:
        wanted = may_transform and self.power_transform and not prior.has_units
        transform = PowerTransform.learn(sample) if wanted else None
        options = prior, self.covariance, bool(self.heavy_tails), self._n_settings, n_imputations
        return learn_settings(sample, transform, *options), transform

    def _spaces_of(self, rest: Rows) -> Spaces:
        """The fitted coordinates with other rows in them."""
        completions, complete, spaces = imputations(Summary.of(rest)), rest.complete(), {}
        for view, space in self._averaged().spaces.items():
            rows = complete.joined(completions[view[1] % len(completions)])
            spaces[view] = replace(space, source=transformed_rows(rows, space.transform).moments())
        return spaces

    def _describe_priors(self, strengths: dict[str, Array]) -> list[str]:
        """`strengths` maps a phrase with a blank to its value under each setting."""
        table, transform = self.settings_, self._fitted().training.transform
        strengths = strengths | {
            "class means pulled to the centre with the weight of {} rows": table["mean_weight"].to_numpy()
        }
        if self.covariance == "partial":
            strengths["the common covariance worth {} rows to each class"] = table["pooling"].to_numpy()
        lines = [
            "Priors:"
            if len(table) == 1
            else f"Priors learned from the data (median and range of {len(table)} settings):"
        ]
        for phrase, values in strengths.items():
            median = np.quantile(values, 0.5, weights=table["weight"], method="inverted_cdf")
            spread = f" ({values.min():.3g} to {values.max():.3g})" * bool(values.min() < values.max())
            lines.append("  " + phrase.format(f"{median:.3g}{spread}").replace("inf", "unlimited"))
        given = self.prior if isinstance(self.prior, Prior) else Prior()
        lines += [
            f"  {name} as given: {value}" for name in ("mean", "sd") if (value := getattr(given, name)) is not None
        ]
        heavy = table["weight"][np.isfinite(table["tail_dof"])].sum()
        lines.append(f"  heavy (Student-t) tails: {heavy:.0%} of the weight")
        if transform is None:
            return [*lines, "  no power transform"]
        skewed = [self.schema_.names[j] for j in np.flatnonzero(transform.power != 1)]
        return [
            *lines,
            f"  power transform of {listed(skewed)}: {table['weight'][table['transformed']].sum():.0%} of the weight",
        ]


def _with_completion(complete: Moments, completion: Rows, transform: PowerTransform | None = None) -> Moments:
    if not len(completion):
        return complete
    return complete.merged(transformed_rows(completion, transform).moments())


def _pooled(summary: Summary, completions: Sequence[Rows]) -> Moments:
    """The moments with each holed row split evenly among its completions."""
    rows = completions[0]
    for other in completions[1:]:
        rows = rows.joined(other)
    return _with_completion(summary.complete, replace(rows, weights=rows.frequencies / len(completions)))


def _spread_over(settings: Sequence[Setting], n_imputations: int) -> list[Setting]:
    """The same strengths, where a new chunk has brought the first holes."""
    if n_imputations == 1 or any(setting.imputation for setting in settings):
        return [replace(setting, imputation=setting.imputation % n_imputations) for setting in settings]
    copies = [max(1, round(setting.weight * n_imputations)) for setting in settings]
    split = [replace(each, weight=each.weight / n) for each, n in zip(settings, copies, strict=True) for _ in range(n)]
    return [replace(setting, imputation=i % n_imputations) for i, setting in enumerate(split)]
