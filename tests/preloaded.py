"""What the commands of the tests inherit."""

import importlib
import os

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}

for name in (
    "gpytorch",
    "matplotlib.figure",
    "mlflow.store.tracking.sqlalchemy_store",
    "optuna",
    "pandas",
    "pyarrow.parquet",
    "pytest",
    "sklearn.datasets",
    "sklearn.ensemble",
    "torch._dynamo",
):
    importlib.import_module(name)
