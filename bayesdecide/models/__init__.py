"""The models written plainly in PyMC. Each file is a template, to be copied and changed."""

from bayesdecide.models.hierarchical import hierarchical_model
from bayesdecide.models.partial import partial_model
from bayesdecide.models.separate import separate_model
from bayesdecide.models.shared import shared_model
from bayesdecide.models.student_t import student_t_model

__all__ = ["hierarchical_model", "partial_model", "separate_model", "shared_model", "student_t_model"]
