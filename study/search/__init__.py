"""What `study.certify` adds to the in-process procedure: Optuna, Ray Tune, MLflow and plain words."""
