"""How many threads a table is worth."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

_LARGE = 2_000_000  # cells


@contextmanager
def threads_for(cells: int) -> Iterator[None]:
    """Keep a small table to one thread. More gain nothing, and on a busy machine wait for each other."""
    if cells >= _LARGE:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)
