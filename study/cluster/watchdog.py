"""Telling a hung worker from a slow one: its main thread has stopped using the CPU."""

import math
import os
import signal
import time
from contextlib import suppress
from typing import Any

import psutil
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.cluster.trial import Worker

_LEAST_SHARE = 0.005  # of a core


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
                self._asked, self._answer = now, self._on_node(_cpu_seconds)
            return False
        if not ray.wait([self._answer], timeout=0)[0]:
            return False
        answer, self._answer = self._answer, None
        try:
            used = ray.get(answer)
        except ray.exceptions.RayError:  # the process or its node is gone, which Tune will report
            return False
        if used - self._used > _LEAST_SHARE * self._patience:
            self._used, self._moved = used, now
        return self._asked - self._moved > self._patience

    def kill(self) -> None:
        """End the worker, even one that no longer listens to Ray."""
        self._killing = self._on_node(_kill)

    def _on_node(self, function: Any) -> ray.ObjectRef:
        node = NodeAffinitySchedulingStrategy(self._worker.node, soft=False)
        return function.options(scheduling_strategy=node).remote(self._worker.pid)


@ray.remote(num_cpus=0, max_retries=0)
def _cpu_seconds(pid: int) -> float:
    process = psutil.Process(pid)
    # Ray's own threads tick even in a deadlock, so they are left out where the system tells them apart.
    main = [t.user_time + t.system_time for t in process.threads() if t.id == pid] if psutil.LINUX else []
    own = main[0] if main else sum(process.cpu_times()[:2])
    return own + sum(sum(child.cpu_times()[:2]) for child in process.children(recursive=True))


@ray.remote(num_cpus=0, max_retries=0)
def _kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
