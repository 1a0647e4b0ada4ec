"""Downloads from OpenML into our cache.

The `openml` client sets no timeout and may leave half a file behind. So it runs in a child process, with a
cache of its own that is thrown away, and only a whole table is moved into ours.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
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
    from study.folder import write_whole  # here, since the child cannot import our packages

    path = cached_path(key)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="boundlab-openml-") as scratch:
            with subprocess.Popen(
                [sys.executable, "-P", __file__, key, scratch],
                env=os.environ | {"OPENML_CACHE_DIR": scratch},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            ) as child:
                child.wait()
            answer = Path(scratch, _ANSWER)
            if child.returncode:
                raise DownloadError(answer.read_text() if answer.exists() else "the OpenML client crashed")
            write_whole(path, Path(scratch, _TABLE).read_bytes())
    except OSError as error:
        raise DownloadError(
            f"the cache {path.parent} (BOUNDLAB_CACHE_DIR) failed: {error.strerror}"
        ) from None
    return path


def _end_with_parent(scratch: Path) -> None:
    """Wait for the pipe to close, as it does however the parent ends."""
    os.read(0, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def _make_impatient() -> None:
    import minio.api
    import openml

    patience = float(os.environ.get("BOUNDLAB_OPENML_TIMEOUT", _PATIENCE))

    class ImpatientSocket(socket.socket):
        def settimeout(self, value: float | None) -> None:
            super().settimeout(min(value or patience, patience))

    socket.socket = ImpatientSocket  # type: ignore[misc]
    openml.config.set_retry_policy("human", 1)
    # Parquet comes from a second host, whose client would wait out the silence six times.
    retry = minio.api.Retry
    minio.api.Retry = lambda **options: retry(**options | {"connect": 0, "read": 0, "status": 0})  # type: ignore


def _fetch(key: str, scratch: Path) -> None:
    import openml
    import urllib3

    _make_impatient()
    if server := os.environ.get("BOUNDLAB_OPENML_SERVER"):
        openml.config.server = server
    try:
        dataset = openml.datasets.get_dataset(key, download_data=True)
    except urllib3.exceptions.HTTPError:  # the Parquet file was cut short; the ARFF file may still come whole
        os.environ["OPENML_SKIP_PARQUET"] = "true"
        dataset = openml.datasets.get_dataset(key, download_data=True)
    dataset.format = "arff"  # its dense reader takes sparse rows too, and its sparse one fails with pandas 3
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
    threading.Thread(target=_end_with_parent, args=[Path(sys.argv[2])], daemon=True).start()
    try:
        _fetch(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        Path(sys.argv[2], _ANSWER).write_text(_reason(error))
        sys.exit(1)
