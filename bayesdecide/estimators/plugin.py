"""Classical linear and quadratic discriminant analysis, with costs."""

from __future__ import annotations

from typing import Any, ClassVar, Self, cast

import numpy as np

from bayesdecide.arrays import Array
from bayesdecide.decision import CostMatrix, find_label
from bayesdecide.error_rates import gaussian_action_rates
from bayesdecide.estimators.base import check_choice, check_learnable
from bayesdecide.estimators.boundary import Boundary
from bayesdecide.estimators.given import given_covariance_roots, given_labels, given_means
from bayesdecide.estimators.state import Fitted, Training, feature_names
from bayesdecide.estimators.streaming import MomentDiscriminant, fit_notes, screened
from bayesdecide.inference.plugin import (
    REMEDY,
    PluginFit,
    SingularClassError,
    check_enough_rows,
    scatter_roots,
)
from bayesdecide.messages import TooLittleDataError, listed, quoted
from bayesdecide.moments import Moments
from bayesdecide.predictive.batches import score_row
from bayesdecide.predictive.gaussian import Gaussians
from bayesdecide.preparation.columns import Columns
from bayesdecide.preparation.em import expected_moments
from bayesdecide.preparation.rows import Rows, Summary


class PluginDiscriminant(MomentDiscriminant):
    """Classical LDA and QDA: the estimated means and covariances are taken as the truth.

    Parameters
    ----------
    covariance : {"shared", "separate"}
        One covariance for all classes (LDA), or one each (QDA).
    costs : optional
        ``{truth: cost}`` of missing each class, or ``{truth: {action: cost}}``, a labelled DataFrame or an
        array, with the truth in rows. An action that is not a class, such as "refer", is a reject option.
        By default every error costs 1.
    prevalence : mapping or array, optional
        Class probabilities where the model is used. Default: the training shares.
    divisor : {"unbiased", "mle"}
        Divide scatter by n - K and n_k - 1, as textbooks and R do, or by n and n_k, as scikit-learn does.
    """

    _has_posterior: ClassVar[bool] = False

    def __init__(
        self,
        covariance: str = "shared",
        *,
        costs: Any = None,
        prevalence: Any = None,
        divisor: str = "unbiased",
    ) -> None:
        self.covariance = covariance
        self.costs = costs
        self.prevalence = prevalence
        self.divisor = divisor

    @classmethod
    def from_summary(
        cls,
        means: Any,
        covariances: Any,
        counts: Any,
        *,
        classes: Any = None,
        features: Any = None,
        **options: Any,
    ) -> Self:
        """Build a fitted model from published figures.

        Parameters
        ----------
        means : (class, feature), or (class,) for one feature
        covariances : (class, feature, feature), or one pooled (feature, feature)
            For one feature, a variance per class or a pooled one. They are taken to use `divisor`.
        counts : (class,)
        classes, features : labels, optional
        **options
            Passed to the constructor.
        """
        model = cls(**options)
        model._check_options()
        means, counts = given_means(means, ("class", "feature")), np.asarray(counts, dtype=float)
        if counts.shape != means.shape[:1] or not (counts >= 1).all():
            raise ValueError(f"counts must be {len(means)} numbers of at least 1, one per class, not {counts}.")
        roots = given_covariance_roots(covariances, *means.shape)
        if len(roots) == 1 and model.covariance == "separate":
            raise ValueError('covariance="separate" needs a covariance per class, but one pooled matrix was given.')
        schema, labels, order = given_labels(classes, features, *means.shape)
        factors = roots * np.sqrt(counts - (model.divisor == "unbiased"))[:, None, None]
        moments = Moments(counts[order], means[order], tuple(factors[order]))
        check_learnable(labels, moments.counts)
        model._check_decision_options(labels)
        no_rows = Rows(means[:0], order[:0], len(labels))
        state = model._fit_merged(Training(schema, labels, Summary(moments, no_rows, int(counts.sum()))))
        model._adopt(state.training, state, {})
        return model

    @property
    def means_(self) -> Array:
        """Class means, as (class, feature)."""
        return self._gaussians().means

    @property
    def covariances_(self) -> Array:
        """Each class's covariance, as (class, feature, feature)."""
        return self._gaussians().covariances

    def boundary(self, between: Any = None, costs: Any = None, prevalence: Any = None) -> Boundary:
        """The boundary between two classes, as if they were the only classes and actions.

        `between` names the pair, and is needed only with more than two classes.
        """
        labels = self.classes_.tolist()
        found = [find_label(label, labels) for label in (labels if between is None else between)]
        pair = [place for place in found if place is not None]
        if len(found) != 2 or len(set(pair)) != 2:
            raise ValueError(f"Name two of the classes {listed(labels)}: boundary(between=(first, second)).")
        return Boundary.between(
            pair, self._gaussians(), self.features_, self._prevalence(prevalence), self._costs(costs)
        )

    def _gaussians(self) -> Gaussians:
        return cast(PluginFit, self._fitted().fit).gaussians

    def _check_options(self) -> None:
        check_choice("covariance", self.covariance, ["shared", "separate"])
        check_choice("divisor", self.divisor, ["unbiased", "mle"])

    def _fit_rows(self, training: Training, rows: Rows) -> Fitted:
        return self._fit_merged(training)

    def _fit_merged(self, training: Training) -> Fitted:
        columns, summary = screened(training)
        fit, moments, culprit = self._estimate(summary, training.classes.tolist(), feature_names(training, columns))
        return Fitted(training, columns, moments, fit, fit_notes(training, columns, summary, culprit))

    def _estimate(
        self, summary: Summary, classes: list[Any], features: list[Any]
    ) -> tuple[PluginFit, Moments, int | None]:
        shared = self.covariance == "shared"
        if len(summary.holed):
            _check_enough_cells(summary, classes, features)
        moments = expected_moments(summary, shared)
        roots, culprit = scatter_roots(moments, shared, classes, features)
        return PluginFit(moments.counts, moments.means, roots, self.divisor == "unbiased"), moments, culprit

    def _refit_scores(self, rest: Rows, present: Array, row: Array, log_prevalence: Array) -> Array:
        summary, classes = Summary.of(rest), self.classes_[present].tolist()
        # Under LDA a column may have varied in this row alone.
        shared = self.covariance == "shared"
        columns = Columns.screen(summary) if shared else Columns(np.arange(len(row)), [], [])
        try:
            fit, _, _ = self._estimate(columns.reduce(summary), classes, [self.features_[j] for j in columns.kept])
        except SingularClassError:
            # The row lies off the flat that the rest of its class spans, so that class has density 0 there.
            shrunk = rest.counts < self.class_counts_[present] - 1e-9
            return np.where(
                shrunk,
                -np.inf,
                score_row(self._fitted().fit.predictive, row, np.zeros(len(present)))[present] + log_prevalence,
            )
        return score_row(fit.predictive, columns.apply(row[None])[0], log_prevalence)

    def _action_rates(self, costs: CostMatrix, prevalence: Array, tolerance: float) -> Array:
        return gaussian_action_rates(self.means_, self.covariances_, prevalence, costs.values, tolerance=tolerance)

    def _describe(self) -> list[str]:
        name = "LDA" if self.covariance == "shared" else "QDA"
        return [f"Plug-in {name}: {self.covariance} covariance, {self.divisor} divisor"]


def _check_enough_cells(summary: Summary, classes: list[Any], features: list[Any]) -> None:
    """EM needs each mean to be observed, and more rows than features."""
    counts, _, _ = summary.observed_moments()
    if not counts.all():
        k, j = np.argwhere(counts == 0)[0]
        raise TooLittleDataError(
            f"Class {quoted(classes[k])} has no value in column {quoted(features[j])}. "
            f"Leave the column out, or use {REMEDY}."
        )
    check_enough_rows(summary.counts, len(features))
