"""The methods section of a report about one rule. It covers the statistical items of TRIPOD+AI."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayesdecide.estimators import BayesianDiscriminant, ConjugateDiscriminant, PluginDiscriminant
from bayesdecide.evaluation import Evaluation, Validation
from bayesdecide.messages import counted, listed
from bayesdecide.report.methods import software
from bayesdecide.report.performance import prevalence_in_words
from bayesdecide.scoring.stakes import Stakes

_COVARIANCES = {
    "shared": "one covariance matrix for all classes",
    "separate": "a covariance matrix for each class",
    "partial": "class covariance matrices drawn towards a common one",
}
_MOST_NAMED = 40


def rule_methods(model: Any, stakes: Stakes, result: Evaluation | None, has_tested_card: bool) -> str:
    """A paragraph on each line."""
    decision = (
        f"Probabilities were computed at {prevalence_in_words(stakes)}; the classes were neither resampled nor "
        "reweighted in fitting. Each case was given the action of least expected cost. "
        f"{stakes.costs.describe(between=' ')}"
    )
    paragraphs = [] if model is None else [_predictors(model), _missing_data(model), _model(model)]
    paragraphs += [decision, "" if result is None else _validation(model, result, has_tested_card)]
    if model is not None:
        paragraphs.append(
            "The points card takes the predictors that add most, by forward selection. Its points were "
            "fitted by logistic "
            "regression to the rule's own probabilities for simulated cases, and rounded."
            + (" It was scored on the same held-out cases as the rule." if has_tested_card else "")
        )
    is_sampled = isinstance(model, BayesianDiscriminant)
    paragraphs.append(software(is_sampled) + (f" with random seed {model.seed_}." if is_sampled else "."))
    return "\n".join(filter(None, paragraphs))


def _predictors(model: Any) -> str:
    schema, fitted = model.schema_, model.model_
    used = np.unique(schema.owners[fitted.screening.kept]).tolist()
    categories = [schema.names[j] for j in used if schema.coding(j) is not None]
    sentences = [
        f"The rule uses {counted(len(used), 'predictor')}: {listed((schema.names[j] for j in used), _MOST_NAMED)}.",
        "All were entered together: none was selected on its relation to the outcome, and no measurement was "
        "cut into ranges.",
        f"The smallest class had {counted(model.class_counts_.min(), 'case')}, or "
        f"{model.class_counts_.min() / len(fitted.free_features):.2g} for each predictor term.",
    ]
    if categories:
        sentences.append(
            f"Categories ({listed(categories, _MOST_NAMED)}) were coded as indicators, or as scores where ordered."
        )
    if schema.covariates:
        names = listed(schema.names[j] for j in schema.covariates)
        sentences.append(
            f"The predictors were adjusted for {names} by regression within classes; these were not used as evidence."
        )
    if fitted.evidence.counts_subjects:
        sentences.append(
            "Repeated measurements were averaged within each subject, and their scatter was modelled apart."
        )
    return " ".join(sentences)


def _missing_data(model: Any) -> str:
    if isinstance(model, PluginDiscriminant):
        fitting = "the estimates are those of maximum likelihood, by the EM algorithm"
    elif isinstance(model, BayesianDiscriminant | ConjugateDiscriminant):
        fitting = "they were handled by multiple imputation from the joint distribution of the predictors"
    else:
        fitting = "they were passed to the model as they were"
    return (
        "Missing values were assumed missing at random, and no case was dropped for having some. In fitting, "
        f"{fitting}. "
        "In prediction they are integrated out. A value beyond a detection limit counts as censored."
    )


def _model(model: Any) -> str:
    engine = model.model_.engine
    if isinstance(model, PluginDiscriminant):
        name = "linear" if engine.covariance == "shared" else "quadratic"
        return f"The model is classical {name} discriminant analysis, with no shrinkage and no tuning."
    if not isinstance(model, BayesianDiscriminant | ConjugateDiscriminant):
        return (
            "The model is a Bayesian discriminant analysis of the authors' own design, averaged over its "
            "posterior draws."
        )
    settings, sentences = (
        model.settings_,
        [f"The model is Bayesian discriminant analysis with {_COVARIANCES[engine.covariance]}."],
    )
    if isinstance(model, BayesianDiscriminant):
        checks = model.diagnostics_
        sentences.append(
            f"Correlations had an LKJ prior, and were sampled with the No-U-Turn sampler ({checks}); the convergence "
            f"checks {'passed' if checks.converged else 'failed'}."
        )
    else:
        kind = "the reference prior" if engine.is_reference else "normal and inverse Wishart priors"
        sentences.append(f"Its predictive distribution, under {kind}, is in closed form.")
    if (n_priors := len(settings.drop(columns=["weight", "imputation"]).drop_duplicates())) > 1:
        sentences.append(
            f"Predictions are averaged over {n_priors} strengths of shrinkage, weighted by leave-one-out performance."
        )
    if settings["transformed"].any():
        sentences.append("Some of these see skewed measurements after a Yeo-Johnson transformation.")
    if np.isfinite(settings["tail_dof"]).any():
        sentences.append("Some allow Student-t tails.")
    return " ".join(sentences)


def _validation(model: Any, result: Evaluation, is_own_test: bool) -> str:
    design = result.design
    if isinstance(result, Validation):
        how = (
            f"The rule was applied unchanged to {counted(len(design.labels.rows), 'new row')}, with no "
            "recalibration. Each "
            "predictor's mean and spread were compared with those in development, within classes, with "
            "Holm's adjustment."
        )
    else:
        how = f"Performance was estimated by {design.description}."
        if design.inflation > 1:
            how += (
                " Every step of fitting was repeated in each fold, and variances were multiplied by "
                f"{design.inflation:.2f} because folds share training cases (the Nadeau-Bengio correction)."
            )
        if is_own_test and isinstance(model, BayesianDiscriminant) and model.prior is None:
            how += " The folds used the closed-form counterpart of the model."
    unit = "subjects" if design.labels.grouped else "cases"
    return (
        f"{how} Classes were weighted to the prevalence, and variances taken between {unit}. Intervals are "
        "Wilson's for "
        "shares, DeLong's within Wilson's for the area under the curve, and Fay and Feuer's for costs. The calibration "
        "slope is from a logistic regression on the stated log odds, and the intercept from one with the "
        "slope held at 1. "
        "Performance within subgroups was not assessed."
    )
