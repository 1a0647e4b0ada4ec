"""What counts as a hang, and ending a task that hangs in this very process."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

import psutil

LEAST_SHARE = 0.005
"""Of a core. A task that uses less is at a standstill."""

_LOOKS = 3  # in one patience


class Hung(BaseException):
    """Raised inside the task, past any `except Exception` of the user's."""


def cpu_seconds(pid: int, without: Container[int] = ()) -> float:
    """Return what a process and its children have used, but for some threads: Ray's tick in a deadlock."""
    process = psutil.Process(pid)
    threads = process.threads() if psutil.LINUX else []
    seconds = -sum(thread.user_time + thread.system_time for thread in threads if thread.id in without)
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(each.cpu_times()[:4])
    return seconds


@contextmanager
def watched(patience: float, limit: float | None) -> Iterator[None]:
    """Raise Hung in a block that stands still or runs past `limit`, unless a debugger has it.

    Time is counted in looks, so that a process that was suspended is not blamed for that.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getitimer(signal.ITIMER_REAL)[0]:
        yield  # only the main thread gets signals, and there is one timer
        return
    used, looks = list[float](), 0

    def look(number: int, frame: FrameType | None) -> None:
        nonlocal looks
        at_prompt = any(each.f_globals.get("__name__") == "pdb" for each, _ in traceback.walk_stack(frame))
        if at_prompt or sys.gettrace() or "pydevd" in sys.modules:
            used.clear()
            return
        used.append(cpu_seconds(os.getpid()))
        looks += 1
        if len(used) > _LOOKS and used[-1] - used[-1 - _LOOKS] < LEAST_SHARE * patience:
            raise Hung(f"it hung, using no CPU for {patience:g} s")
        if limit is not None and looks * patience / _LOOKS > limit:
            raise Hung(f"it was still running after {limit:.0f} s")

    before = signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, patience / _LOOKS, patience / _LOOKS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
