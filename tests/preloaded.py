"""What the commands of the tests inherit."""

import gc
import importlib
import os

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}

gc.disable()
for name in (
    "skops.io",  # first, since it searches every module that is loaded
    "gpytorch",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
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
gc.freeze()  # or each fork's first collection would copy all of their memory
gc.enable()
