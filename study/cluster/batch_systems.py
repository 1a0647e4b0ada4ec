"""What a batch system brings: SIGTERM at the end of a time slot, and the surroundings of a Ray job."""

import json
import os
import signal
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError


def interrupt_on_sigterm() -> None:
    """Make SIGTERM a Ctrl-C that can be told apart, as Ray's waits let no other exception through."""

    def interrupt(number: int, frame: object) -> None:
        signal.signal(number, _ignore)  # a second one must not cut the clearing up short
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)


def was_terminated() -> bool:
    """Say whether SIGTERM has come."""
    return signal.getsignal(signal.SIGTERM) is _ignore


def _ignore(number: int, frame: object) -> None:
    pass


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
