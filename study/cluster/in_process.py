"""Tasks run one by one in this process: where a debugger is to stop in them, or Ray would not pay."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from study.cluster.capacity import Capacity
from study.cluster.session import Cluster
from study.cluster.task import Lost, Task

IN_PROCESS = "none"
RAY_START_SECONDS = 15
"""About the CPU time that Ray and two workers take to start."""


class _InProcess(Cluster):
    def __init__(self, device: str) -> None:
        self._device = device

    def capacity(self) -> Capacity:
        return Capacity([{"CPU": 1, "GPU": self._device == "cuda"}])

    def __str__(self) -> str:
        return f"this process alone, on its {'GPU' if self._device == 'cuda' else 'CPU'}"

    def share(self, value: object) -> object:
        return value

    def run(self, next_task: Callable[[], Task | None], receive: Callable[[Task, Any], None]) -> None:
        while task := next_task():
            try:
                result = pkgutil.resolve_name(task.function)(*task.arguments, self._device)
            except Exception as error:
                result = Lost(f"{type(error).__name__}: {error}")
            receive(task, result)


@contextmanager
def in_process(gpus_per_trial: float = 1, cells: int = 0) -> Iterator[Cluster]:
    """Compute as one of Ray's workers would, so that the results are the same.

    For a table of very many `cells`, it uses every core instead.
    """
    import torch

    from boundlab.models.threads import threads_for

    with threads_for(cells):
        torch.set_flush_denormal(True)
        try:
            yield _InProcess("cuda" if gpus_per_trial and torch.cuda.is_available() else "cpu")
        finally:
            torch.set_flush_denormal(False)
