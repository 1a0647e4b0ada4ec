"""Bundles as the commands see them. None of this imports Ray or MLflow."""
