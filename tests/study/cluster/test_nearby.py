"""joblib's workers, where Ray would not pay."""

import os
import signal
import time

import pytest

from study.cluster import Lost, Task, nearby


@pytest.mark.slow
def test_a_task_that_crashes_or_is_stuck_in_compiled_code_is_lost_alone(monkeypatch):
    def work(what, device):
        if what == "dies":
            os._exit(1)
        if what == "sticks":  # as in compiled code, no alarm is heard
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            time.sleep(600)
        return os.getpid()

    monkeypatch.setenv("BOUNDLAB_HANG_SECONDS", "1")
    monkeypatch.setattr(nearby, "_START_SECONDS", 3)
    monkeypatch.setattr(nearby, "usable_cpus", lambda: 2)
    todo = [Task("operator:call", (work, what), limit=1) for what in ("works", "sticks", "dies", "too")]
    found = []
    nearby.Processes().run(
        lambda gpu: todo.pop() if todo else None,
        lambda task, result: found.append((task.arguments[1], result)),
    )
    results = dict(found)
    assert len(found) == 4
    assert results.pop("dies") == Lost("its worker died, perhaps out of memory")
    assert results.pop("sticks") == Lost("it was still running after 1 s")
    assert all(isinstance(pid, int) and pid != os.getpid() for pid in results.values())
