"""Torch's random numbers, drawn from a run's named streams."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from boundlab.models.streams import stream_seed

_GLOBAL_GENERATOR = threading.RLock()


def generator(seed: int, name: str, device: torch.device) -> torch.Generator:
    """Return a generator at the start of a stream."""
    return torch.Generator(device).manual_seed(stream_seed(seed, name))


@contextmanager
def seeded(seed: int, name: str, device: torch.device) -> Iterator[None]:
    """Lend a stream to the global generator, which is the only one that a module's own layers know.

    Threads take turns here. That also guards the modules whose weights are swapped for each call inside.
    """
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(stream_seed(seed, name))
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(stream_seed(seed, name))
        yield
