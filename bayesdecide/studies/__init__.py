"""Learning curves and sample size."""
