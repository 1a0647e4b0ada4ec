"""Messages on a pipe: a line of JSON, and then as many bytes as it announces."""

import json
from typing import IO, Any

GREETING = b"boundlab agent\n"
"""What the agent says first. Anything before it comes from the login shell."""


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
