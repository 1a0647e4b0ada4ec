"""How the two ends talk, and how an output folder names its job on the head until all results are home.

A message is a line of JSON, and then as many bytes as it announces.
"""

import json
import re
import secrets
from pathlib import Path
from typing import IO, Any

from boundlab.models.errors import InputError
from boundlab.models.files import check_version, write_whole

GREETING = b"boundlab agent\n"
"""What the agent says first. Anything before it comes from the login shell."""
FORMAT = 1


def send(pipe: IO[bytes], message: dict[str, Any], payload: bytes = b"") -> None:
    """Write one message."""
    pipe.write(json.dumps(message | {"size": len(payload)}).encode() + b"\n")
    pipe.write(payload)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """Read one message. Raises EOFError unless it is whole."""
    if not (line := pipe.readline()).endswith(b"\n"):
        raise EOFError
    message = json.loads(line)
    size = message.pop("size")
    if len(payload := pipe.read(size)) < size:
        raise EOFError
    return message, payload


def job_path(out: Path) -> Path:
    """Return the file that names the folder's job."""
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
