"""Running tasks without Ray: in this process, or in a few others that start in a moment."""

import logging
import multiprocessing
import pkgutil
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any

from study.cluster.alarm import Hung, watched
from study.cluster.capacity import Capacity
from study.cluster.devices import probe
from study.cluster.session import Cluster, hang_seconds, usable_cpus
from study.cluster.task import Lost, NextTask, Task

_log = logging.getLogger(__name__)

PROCESSES = "processes"
"""In place of an address, for `Processes`."""
_MOST_PROCESSES = 8
_START_SECONDS = 10  # for a new worker's imports


class _InProcess(Cluster):
    """For a debugger to stop in the tasks, or where Ray would not pay."""

    def __init__(self, device: str) -> None:
        self._device = device

    def capacity(self) -> Capacity:
        return Capacity([{"CPU": 1, "GPU": self._device == "cuda"}])

    def __str__(self) -> str:
        return f"this process alone, on its {'CPU and GPU' if self._device == 'cuda' else 'CPU'}"

    def share(self, value: object) -> object:
        return value

    def run(self, next_task: NextTask, receive: Callable[[Task, Any], None]) -> None:
        while task := next_task(False) or next_task(True):
            receive(task, _result(task, self._device, hang_seconds()))


class Processes(_InProcess):
    """joblib's workers, for a search that goes in rounds and is over before Ray would have paid."""

    def __init__(self) -> None:
        super().__init__("cpu")

    def capacity(self) -> Capacity:
        return Capacity([{"CPU": min(usable_cpus(), _MOST_PROCESSES)}])

    def __str__(self) -> str:
        return f"{self.workers} processes of this machine"

    def run(self, next_task: NextTask, receive: Callable[[Task, Any], None]) -> None:
        while tasks := [*iter(lambda: next_task(False), None)]:
            self._round(tasks, receive)

    def _round(self, tasks: list[Task], receive: Callable[[Task, Any], None]) -> None:
        """A worker that dies, or is stuck in compiled code, ends the round. Then each task goes alone."""
        from joblib import Parallel, delayed

        patience, left = hang_seconds(), dict(enumerate(tasks))
        limits = [task.limit for task in tasks if task.limit is not None]
        timeout = max(limits) + patience + _START_SECONDS if len(limits) == len(tasks) else None
        pool = Parallel(
            self.workers, "loky", "generator_unordered", timeout=timeout, batch_size=1, max_nbytes=None
        )
        try:
            for place, result in pool(delayed(_placed)(*each, patience) for each in enumerate(tasks)):
                receive(left.pop(place), result)
        except (BrokenExecutor, multiprocessing.TimeoutError) as error:
            for task in left.values():
                if len(tasks) > 1:
                    self._round([task], receive)
                elif isinstance(error, BrokenExecutor):
                    receive(task, Lost("its worker died, perhaps out of memory"))
                else:
                    receive(task, Lost(f"it was still running after {task.limit:.0f} s"))


@contextmanager
def in_process(gpus_per_trial: float = 1, cells: int = 0) -> Iterator[Cluster]:
    """Compute as one of Ray's workers would, so that the results are the same.

    For a table of very many `cells`, it uses every core instead.
    """
    import torch

    from boundlab.models.threads import threads_for

    device = probe(has_gpu=gpus_per_trial > 0 and torch.cuda.is_available())
    if device.trouble:
        _log.warning(f"The GPU cannot be used: {device.trouble}. All of the work runs on the CPU.")
    with threads_for(cells):
        torch.set_flush_denormal(True)
        try:
            yield _InProcess(device.name)
        finally:
            torch.set_flush_denormal(False)


def _result(task: Task, device: str, patience: float) -> Any:
    try:
        with watched(patience, task.limit):
            return pkgutil.resolve_name(task.function)(*task.arguments, device if task.gpu else "cpu")
    except Hung as hung:
        return Lost(str(hung))
    except Exception as error:
        return Lost(f"{type(error).__name__}: {error}")


def _placed(place: int, task: Task, patience: float) -> tuple[int, Any]:
    return place, _result(task, "cpu", patience)
