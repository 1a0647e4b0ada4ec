"""The driver's side of a stream of tasks: which trial has which task, and what follows when one ends."""

import logging
import pickle
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from study.cluster.capacity import Capacity
from study.cluster.devices import mismatch
from study.cluster.task import Lost, Task
from study.cluster.trial import Worker
from study.cluster.watchdog import Watchdog
from study.errors import InputError

_log = logging.getLogger(__name__)

_IDLE_SECONDS = 120  # after which a free worker is given back, so that a cloud node can go
_MOST_SPARES = 16
_FALSE_STARTS = 5  # in a row, for each worker


@dataclass
class _Attempt:
    task: Task
    number: int
    watch: Watchdog
    hung: str | None = None


class Dispatcher:
    """Trials are known by their ids. One is waiting for a worker, free on one, or out with a task."""

    def __init__(
        self,
        next_task: Callable[[], Task | None],
        receive: Callable[[Task, Any], None],
        capacity: Callable[[], Capacity],
        patience: float,
    ) -> None:
        self._next_task, self._receive, self._capacity = next_task, receive, capacity
        self._patience = patience
        self._gpu: dict[str, float] = {}  # what each live trial asked for
        self._workers: dict[str, Worker] = {}
        self._free: dict[str, float] = {}  # since when
        self._out: dict[str, _Attempt] = {}
        self._again: deque[tuple[Task, int]] = deque()
        self._seen: set[str] = set()
        self._false_starts, self._had_room = 0, time.monotonic()
        self.ended = False

    def new_trial(self, trial: str) -> dict[str, float] | None:
        """Return the config of another trial, if one is wanted.

        The spares inherit a warm worker, take a node that joins, or make the autoscaler start one.
        """
        capacity = self._capacity()
        wanted = max(capacity.workers, len(self._workers)) + min(len(self._workers) + 1, _MOST_SPARES)
        if self.ended or self._free or len(self._gpu) >= wanted:
            return None
        self._gpu[trial] = capacity.gpu
        return {"gpu": capacity.gpu}

    def greet(self, trial: str, worker: Worker) -> None:
        """Note that a trial has its worker."""
        self._workers[trial], self._false_starts = worker, 0
        if worker.node not in self._seen and (warning := mismatch(worker.address, worker.versions)):
            _log.warning(f"{warning} Its results may differ. `ray up` installs the same ones.")
        if (trouble := worker.device.trouble) and (worker.device.is_broken or worker.node not in self._seen):
            outcome = "It gets no work" if worker.device.is_broken else "Its trials run on the CPU"
            _log.warning(f"A GPU of {worker.address} cannot be used: {trouble}. {outcome}.")
        elif worker.device.label and worker.node not in self._seen:
            _log.info(f"{worker.address} computes on {worker.device.label}.")
        self._seen.add(worker.node)
        if sum(each.device.is_broken for each in self._workers.values()) >= max(
            1, self._capacity().most_workers
        ):
            raise InputError(f"no GPU works: {trouble}. Mend that, or use the CPUs with --gpus-per-trial 0.")

    def deliver(self, trial: str, result: bytes) -> bool:
        """Take a trial's result, and say whether the trial goes on."""
        attempt = self._out.pop(trial)
        self._receive(attempt.task, pickle.loads(result))
        # Tune keeps a worker only for a trial that waits, and would rob one whose own worker is starting.
        heir = len(self._gpu) > len(self._workers) >= self._capacity().workers
        return not (heir or attempt.hung) and self.offer(trial)

    def offer(self, trial: str) -> bool:
        """Give a free trial the next task, if there is one, and say whether the trial goes on."""
        if self._gpu[trial] != self._capacity().gpu:  # the first GPUs have joined, or the last have left
            return False
        if self._workers[trial].device.is_broken:  # it holds on to its GPU, so that no other trial gets it
            return True
        task, number = self._again.popleft() if self._again else (self._next_task(), 1)
        if task is None:
            self.ended = not self._out
            since = self._free.setdefault(trial, time.monotonic())
            return len(self._free) == 1 or time.monotonic() - since < _IDLE_SECONDS
        worker = self._workers[trial]
        self._free.pop(trial, None)
        self._out[trial] = _Attempt(task, number, Watchdog(worker, self._patience))
        worker.actor.assign.remote([ray.put(task)])
        return True

    def fail(self, trial: str, error: str) -> None:
        """Note that a trial's worker is gone, and try its task again or give it up."""
        attempt, started = self._out.pop(trial, None), trial in self._workers
        self.forget(trial)
        self._free.clear()  # one that has frozen must not stand in the way of a replacement
        if attempt:
            task, number = attempt.task, attempt.number
            if number < task.attempts:
                self._again.append((task, number + 1))
            else:
                times = f" {number} times" if number > 1 else ""
                self._receive(task, Lost(attempt.hung or f"its worker died{times}, perhaps out of memory"))
        elif not started:
            self._false_starts += 1
            if not self._workers and self._false_starts > _FALSE_STARTS * max(1, self._capacity().workers):
                reason = error.strip().splitlines()[-1][:300]
                raise InputError(f"Ray's workers cannot start: {reason}\nCheck the nodes' installation.")

    def forget(self, trial: str) -> None:
        """Note that a trial is over."""
        for known in (self._gpu, self._workers, self._free):
            known.pop(trial, None)

    def unwanted(self) -> list[str]:
        """Name the waiting trials that ask for the wrong resources, or for workers that would be idle."""
        idle = any(time.monotonic() - since > _IDLE_SECONDS / 2 for since in self._free.values())
        gpu = self._capacity().gpu
        return [t for t, asked in self._gpu.items() if t not in self._workers and (idle or asked != gpu)]

    def end_hangs(self) -> None:
        """Kill the workers that hang. Tune then reports their trials as failed."""
        if self._workers or self._capacity().most_workers:
            self._had_room = time.monotonic()
        elif time.monotonic() - self._had_room > self._patience:
            raise InputError("no node of the cluster has a CPU for a trial. Add one, or use --cluster local.")
        for attempt in self._out.values():
            if attempt.hung:
                continue
            limit = attempt.task.limit
            if limit is not None and time.monotonic() - attempt.watch.started > limit:
                attempt.hung = f"it was still running after {limit:.0f} s"
                attempt.number = attempt.task.attempts
            elif attempt.watch.stalled():
                attempt.hung = f"it hung, using no CPU for {self._patience:g} s"
            if attempt.hung:
                attempt.watch.kill()

    def abandon(self) -> None:
        """Kill the workers that still compute, or Tune would wait for them."""
        for trial in self._out:
            ray.kill(self._workers[trial].actor)
