"""Finding a cluster of which this machine is a node."""

import os
import socket
from pathlib import Path

from study.errors import InputError


def find_cluster() -> str | None:
    """Return the address in RAY_ADDRESS, or that of a cluster whose head is this machine, or None."""
    named = os.environ.get("RAY_ADDRESS", "")
    if named == "local":
        return None
    if named not in ("", "auto"):
        if "://" in named or not _answers(named):
            raise InputError(
                f"no Ray cluster answers at RAY_ADDRESS={named}. Give its head as HOST:PORT, or unset it to "
                "run on this machine."
            )
        return named
    note = (
        Path(os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp")
        / "ray"
        / "ray_current_cluster"
    )
    if os.access(note, os.R_OK) and _answers(address := note.read_text().strip()):
        return address
    if named:
        raise InputError("RAY_ADDRESS=auto, but no Ray cluster runs on this machine. Start one, or unset it.")
    return None


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True
