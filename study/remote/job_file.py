"""The note in an output folder that names its job on a head, until all results are home."""

import json
import re
import secrets
from pathlib import Path

from boundlab.models.files import write_whole
from study.errors import InputError, check_version

FORMAT = 1


def job_path(out: Path) -> Path:
    """Return the file that holds the note."""
    return out / "remote.json"


def job_of(out: Path) -> str:
    """Return the name of the folder's job, making one up if it has none."""
    path = job_path(out)
    if not path.exists():
        write_whole(path, json.dumps({"format": FORMAT, "job": secrets.token_hex(8)}).encode())
    try:
        content = json.loads(path.read_bytes())
        version, job = int(content["format"]), re.fullmatch("[0-9a-f]{16}", content.get("job", ""))
    except (ValueError, KeyError, TypeError):
        version, job = FORMAT, None
    check_version(path, version, FORMAT)
    if not job:
        raise InputError(f"{path} is damaged. Delete it, and the head starts again from what is here.")
    return job[0]
