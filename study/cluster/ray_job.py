"""A command that runs as a job of Ray's Jobs API, as KubeRay submits it."""

import json
import os
from pathlib import Path
from typing import Any

from study.errors import InputError


def job_environment() -> dict[str, Any]:
    """Return the job's `runtime_env`, which is empty outside a job."""
    return json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}


def check_lasting(out: Path) -> None:
    """Refuse a folder inside the job's copy of its working folder."""
    if job_environment().get("working_dir") and "runtime_resources" in out.resolve().parts:
        raise InputError(
            f"{out} lies in Ray's copy of the job's working folder, which Ray deletes. Give --out an "
            "absolute path on a volume that lasts."
        )
