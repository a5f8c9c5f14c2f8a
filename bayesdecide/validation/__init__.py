"""Any classifier on held-out rows: folds, cross-validation and comparison."""
