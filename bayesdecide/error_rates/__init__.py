"""P(action | truth) of a decision rule under a model, from arrays alone."""

from bayesdecide.error_rates.gaussian import gaussian_action_rates
from bayesdecide.error_rates.simulation import simulated_rates
from bayesdecide.error_rates.two_class import LdaErrorRates, action_intervals, lda_error_rates

__all__ = [
    "LdaErrorRates",
    "action_intervals",
    "gaussian_action_rates",
    "lda_error_rates",
    "simulated_rates",
]
