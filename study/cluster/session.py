"""Where tasks run: on a Ray cluster that we join or start, or one by one in this process."""

import logging
import math
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from study.cluster.batch_systems import job_environment
from study.cluster.capacity import AutoscalerLog, Capacity, startable_nodes
from study.cluster.finding import is_loopback, ray_folder
from study.cluster.task import NextTask, Task

_log = logging.getLogger(__name__)

PACKAGES = [Path(__file__).resolve().parents[2] / name for name in ("boundlab", "study")]
"""The code that other machines are sent."""

_DRIVER_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints tables even when told to be quiet
    "RAY_USAGE_STATS_ENABLED": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # MLflow is the record
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # the stage store resumes a study, not Tune's snapshots
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the dispatcher decides
    "TUNE_WARN_THRESHOLD_S": "86400",
}
# Without these, glibc hands each step's tensors back to the system and faults them in again.
WORKER_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**28), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # binds every port to loopback, on any system
_SECONDS_BETWEEN_COUNTS = 2
_HANG_SECONDS = 180
_LONGEST_FOLDER = 35  # bytes; the paths of Ray's sockets in it must fit 107

IN_PROCESS = "none"
RAY_START_SECONDS = 15
"""About the CPU time that Ray and two workers take to start."""


class Cluster:
    """A connected Ray cluster. `address` is None for one that we started."""

    def __init__(self, address: str | None, gpus_per_trial: float, scratch: Path) -> None:
        self.address, self._gpus_per_trial, self._scratch = address, gpus_per_trial, scratch
        self._startable = startable_nodes() if address else []
        self._autoscaler_log, self._counted = AutoscalerLog(), -math.inf

    def capacity(self) -> Capacity:
        """Return what the cluster had a moment ago."""
        import ray

        if time.monotonic() - self._counted > _SECONDS_BETWEEN_COUNTS:
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            self._capacity = Capacity(nodes, self._startable, self._gpus_per_trial)
            self._counted = time.monotonic()
            for reason in self._autoscaler_log.new_reasons() if len(nodes) <= len(self._startable) else []:
                _log.warning(f"A worker could not join. {reason} Then run `ray up` again.")
        return self._capacity

    @property
    def workers(self) -> int:
        """How many tasks run at once on CPUs."""
        return max(1, self.capacity().workers())

    def __str__(self) -> str:
        now, text = self.capacity(), "this machine, with"
        if self.address:
            nodes = "1 node" if len(now.nodes) == 1 else f"{len(now.nodes)} nodes"
            text = f"the Ray cluster at {self.address}, with {nodes},"
        text += f" {now.total('CPU')} CPUs and {now.total('GPU')} GPUs"
        if (coming := len(now.startable) + 1 - len(now.nodes)) > 0:
            text += f" ({coming} more nodes may join)"
        if now.gpu:
            text += f". Each large fit takes {now.gpu:g} GPU, and the others a CPU"
        return text

    def share(self, value: object) -> object:
        """Return a handle that stands for `value` in a task's arguments. It travels once to each node."""
        import ray

        return ray.put(value)

    def run(self, next_task: NextTask, receive: Callable[[Task, Any], None]) -> None:
        """Run a stream of tasks, as the package's docstring describes."""
        from study.cluster.dispatch import Dispatcher
        from study.cluster.tuning import run_trials

        dispatcher = Dispatcher(next_task, receive, self.capacity, self._drop_gpus, hang_seconds())
        with redirect_stdout(sys.stderr):  # where Ray's notices of dead workers belong
            run_trials(dispatcher, tempfile.mkdtemp(dir=self._scratch))

    def _drop_gpus(self) -> None:
        self._gpus_per_trial, self._counted = 0, -math.inf


@contextmanager
def connect(address: str | None, gpus_per_trial: float = 1) -> Iterator[Cluster]:
    """Join the cluster at `address`, or start one that lasts as long as the block."""
    with ExitStack() as stack:
        scratch = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True))
        )
        stack.enter_context(_environment(_DRIVER_ENVIRONMENT))
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():  # the caller's own, as in a notebook
            yield Cluster(sys.modules["ray"].get_runtime_context().gcs_address, gpus_per_trial, scratch)
            return
        options: dict[str, Any]
        starting, on_term = stack.enter_context(ExitStack()), signal.getsignal(signal.SIGTERM)
        if address:
            if is_loopback(address):
                stack.enter_context(_environment(_LOOPBACK))
            # A Ray job has an environment of its own, which ours takes in and then replaces.
            stack.enter_context(_environment({"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}))
            job = job_environment()
            code = [*job.get("py_modules", []), *map(str, PACKAGES)]
            options = {
                "runtime_env": {"py_modules": code, "env_vars": WORKER_ENVIRONMENT | job.get("env_vars", {})}
            }
        else:
            stack.enter_context(_environment(_LOOPBACK | WORKER_ENVIRONMENT))
            # Only while Ray starts: MLflow looks for the user's login in their own home.
            starting.enter_context(_environment(_secluded(scratch)))
            # Ray knows a container's limit, but not an affinity mask such as taskset's or Slurm's.
            options = {
                "include_dashboard": False,
                "num_cpus": cpus if (cpus := usable_cpus()) != os.cpu_count() else None,
            }
            anothers = ray_folder().exists() and ray_folder().stat().st_uid != os.getuid()
            if anothers or len(os.fsencode(ray_folder())) > _LONGEST_FOLDER:
                short = tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True)
                options["_temp_dir"] = stack.enter_context(short)
        import ray

        from study.cluster.ray_internals import forget_token, without_unused_services

        stack.callback(forget_token)
        stack.callback(ray.shutdown)
        try:
            with without_unused_services():
                ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception as error:  # a node that is slow to start raises a plain one
            if not address:
                raise InputError(
                    f"Ray did not start on this machine: {str(error).strip().partition(chr(10))[0]}\n"
                    "Try again when it is less busy, or do without Ray: --cluster none."
                ) from None
            raise InputError(
                f"cannot join the Ray cluster at {address}: {error}\nSet RAY_ADDRESS=local to run without it."
            ) from None
        starting.close()
        if callable(on_term) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_term)  # Ray has put its own in its place
        yield Cluster(address, gpus_per_trial, scratch)


def hang_seconds() -> float:
    """Return how long a worker may use no CPU before it counts as hung."""
    text = os.environ.get("BOUNDLAB_HANG_SECONDS") or str(_HANG_SECONDS)
    if not text.isdecimal() or not 1 <= float(text) < 1e9:
        raise InputError(f"BOUNDLAB_HANG_SECONDS={text} is not allowed. Give whole seconds, at least 1.")
    return float(text)


def usable_cpus() -> int:
    """Count the CPUs on which this process may run."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _secluded(home: Path) -> dict[str, str]:
    """Furnish a home folder for a local cluster, and return the environment that keeps it on this machine."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # without it, Ray probes cloud metadata addresses
    token = home / ".ray" / "auth_token"
    token.parent.mkdir(0o700)
    token.touch(0o600)
    token.write_text(secrets.token_hex(32))
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),  # workers must still find what `pip install --user` put there
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),  # and the encoders
    }


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
