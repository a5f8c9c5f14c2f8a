"""How well a rule does: cross-validation, comparison, decision curves, studies and model checks."""

from bayesdecide.evaluation.classical import box_m, feature_importance, mahalanobis_distances, wilks_lambda
from bayesdecide.evaluation.comparison import Comparison, compare
from bayesdecide.evaluation.curves import (
    best_threshold,
    calibration_curve,
    cost_by_ratio,
    cost_by_threshold,
    error_by_reject_rate,
    net_benefit,
    operating_point,
    roc_curve,
)
from bayesdecide.evaluation.methods import DEFAULT_METHODS, METHODS
from bayesdecide.evaluation.populations import GaussianPopulation
from bayesdecide.evaluation.posterior import coefficients, predictive_check
from bayesdecide.evaluation.prevalence import estimate_prevalence
from bayesdecide.evaluation.result import Evaluation, evaluate_proba
from bayesdecide.evaluation.scorer import cost_scorer
from bayesdecide.evaluation.scores import PROBABILITY_FLOOR
from bayesdecide.evaluation.studies import STUDY_METHODS, study
from bayesdecide.evaluation.study_result import Study
from bayesdecide.evaluation.validation import evaluate

__all__ = [
    "DEFAULT_METHODS",
    "METHODS",
    "PROBABILITY_FLOOR",
    "STUDY_METHODS",
    "Comparison",
    "Evaluation",
    "GaussianPopulation",
    "Study",
    "best_threshold",
    "box_m",
    "calibration_curve",
    "coefficients",
    "compare",
    "cost_by_ratio",
    "cost_by_threshold",
    "cost_scorer",
    "error_by_reject_rate",
    "estimate_prevalence",
    "evaluate",
    "evaluate_proba",
    "feature_importance",
    "mahalanobis_distances",
    "net_benefit",
    "operating_point",
    "predictive_check",
    "roc_curve",
    "study",
    "wilks_lambda",
]
