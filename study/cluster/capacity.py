"""What a cluster has and can start, why a worker has not joined, and what a trial asks for."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from study.cluster.finding import ray_folder

Resources = Mapping[str, float]
_REASON = re.compile(
    r"(?:Version mismatch|Cannot install Boundlab)[^\r\n]*(?:\r?\n(?: {4}|This process)[^\r\n]*)*"
)


@dataclass(frozen=True)
class Capacity:
    """`nodes` are alive. `startable` has an entry for each node that the autoscaler may start, or has."""

    nodes: Sequence[Resources]
    startable: Sequence[Resources] = ()
    gpus_per_trial: float = 1

    @property
    def gpu(self) -> float:
        """The GPUs that a GPU's worker asks for."""
        usable = any(node.get("GPU") and node.get("CPU") for node in (*self.nodes, *self.startable))
        return self.gpus_per_trial if usable else 0

    def workers(self, *, gpu: bool = False) -> int:
        """Count the workers that fit now: one for each CPU, or else those of the GPUs."""
        return self._fit(self.nodes, gpu)

    def most_workers(self, *, gpu: bool = False) -> int:
        """Count those that would fit once the cluster has grown."""
        return max(self._fit(self.nodes, gpu), self._fit(self.startable, gpu))

    def total(self, resource: str) -> int:
        """Count the CPUs or GPUs that are there now."""
        return int(sum(node.get(resource, 0) for node in self.nodes))

    def _fit(self, nodes: Sequence[Resources], gpu: bool) -> int:
        if not gpu:
            return int(sum(node.get("CPU", 0) for node in nodes))
        shares = int(1 / self.gpu + 1e-9) if self.gpu else 0  # a worker's fraction comes from one GPU
        return int(sum(min(node.get("CPU", 0), node.get("GPU", 0) * shares) for node in nodes))


def startable_nodes() -> list[Resources]:
    """List what the autoscaler may start, from the file that `ray up` leaves on the head."""
    try:
        config = json.loads((Path.home() / "ray_bootstrap_config.yaml").read_bytes())
        kinds = config["available_node_types"].values()
    except (OSError, ValueError, KeyError):
        return []
    return [kind.get("resources", {}) for kind in kinds for _ in range(kind.get("max_workers", 0))]


class AutoscalerLog:
    """Reads on in the log, where this machine is the head. Only there does Ray say why a set-up failed."""

    def __init__(self) -> None:
        self._offset, self._told = 0, set[str]()

    def new_reasons(self) -> list[str]:
        """Return the reasons that have not been returned before."""
        reasons = set()
        with suppress(OSError), (ray_folder() / "session_latest/logs/monitor.out").open("rb") as log:
            log.seek(self._offset)
            lines = log.read().rpartition(b"\n")[0]
            self._offset += len(lines)
            reasons = {" ".join(reason.split()) for reason in _REASON.findall(lines.decode(errors="replace"))}
        new, self._told = reasons - self._told, self._told | reasons
        return sorted(new)
