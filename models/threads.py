"""What a process has only once: its limit on threads, and its allocator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

LARGE = 2_000_000  # cells
_LIMITS = threading.RLock()


@contextmanager
def threads_for(cells: int) -> Iterator[None]:
    """Keep a small table to one thread. More gain nothing, and on a busy machine wait for each other.

    The limit is the whole process's and changes how sums round, so callers in several threads take turns.
    """
    with _LIMITS:
        if cells >= LARGE:
            yield
            return
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with threadpool_limits(1):
                yield
        finally:
            torch.set_num_threads(before)


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Until it has freed one this large, it faults each in afresh."""
    torch.empty(31 << 20, dtype=torch.uint8)
