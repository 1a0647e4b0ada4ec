"""Ray: finding or starting a cluster, and running batches on it as Tune trials."""

import logging
import os
import secrets
import site
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from study.data.dataset import Dataset
from study.errors import InputError
from study.families import Family, Output
from study.plan import Batch
from study.worker import Delivery, work

_DRIVER_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints tables even when told to be quiet
    "RAY_USAGE_STATS_ENABLED": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # MLflow is the record
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # the stage store resumes a study, not Tune's snapshots
    "TUNE_WARN_THRESHOLD_S": "86400",
}
# Without these, glibc hands each step's tensors back to the system and faults them in again.
_WORKER_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**28), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # binds every port to loopback, on any system
_RETRIES = 2  # of a trial whose worker died


@dataclass(frozen=True)
class Cluster:
    """A connected Ray cluster. `address` is None for one that we started."""

    address: str | None
    cpus: int
    gpus: int
    scratch: Path

    @property
    def workers(self) -> int:
        """How many trials run at once. Each has one CPU, and one GPU where there are any."""
        return max(1, min(self.gpus, self.cpus) if self.gpus else self.cpus)

    def __str__(self) -> str:
        where = f"the Ray cluster at {self.address}" if self.address else "this machine"
        return f"{where}, with {self.cpus} CPUs and {self.gpus} GPUs"

    def run(
        self,
        family: Family,
        batches: Sequence[Batch],
        datasets: Mapping[str, Dataset],
        stored: Callable[[str], Output | None],
        receive: Callable[[Batch, Delivery], None],
    ) -> None:
        """Run one trial for each batch, and hand each delivery to `receive`, here on the driver."""
        import ray
        from ray import tune

        tables = {name: ray.put(datasets[name]) for name in {batch.runs[0].data.name for batch in batches}}
        keys = [{key for run in batch.runs for key in run.keys[: batch.stages.stop]} for batch in batches]
        outputs = {key: ray.put(output) for key in set().union(*keys) if (output := stored(key))}
        orders = [
            ray.put(
                (
                    family,
                    batch,
                    tables[batch.runs[0].data.name],
                    {k: outputs[k] for k in own & outputs.keys()},
                )
            )
            for batch, own in zip(batches, keys, strict=True)
        ]
        raised: list[Exception] = []

        def hand_over(trial: Any, delivery: Delivery) -> None:
            try:
                receive(batches[trial.config["batch"]], delivery)
            except Exception as error:
                raised.append(error)
                raise

        trainable = tune.with_parameters(_trainable(), orders=orders)
        tuner = tune.Tuner(
            tune.with_resources(trainable, {"cpu": 1, "gpu": min(self.gpus, 1)}),
            param_space={"batch": tune.grid_search(range(len(batches)))},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(
                storage_path=tempfile.mkdtemp(dir=self.scratch),
                callbacks=[_callback(hand_over)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(max_failures=_RETRIES),
                verbose=0,
            ),
        )
        try:
            tuner.fit()
        finally:
            if raised:  # as it was, not wrapped in Tune's own error
                raise raised[0]


def _callback(hand_over: Callable[[Any, Delivery], None]) -> Any:
    from ray import tune

    class Receiver(tune.Callback):
        hand_over: Callable[[Any, Delivery], None]

        def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any) -> None:
            self.hand_over(trial, result.pop("delivery"))  # popped, or Tune would keep all weights in memory

        def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
            self.hand_over(
                trial, Delivery({}, f"its worker died {_RETRIES + 1} times, perhaps out of memory")
            )

        def __getstate__(self) -> dict[str, Any]:
            return {}  # Tune pickles its callbacks for a restore that we never ask for

    receiver = Receiver()
    receiver.hand_over = hand_over
    return receiver


def _trainable() -> Any:
    import ray
    from ray import tune

    class BatchTrial(tune.Trainable):
        def setup(self, config: dict[str, Any], orders: Sequence[Any] = ()) -> None:
            import torch

            torch.set_num_threads(1)
            torch.set_flush_denormal(True)  # momentum decays into denormals, which are slow
            self.device = "cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu"
            self.orders = orders

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            return True

        def step(self) -> dict[str, Any]:
            family, batch, table, outputs = ray.get(self.orders[self.config["batch"]])
            stored = {key: ray.get(reference) for key, reference in outputs.items()}
            return {"delivery": work(family, batch, ray.get(table), stored, self.device), "done": True}

    return BatchTrial


def find_cluster() -> str | None:
    """Return the address in RAY_ADDRESS, or that of a cluster whose head is this machine, or None."""
    named = os.environ.get("RAY_ADDRESS", "")
    if named == "local":
        return None
    if named not in ("", "auto"):
        if "://" in named or not _answers(named):
            raise InputError(
                f"no Ray cluster answers at RAY_ADDRESS={named}. Give its head as HOST:PORT, or unset it to "
                "run on this machine."
            )
        return named
    note = (
        Path(os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp")
        / "ray"
        / "ray_current_cluster"
    )
    if os.access(note, os.R_OK) and _answers(address := note.read_text().strip()):
        return address
    if named:
        raise InputError("RAY_ADDRESS=auto, but no Ray cluster runs on this machine. Start one, or unset it.")
    return None


@contextmanager
def connect(address: str | None) -> Iterator[Cluster]:
    """Join the cluster at `address`, or start one that lasts as long as the block."""
    with ExitStack() as stack:
        scratch = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True))
        )
        stack.enter_context(_environment(_DRIVER_ENVIRONMENT))
        options: dict[str, Any]
        if address:
            if address.startswith(("127.", "localhost:")):
                stack.enter_context(_environment(_LOOPBACK))
            root = Path(__file__).resolve().parent.parent
            packages = [str(root / name) for name in ("bounds", "models", "study")]
            options = {"runtime_env": {"py_modules": packages, "env_vars": _WORKER_ENVIRONMENT}}
        else:
            stack.enter_context(_environment(_secluded(scratch) | _WORKER_ENVIRONMENT))
            # Ray knows a container's limit, but not an affinity mask such as taskset's or Slurm's.
            options = {
                "include_dashboard": False,
                "num_cpus": cpus if (cpus := usable_cpus()) != os.cpu_count() else None,
            }
        import ray

        stack.callback(ray.shutdown)
        try:
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **options)
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            if not address:
                raise
            raise InputError(
                f"cannot join the Ray cluster at {address}: {error}\nSet RAY_ADDRESS=local to run without it."
            ) from None
        resources = ray.cluster_resources()
        yield Cluster(address, int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), scratch)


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
        **_LOOPBACK,
    }


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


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
