"""Why listed workers have not joined. Ray's autoscaler sets them up, and tells only its own log."""

import re
from contextlib import suppress

from study.cluster.finding import ray_folder

_REASON = re.compile(
    r"(?:Version mismatch|Cannot install Boundlab)[^\r\n]*(?:\r?\n(?: {4}|This process)[^\r\n]*)*"
)


class AutoscalerLog:
    """Reads on in the autoscaler's log, where this machine is the head."""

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
