"""The driver's side of a stream of tasks: which trial has which task, and what follows when one ends."""

import logging
import pickle
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import ray

from boundlab.models.errors import InputError
from study.cluster.capacity import Capacity
from study.cluster.devices import mismatch
from study.cluster.task import Lost, NextTask, Task
from study.cluster.trial import Worker
from study.cluster.watchdog import Watchdog

_log = logging.getLogger(__name__)

_IDLE_SECONDS = 120  # after which a free worker is given back, so that a cloud node can go
_MOST_SPARES = 16
_MOST_HELD = 4
_FALSE_STARTS = 5  # in a row, for each worker


@dataclass
class _Attempt:
    task: Task
    number: int
    watch: Watchdog
    hung: str | None = None


class Dispatcher:
    """Trials are known by their ids. One is waiting for a worker, free on one, or out with a task.

    There are two kinds, of CPUs and of GPUs. `drop_gpus` takes the GPUs out of `capacity`.
    """

    def __init__(
        self,
        next_task: NextTask,
        receive: Callable[[Task, Any], None],
        capacity: Callable[[], Capacity],
        drop_gpus: Callable[[], None],
        patience: float,
    ) -> None:
        self._next_task, self._receive, self._capacity = next_task, receive, capacity
        self._drop_gpus, self._patience = drop_gpus, patience
        self._gpu: dict[str, float] = {}  # what each live trial asked for
        self._workers: dict[str, Worker] = {}
        self._free: dict[str, float] = {}  # since when
        self._out: dict[str, _Attempt] = {}
        self._held: list[tuple[Task, int]] = []  # to be tried again, or by the other kind of worker
        self._seen: set[str] = set()
        self._false_starts, self._had_room = 0, time.monotonic()
        self._probing_until = time.monotonic() + patience / 3
        self.ended = False

    def new_trial(self, trial: str) -> dict[str, float] | None:
        """Return the config of another trial, if one is wanted.

        The spares inherit a warm worker, take a node that joins, or make the autoscaler start one.
        """
        capacity = self._capacity()
        for gpu in (True, False) if self._is_probing() or self._held_for(True) else (False,):
            working = self._count(self._workers, gpu)
            wanted = max(capacity.workers(gpu=gpu), working) + min(working + 1, _MOST_SPARES)
            wanted = min(wanted, capacity.most_workers(gpu=True)) if gpu else wanted
            if not (self.ended or self._count(self._free, gpu)) and self._count(self._gpu, gpu) < wanted:
                self._gpu[trial] = capacity.gpu if gpu else 0
                return {"gpu": self._gpu[trial]}
        return None

    def greet(self, trial: str, worker: Worker) -> None:
        """Note that a trial has its worker."""
        self._workers[trial], self._false_starts = worker, 0
        if warning := mismatch(worker.address, worker.versions):
            self._say(logging.WARNING, f"{warning} Its results may differ. `ray up` installs the same ones.")
        if trouble := worker.device.trouble:
            self._say(logging.WARNING, f"A GPU of {worker.address} cannot be used: {trouble}.")
            unusable = sum(bool(each.device.trouble) for each in self._workers.values())
            if unusable >= self._capacity().most_workers(gpu=True):
                self._say(logging.WARNING, "No GPU works, so all of the work runs on CPUs.")
                self._drop_gpus()
        elif worker.device.label:
            self._say(logging.INFO, f"{worker.address} computes on {worker.device.label}.")
            self._probing_until = 0

    def deliver(self, trial: str, result: bytes) -> bool:
        """Take a trial's result, and say whether the trial goes on."""
        attempt, gpu = self._out.pop(trial), self._gpu[trial] > 0
        self._receive(attempt.task, pickle.loads(result))
        # Tune keeps a worker only for a trial that waits, and would rob one whose own worker is starting.
        live, working = self._count(self._gpu, gpu), self._count(self._workers, gpu)
        heir = live > working >= self._capacity().workers(gpu=gpu)
        return not (heir or attempt.hung) and self.offer(trial)

    def offer(self, trial: str) -> bool:
        """Give a free trial the next task, if there is one, and say whether the trial goes on."""
        worker, gpu = self._workers[trial], self._gpu[trial] > 0
        if gpu and not self._capacity().gpu:
            return False
        if worker.device.trouble or self._is_probing():  # the first holds on to its GPU, so no other gets it
            return True
        self._ask(gpu)
        if self._capacity().gpu and not self._count(self._free, True):
            self._ask(True)  # more workers start on GPUs only while a task waits for one
        if not (ours := self._held_for(gpu)):
            if not (self._out or self._held):
                self._ask(not gpu)
                self.ended = not self._held
            since = self._free.setdefault(trial, time.monotonic())
            last = not gpu and self._count(self._free, gpu) == 1
            return last or time.monotonic() - since < _IDLE_SECONDS
        self._held.remove(ours[0])
        self._free.pop(trial, None)
        self._out[trial] = _Attempt(*ours[0], Watchdog(worker, self._patience))
        worker.actor.assign.remote([ray.put(ours[0][0])])
        return True

    def _ask(self, gpu: bool) -> None:
        """Take tasks until one suits this kind of worker, but run only a little ahead of the other kind."""
        while not self._held_for(gpu) and len(self._held) < _MOST_HELD and (task := self._next_task(gpu)):
            self._held.append((task, 1))

    def _held_for(self, gpu: bool) -> list[tuple[Task, int]]:
        return [held for held in self._held if gpu == (held[0].gpu and self._capacity().gpu > 0)]

    def _is_probing(self) -> bool:
        """Work is cut to suit the devices, so none is asked for until a GPU has been tried."""
        return self._capacity().workers(gpu=True) > 0 and time.monotonic() < self._probing_until

    def _count(self, trials: Iterable[str], gpu: bool) -> int:
        return sum(gpu == (self._gpu[trial] > 0) for trial in trials)

    def _say(self, level: int, remark: str) -> None:
        if remark not in self._seen:
            self._seen.add(remark)
            _log.log(level, remark)

    def fail(self, trial: str, error: str) -> None:
        """Note that a trial's worker is gone, and try its task again or give it up."""
        attempt, started = self._out.pop(trial, None), trial in self._workers
        self.forget(trial)
        self._free.clear()  # one that has frozen must not stand in the way of a replacement
        if attempt:
            task, number = attempt.task, attempt.number
            if number < task.attempts:
                self._held.append((task, number + 1))
            else:
                times = f" {number} times" if number > 1 else ""
                self._receive(task, Lost(attempt.hung or f"its worker died{times}, perhaps out of memory"))
        elif not started:
            self._false_starts += 1
            if not self._workers and self._false_starts > _FALSE_STARTS * max(1, self._capacity().workers()):
                reason = error.strip().splitlines()[-1][:300]
                raise InputError(f"Ray's workers cannot start: {reason}\nCheck the nodes' installation.")

    def forget(self, trial: str) -> None:
        """Note that a trial is over."""
        for known in (self._gpu, self._workers, self._free):
            known.pop(trial, None)

    def unwanted(self) -> list[str]:
        """Name the waiting trials that ask for the wrong resources, or for workers that would be idle."""
        now, usable = time.monotonic(), self._capacity().gpu
        idle = {self._gpu[trial] for trial, since in self._free.items() if now - since > _IDLE_SECONDS / 2}
        waiting = {trial: asked for trial, asked in self._gpu.items() if trial not in self._workers}
        return [trial for trial, asked in waiting.items() if asked in idle or asked not in (0, usable)]

    def end_hangs(self) -> None:
        """Kill the workers that hang. Tune then reports their trials as failed."""
        if self._workers or self._capacity().most_workers():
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
