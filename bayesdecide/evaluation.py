"""How well a rule does: cross-validation, comparison, decision curves, studies and model checks."""

from bayesdecide.analysis.checks import coefficients, predictive_check
from bayesdecide.analysis.classical import (
    box_m,
    classification_functions,
    feature_importance,
    group_centroids,
    mahalanobis_distances,
    structure_matrix,
    wilks_lambda,
)
from bayesdecide.analysis.points import PointsCard, points_card
from bayesdecide.scoring.curves import (
    best_threshold,
    calibration_curve,
    cost_by_ratio,
    cost_by_threshold,
    error_by_reject_rate,
    net_benefit,
    operating_point,
    roc_curve,
)
from bayesdecide.scoring.result import Evaluation, evaluate_proba
from bayesdecide.scoring.scores import PROBABILITY_FLOOR
from bayesdecide.studies.populations import GaussianPopulation
from bayesdecide.studies.result import Study
from bayesdecide.studies.runner import STUDY_METHODS, study
from bayesdecide.validation.comparison import Comparison, compare
from bayesdecide.validation.cross_validation import evaluate
from bayesdecide.validation.external import Validation, validate
from bayesdecide.validation.methods import DEFAULT_METHODS, METHODS
from bayesdecide.validation.panels import Panels, panels
from bayesdecide.validation.prevalence import estimate_prevalence
from bayesdecide.validation.scorer import cost_scorer
from bayesdecide.validation.sensitivity import prior_sensitivity

__all__ = [
    "DEFAULT_METHODS",
    "METHODS",
    "PROBABILITY_FLOOR",
    "STUDY_METHODS",
    "Comparison",
    "Evaluation",
    "GaussianPopulation",
    "Panels",
    "PointsCard",
    "Study",
    "Validation",
    "best_threshold",
    "box_m",
    "calibration_curve",
    "classification_functions",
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
    "group_centroids",
    "mahalanobis_distances",
    "net_benefit",
    "operating_point",
    "panels",
    "points_card",
    "predictive_check",
    "prior_sensitivity",
    "roc_curve",
    "structure_matrix",
    "study",
    "validate",
    "wilks_lambda",
]
