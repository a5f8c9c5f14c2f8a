"""Scores, intervals and curves of probabilities that were given to labelled rows."""
