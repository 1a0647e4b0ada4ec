"""A Tune trial, as its worker sees it: report as free until a task comes, then compute that."""

import os
import pkgutil
import threading
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

import psutil
import ray
from ray import tune

from study.cluster.devices import Device, installed, probe
from study.cluster.task import Lost, Task

_NAPS = (0.02, 0.5)  # the shortest and longest, in seconds


@dataclass(frozen=True)
class Worker:
    """A worker process, and the way to reach it."""

    actor: Any
    node: str
    address: str
    pid: int
    versions: dict[str, str]
    device: Device
    rays_threads: frozenset[int] = frozenset()


@dataclass(frozen=True, repr=False)
class Parcel:
    """A pickled result. Tune formats every result for its debug log, which would spell out bare bytes."""

    content: bytes


class TaskTrial(tune.Trainable):
    """A trial is made before its task is known, so that the task is chosen only when a worker is free."""

    def setup(self, config: dict[str, Any]) -> None:
        self._gpu = config["gpu"]
        self._order: list[ray.ObjectRef] = []
        self._free_since: float | None = None

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def assign(self, order: list[ray.ObjectRef]) -> None:
        """Take the task for the next step. In a list, Ray leaves it packed."""
        self._order = order

    def step(self) -> dict[str, Any]:
        # Values go in lists, which Tune neither flattens nor copies, and which the driver empties.
        if self._order:
            result = _perform(self._order.pop(), self._gpu)
            if probe(has_gpu=self._gpu > 0).trouble:
                os._exit(1)  # A new process may mend it. The task is tried again, as after any death.
            self._free_since = time.monotonic()
            return {"result": [Parcel(result)]}
        if self._free_since is None:
            self._free_since, context = time.monotonic(), ray.get_runtime_context()
            place = context.get_node_id(), ray.util.get_node_ip_address(), os.getpid()
            threads, device = _rays_threads(), probe(has_gpu=self._gpu > 0)
            return {"worker": [Worker(context.current_actor, *place, installed(), device, threads)]}
        time.sleep(min(_NAPS[0] + (time.monotonic() - self._free_since) / 20, _NAPS[1]))
        return {}


@cache
def _rays_threads() -> frozenset[int]:
    """Return the threads that the process had beside this one, before its first task."""
    return frozenset(thread.id for thread in psutil.Process().threads()) - {threading.get_native_id()}


def _perform(order: ray.ObjectRef, gpu: float) -> bytes:
    """Return the pickled result, so that one which cannot travel is lost like any other."""
    try:
        import torch

        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # momentum decays into denormals, which are slow
        device = "cuda" if gpu else "cpu"
        if 0 < gpu < 1:
            torch.cuda.set_per_process_memory_fraction(gpu)
        task: Task = ray.get(order)
        arguments = [ray.get(item) if isinstance(item, ray.ObjectRef) else item for item in task.arguments]
        return ray.cloudpickle.dumps(pkgutil.resolve_name(task.function)(*arguments, device))
    except Exception as error:
        return ray.cloudpickle.dumps(Lost(f"{type(error).__name__}: {error}"))
