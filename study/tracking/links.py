"""Where the MLflow UI shows a run."""

import os
import shlex
from pathlib import Path
from urllib.parse import quote, urlsplit

from study.tracking.client import QUIET, tracking_uri

LOCAL_UI = "http://127.0.0.1:5000"
"""Where `mlflow ui` listens by default."""


def served_ui(out: Path) -> str | None:
    """Return the address of the store's own UI, without any password, if the store is a server."""
    address = urlsplit(tracking_uri(out))
    if address.scheme not in ("http", "https"):
        return None
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"


def run_link(ui: str, experiment_id: str, run_id: str) -> str:
    """Return the address of a run's page in the UI at `ui`."""
    return f"{ui.rstrip('/')}/#/experiments/{quote(experiment_id, '')}/runs/{quote(run_id, '')}"


def ui_command(out: Path, python: str) -> str:
    """Return the command that starts the MLflow UI on a store that is no server."""
    # A URI from the environment may hold a password, so it is named and not shown.
    named = os.environ.get("MLFLOW_TRACKING_URI")
    uri = '"$MLFLOW_TRACKING_URI"' if named else shlex.quote(tracking_uri(out))
    quiet = QUIET | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment = " ".join(f"{name}={value}" for name, value in quiet.items())
    ui = f"{environment} {python} -m mlflow ui --workers 1 --host 127.0.0.1 --backend-store-uri {uri}"
    return ui if named else f"{python} -m study.tracking {shlex.quote(str(out.absolute()))} && {ui}"
