"""Classical linear and quadratic discriminant analysis, with costs."""

from typing import Any, Self

import numpy as np
import pandas as pd

from bayesdecide.analysis.boundary import Boundary
from bayesdecide.arrays import Array
from bayesdecide.data.given import given_counts, given_covariance_roots, given_labels, given_means, in_order_of
from bayesdecide.data.labels import find_label
from bayesdecide.data.moments import Moments
from bayesdecide.estimators.base import Discriminant
from bayesdecide.fitted.model import Model
from bayesdecide.inference.plugin import PluginEngine
from bayesdecide.messages import listed
from bayesdecide.preparation.evidence import Evidence


class PluginDiscriminant(Discriminant):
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
    covariates : list of columns, optional
        Such as age or batch. They shift the other features, and are no evidence of class.
    divisor : {"unbiased", "mle"}
        Divide scatter by n - K and n_k - 1, as textbooks and R do, or by n and n_k, as scikit-learn does.
    """

    engine_type = PluginEngine

    def __init__(
        self,
        covariance: str = "shared",
        *,
        costs: Any = None,
        prevalence: Any = None,
        covariates: Any = None,
        divisor: str = "unbiased",
    ) -> None:
        self.covariance = covariance
        self.costs = costs
        self.prevalence = prevalence
        self.covariates = covariates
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
            Default: those of `means`, if it is a frame. pandas inputs are matched to them by name.
        **options
            Passed to the constructor.
        """
        model = cls(**options)
        if isinstance(means, pd.DataFrame | pd.Series):
            classes = means.index.tolist() if classes is None else classes
            features = means.columns.tolist() if features is None and means.ndim == 2 else features
        schema, labels, order = given_labels(classes, features, *given_means(means, ("class", "feature")).shape)
        engine, classes = model._engine(), labels[order.argsort()].tolist()
        means = given_means(in_order_of(means, classes, schema.names), ("class", "feature"))
        counts, names = given_counts(counts, classes, least=1), schema.names
        covariances = in_order_of(covariances, classes if isinstance(covariances, pd.Series) else names, names)
        roots = given_covariance_roots(covariances, *means.shape)
        if len(roots) == 1 and model.covariance == "separate":
            raise ValueError('covariance="separate" needs a covariance per class, but one pooled matrix was given.')
        factors = roots * np.sqrt(counts - (model.divisor == "unbiased"))[:, None, None]
        moments = Moments(counts[order], means[order], tuple(factors[order]))
        fitted = Model.fit(engine, Evidence.of_moments(schema, labels, moments))
        model._check_stakes(labels)
        return model._adopt(fitted, {})

    @property
    def means_(self) -> Array:
        """Class means, as (class, feature)."""
        return self.model_.posterior.gaussians.means

    @property
    def covariances_(self) -> Array:
        """Each class's covariance, as (class, feature, feature)."""
        return self.model_.posterior.gaussians.covariances

    def boundary(self, between: Any = None, costs: Any = None, prevalence: Any = None) -> Boundary:
        """The boundary between two classes, as if they were the only ones, with the cut-offs of any referral.

        `between` names the pair, and is needed only with more than two classes.
        """
        labels = self.classes_.tolist()
        found = [find_label(label, labels) for label in (labels if between is None else between)]
        pair = [place for place in found if place is not None]
        if len(found) != 2 or len(set(pair)) != 2:
            raise ValueError(f"Name two of the classes {listed(labels)}: boundary(between=(first, second)).")
        return Boundary.between(
            pair, self.model_.posterior.gaussians, self.features_, self._prevalence(prevalence), self._costs(costs)
        )
