"""Timing contenders. Each has a process of its own, with one thread, and the settings of a study's worker."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from study.cluster.session import WORKER_ENVIRONMENT

Round = Callable[[int], Any]
"""Does the work of the round with that number, and returns its answer. Round 0 is not timed."""

_ENVIRONMENT = WORKER_ENVIRONMENT | dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
_round: Round  # in a contender's process


@dataclass
class Timing:
    """The seconds and answer of each round, and the process's peak memory."""

    seconds: list[float] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)
    gib: float = 0.0

    @property
    def answer(self) -> Any:
        """The first round's, which is the only one whose work every contender starts alike."""
        return self.answers[0]


def contest(contenders: Mapping[str, Callable[[], Round]], rounds: int) -> dict[str, Timing]:
    """Let the contenders take turns, so that a slow spell of the machine falls on all of them."""
    timings = {name: Timing() for name in contenders}
    with ExitStack() as stack:
        pools = {name: _process(stack) for name in contenders}
        for name, pool in pools.items():
            pool.submit(_prepare, contenders[name]).result()
        for number in range(rounds + 1):
            for name, timing in timings.items():
                seconds, answer, timing.gib = pools[name].submit(_play, number).result()
                timing.seconds += [seconds] * bool(number)
                timing.answers.append(answer)
    return timings


def alone(function: Callable[..., Any], *arguments: Any) -> Timing:
    """Call a function once, in a process like a contender's."""
    with ExitStack() as stack:
        seconds, answer, gib = _process(stack).submit(_timed, function, *arguments).result()
    return Timing([seconds], [answer], gib)


def clock() -> float:
    """Return the CPU time, which other processes disturb least, or the wall time once a GPU is in use."""
    import torch

    if not torch.cuda.is_initialized():
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def peak_gib(process: int | str = "self") -> float:
    """Return a process's largest resident set. getrusage would count its parent's too."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 2**20 if found else 0.0


def _process(stack: ExitStack) -> ProcessPoolExecutor:
    pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
    with patch.dict(os.environ, _ENVIRONMENT):
        pool.submit(_settle).result()
    return pool


def _settle() -> None:
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def _prepare(contender: Callable[[], Round]) -> None:
    global _round
    _round = contender()


def _play(number: int) -> tuple[float, Any, float]:
    return _timed(_round, number)


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any, float]:
    started = clock()
    answer = function(*arguments)
    return clock() - started, answer, peak_gib()
