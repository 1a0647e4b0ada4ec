"""What to tell the user about a store that cannot be read."""

import os
import re
from pathlib import Path

from study.errors import InputError


def unreadable(out: Path, error: Exception) -> InputError:
    """Name the store, the reason and the remedy, and leave out any password."""
    if os.environ.get("MLFLOW_TRACKING_URI"):
        where, remedy = "that MLFLOW_TRACKING_URI names", "Check that address, and that its server is running"
    else:
        where, remedy = str(out / "mlflow.db"), "Check --out, and that the file is whole and readable"
    if isinstance(error, ImportError):
        remedy = "Install its driver, as with `pip install 'psycopg[binary]'` for PostgreSQL"
    reason = re.sub(r"://\S*@", "://", str(error).partition("\n")[0])[:300]
    return InputError(f"cannot read the MLflow store {where}: {reason}\n{remedy}.")
