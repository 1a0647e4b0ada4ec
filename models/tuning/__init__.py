"""Tuning a scikit-learn estimator on the learning rows, and judging the winner on the others."""
