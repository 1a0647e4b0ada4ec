"""MLflow: writing runs, and reading them back."""
