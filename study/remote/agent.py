"""The head's end of a connection: it starts and stops a job's driver, and hands out its journal and stages.

A job is a folder under ~/.boundlab/jobs, for one output folder of the user's. It is laid out like one.
"""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from boundlab.models.errors import InputError
from boundlab.models.files import write_whole
from study.cluster.devices import installed
from study.cluster.finding import find_cluster
from study.cluster.session import PACKAGES
from study.remote import protocol

JOURNAL, ORDER = "journal.jsonl", "order.pickle"
_LOCK, _LOG, _STATE = "driver.lock", "driver.log", "driver.json"
_MOST_BYTES = 2**16  # of the journal in one answer
_WAIT_SECONDS = 0.5

Answer = dict[str, Any]


class Agent:
    """Each public method is a request."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self.payload = b""

    def greet(self, port: int | None) -> Answer:
        """Check that Ray runs here."""
        self._address = find_cluster("")
        if self._address is None or not self._address.endswith(f":{port}" if port else ""):
            raise InputError(f"Ray is not running{f' on port {port}' if port else ''}.")
        return {"versions": installed()}

    def open(self, job: str) -> Answer:
        """Choose the job, and say which order its driver is working on, if any."""
        from study.storage.stage_cache import StageCache  # late, so that a head can first say what it lacks

        self._folder = Path.home() / ".boundlab" / "jobs" / job
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self._store = StageCache(self._folder)
        return {"running": self._state()["signature"] if self._running() else None}

    def stages(self) -> Answer:
        """List the stored stages."""
        return {"keys": self._store.keys()}

    def put(self, key: str) -> Answer:
        """Store a stage."""
        write_whole(self._store.path(key), self.payload)
        return {}

    def get(self, keys: list[str]) -> None:
        """Send stages, each as an answer of its own, which is empty if the stage is missing."""
        for key in keys:
            protocol.send(self._pipe, {}, self._store.path(key).read_bytes() if key in self._store else b"")

    def start(self, signature: str, environment: dict[str, str]) -> Answer:
        """Start the driver on the order in the payload. It inherits the lock, and holds it for life."""
        folder, code = self._folder, self._folder / "code"
        with (folder / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(code, ignore_errors=True)
            for package in PACKAGES:
                shutil.copytree(package, code / package.name)
            write_whole(folder / ORDER, self.payload)
            write_whole(folder / JOURNAL, b"")
            with (folder / _LOG).open("w") as log:
                driver = subprocess.Popen(
                    [sys.executable, "-m", "study.remote.driver", str(folder), str(self._address)],
                    cwd=code,
                    env=os.environ | environment | {"RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor"},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock.fileno()],
                    start_new_session=True,
                )
            write_whole(folder / _STATE, json.dumps({"signature": signature, "pid": driver.pid}).encode())
        return {}

    def read(self, offset: int) -> Answer:
        """Return the journal's whole lines from an offset, or the last words of a driver that is gone."""
        running = self._running()
        with (self._folder / JOURNAL).open("rb") as journal:
            journal.seek(offset)
            lines = [line for line in journal.readlines(_MOST_BYTES) if line.endswith(b"\n")]
        if not (lines or running):
            said = (self._folder / _LOG).read_text(errors="replace").strip().splitlines()
            return {"gone": said[-1][:500] if said else "it was killed"}
        if not lines:
            time.sleep(_WAIT_SECONDS)
        return {"events": [json.loads(line) for line in lines], "offset": offset + sum(map(len, lines))}

    def stop(self) -> Answer:
        """Kill the driver. Its writes are whole or absent, and Ray ends its trials."""
        if self._running():
            with suppress(ProcessLookupError):
                os.kill(self._state()["pid"], signal.SIGKILL)
        return {}

    def remove(self) -> Answer:
        """Delete the job."""
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)
        return {}

    def _running(self) -> bool:
        with (self._folder / _LOCK).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _state(self) -> dict[str, Any]:
        return json.loads((self._folder / _STATE).read_bytes())


def serve(requests: IO[bytes], answers: IO[bytes]) -> None:
    """Answer until the other end hangs up."""
    agent = Agent(answers)
    with suppress(EOFError, BrokenPipeError):
        while True:
            arguments, agent.payload = protocol.receive(requests)
            try:
                answer = getattr(agent, arguments.pop("request"))(**arguments)
            except (InputError, ImportError, OSError) as error:
                answer = {"refusal": str(error)}
            if answer is not None:
                protocol.send(answers, answer)


if __name__ == "__main__":
    serve(sys.stdin.buffer, sys.stdout.buffer)
