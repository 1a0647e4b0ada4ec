"""Downloads from OpenML into our cache.

The `openml` client sets no timeout and may leave half a file behind. So it runs in a child process, with a
cache of its own that is thrown away, and only a whole table is moved into ours.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_PATIENCE = 20.0  # seconds for which the server may send nothing
_ANSWER = "failure.txt"
_TABLE = "table.parquet"


class DownloadError(Exception):
    """OpenML did not deliver. The message is a clause that says why."""


def cached_path(key: str) -> Path:
    """Return where the cache keeps the OpenML data set with this id or name."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "boundlab"
    return Path(os.environ.get("BOUNDLAB_CACHE_DIR") or default).absolute() / "openml" / f"{key}.parquet"


def download(key: str) -> Path:
    """Fetch the data set into the cache, with its target as the last column."""
    path = cached_path(key)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".download-") as scratch:
            child = subprocess.run(
                [sys.executable, "-P", __file__, key, scratch],
                env=os.environ | {"OPENML_CACHE_DIR": scratch},
                capture_output=True,
                check=False,
            )
            answer = Path(scratch, _ANSWER)
            if child.returncode:
                raise DownloadError(answer.read_text() if answer.exists() else "the OpenML client crashed")
            Path(scratch, _TABLE).replace(path)
    except OSError as error:
        raise DownloadError(
            f"the cache {path.parent} (BOUNDLAB_CACHE_DIR) failed: {error.strerror}"
        ) from None
    return path


def _fetch(key: str, scratch: Path) -> None:
    import socket

    import openml

    patience = float(os.environ.get("BOUNDLAB_OPENML_TIMEOUT", _PATIENCE))

    class ImpatientSocket(socket.socket):
        def settimeout(self, value: float | None) -> None:
            super().settimeout(min(value or patience, patience))

    socket.socket = ImpatientSocket  # type: ignore[misc]
    openml.config.set_retry_policy("human", 1)
    if server := os.environ.get("BOUNDLAB_OPENML_SERVER"):
        openml.config.server = server
    dataset = openml.datasets.get_dataset(key, download_data=True)
    table: Any = dataset.get_data()[0]
    if (target := dataset.default_target_attribute) in table.columns:
        table[target] = table.pop(target)
    table.to_parquet(scratch / _TABLE)


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError):  # which includes the errors of `requests`
        return f"OpenML could not be reached ({type(error).__name__})"
    detail = " ".join(str(getattr(error, "message", error)).split())[:200].rstrip(".")
    return f"OpenML did not deliver it ({detail})"


if __name__ == "__main__":
    try:
        _fetch(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        Path(sys.argv[2], _ANSWER).write_text(_reason(error))
        sys.exit(1)
