"""Telling a hung worker from a slow one: it has stopped using the CPU."""

import math
import os
import signal
import time
from contextlib import suppress
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.cluster.alarm import LEAST_SHARE, cpu_seconds
from study.cluster.trial import Worker


class Watchdog:
    """Watches one task from another process on its node, since a hung worker cannot be asked."""

    def __init__(self, worker: Worker, patience: float) -> None:
        self._worker, self._patience = worker, patience
        self.started = self._asked = self._moved = time.monotonic()
        self._used = -math.inf
        self._answer: ray.ObjectRef | None = None

    def stalled(self) -> bool:
        """Say, without waiting, whether the worker has done nothing for `patience` seconds."""
        now = time.monotonic()
        if self._answer is None:
            if now - self._asked > self._patience / 3:
                self._asked, self._answer = now, self._on_node(cpu_seconds, self._worker.rays_threads)
            return False
        if not ray.wait([self._answer], timeout=0)[0]:
            return False
        answer, self._answer = self._answer, None
        try:
            used = ray.get(answer)
        except ray.exceptions.RayError:  # the process or its node is gone, which Tune will report
            return False
        if used - self._used > LEAST_SHARE * self._patience:
            self._used, self._moved = used, now
        return self._asked - self._moved > self._patience

    def kill(self) -> None:
        """End the worker, even one that no longer listens to Ray."""
        self._killing = self._on_node(_kill)

    def _on_node(self, function: Any, *more: Any) -> ray.ObjectRef:
        node = NodeAffinitySchedulingStrategy(self._worker.node, soft=False)
        return _call.options(scheduling_strategy=node).remote(function, self._worker.pid, *more)


@ray.remote(num_cpus=0, max_retries=0)
def _call(function: Any, *arguments: Any) -> Any:
    return function(*arguments)


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
