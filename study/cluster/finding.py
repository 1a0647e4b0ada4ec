"""Finding a cluster of which this machine is a node."""

import json
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from boundlab.models.errors import InputError

_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
_SETTINGS_FRAME = b"\x04"
_SECONDS = 4


def find_cluster(named: str | None = None) -> str | None:
    """Return the address `named` or in RAY_ADDRESS, or that of a cluster that this machine is in, or None."""
    where = f"RAY_ADDRESS={os.environ.get('RAY_ADDRESS')}" if named is None else named
    named = os.environ.get("RAY_ADDRESS", "") if named is None else named
    if named == "local":
        return None
    if named not in ("", "auto"):
        if not answers(named):
            raise InputError(
                f"no Ray cluster answers at {where}. Give its head as HOST:PORT, or `local` to run on this "
                "machine."
            )
        return named
    note = ray_folder() / "ray_current_cluster"
    if os.access(note, os.R_OK) and answers(address := note.read_text().strip()):
        return address
    if named:
        raise InputError(
            "no Ray cluster runs on this machine for `auto` to find. Start one, or give `local`."
        )
    return None


def ray_folder() -> Path:
    """Return the folder in which Ray keeps its notes and logs."""
    usual = os.environ.get("TMPDIR") if sys.platform == "linux" else None
    return Path(os.environ.get("RAY_TMPDIR") or usual or "/tmp") / "ray"


def is_up(name: str, head: str | None) -> bool:
    """Say whether `ray up` has noted on this machine that the head of a lab's cluster runs."""
    state = ray_folder() / f"cluster-{name}.state"
    with suppress(OSError, ValueError, KeyError):
        ours = state.stat().st_uid == os.getuid()
        return ours and json.loads(state.read_bytes())[head]["state"] == "running"
    return False


def answers(address: str) -> bool:
    """Say whether something speaks gRPC at HOST:PORT. Ray itself would wait a minute or more to find out."""
    host, _, port = address.rpartition(":")
    with (
        suppress(OSError, ValueError, OverflowError),
        socket.create_connection((host.strip("[]"), int(port)), timeout=_SECONDS) as connection,
    ):
        if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
            return True
        connection.sendall(_HTTP2_GREETING)
        return connection.recv(9)[3:4] == _SETTINGS_FRAME
    return False


def is_node_of(address: str) -> bool:
    """Say whether this machine is the head at HOST:PORT, or has joined it."""
    import psutil

    host, _, port = address.rpartition(":")
    try:
        family, *_, (ip, *_) = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)[0]
    except (OSError, ValueError):
        return False
    with suppress(OSError), socket.socket(family) as probe:
        probe.bind((ip, 0))  # only an address of our own can be bound
        return True
    joined = {f"--gcs-address={address}", f"--gcs-address={ip}:{port}"}
    raylets = (p for p in psutil.process_iter(["name", "cmdline"]) if p.info["name"] == "raylet")
    return any(joined.intersection(raylet.info["cmdline"] or []) for raylet in raylets)


def is_loopback(host: str) -> bool:
    """Say whether a host, or HOST:PORT, names this machine in a way that no other can use."""
    return host.startswith("127.") or host.partition(":")[0] == "localhost"
