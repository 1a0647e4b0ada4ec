"""Named streams of random numbers: each use of a run's seed gets one that is unrelated to the others."""

import hashlib


def stream_seed(seed: int, name: str) -> int:
    """Return the seed of the stream `name` of the run seeded with `seed`."""
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:7], "big")
