"""Where the MLflow UI shows a run."""

from pathlib import Path
from urllib.parse import quote, urlsplit

from study.tracking.client import tracking_uri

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
