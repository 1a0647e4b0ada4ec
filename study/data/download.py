"""Downloads from OpenML into our cache.

The `openml` client sets no timeout and may leave half a file behind. So it runs in a child process, which is
ended once it stands still, and only a whole table is moved into the cache.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from boundlab.models.files import cache_folder

_PATIENCE = 20.0  # seconds for which the server may send nothing
_ANSWER = "failure.txt"
_DESCRIBED = "described"
_TABLE = "table.parquet"
_TARGETS = b"boundlab.targets"


class DownloadError(Exception):
    """OpenML did not deliver. The message is a clause that says why."""


def cached_path(key: str) -> Path:
    """Return where the cache keeps the OpenML data set with this id or name."""
    return cache_folder() / "openml" / f"{key}.parquet"


def download(key: str) -> Path:
    """Fetch the data set into the cache, with its targets last. A cached table only gains their names."""
    path = cached_path(key)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
            failure = _run_client(key, Path(scratch), {})
            # Parquet comes from a second host. The ARFF file may still come whole.
            if failure and Path(scratch, _DESCRIBED).exists():
                failure = _run_client(key, Path(scratch), {"OPENML_SKIP_PARQUET": "true"})
            if failure:
                raise DownloadError(failure)
            Path(scratch, _TABLE).replace(path)
    except OSError as error:
        raise DownloadError(
            f"the cache {path.parent} (BOUNDLAB_CACHE_DIR) failed: {error.strerror}"
        ) from None
    return path


def recorded_targets(path: Path) -> list[str] | None:
    """Return the targets that OpenML named for a downloaded table. Any other file has None."""
    import pyarrow.parquet as pq

    try:
        return json.loads(pq.read_schema(path).metadata[_TARGETS]) if path.suffix == ".parquet" else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _run_client(key: str, scratch: Path, settings: dict[str, str]) -> str | None:
    """Run this file, and return why it failed. A client that waits for the server does no work at all."""
    import psutil

    patience, quiet = float(os.environ.get("BOUNDLAB_OPENML_TIMEOUT", _PATIENCE)), subprocess.DEVNULL
    line, env = (
        [sys.executable, "-P", __file__, key, str(scratch)],
        os.environ | {"OPENML_CACHE_DIR": str(scratch)},
    )
    with subprocess.Popen(
        line, env=env | settings, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
    ) as child:
        watched, before = psutil.Process(child.pid), None
        while child.poll() is None:
            if before == (before := (watched.cpu_times(), watched.num_ctx_switches())):
                child.kill()
                return f"OpenML could not be reached (it was silent for {patience:g} seconds)"
            with suppress(subprocess.TimeoutExpired):
                child.wait(patience)
    if not child.returncode:
        return None
    return (scratch / _ANSWER).read_text() if (scratch / _ANSWER).exists() else "the OpenML client crashed"


def _end_with_parent(scratch: Path) -> None:
    """Wait for the pipe to close, as it does however the parent ends."""
    os.read(0, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def _fetch(key: str, scratch: Path) -> None:
    import openml
    import pyarrow as pa
    import pyarrow.parquet as pq

    openml.config.set_retry_policy("human", 1)
    if server := os.environ.get("BOUNDLAB_OPENML_SERVER"):
        openml.config.server = server
    known = cached_path(key).is_file()  # stored results rest on those very rows
    dataset = openml.datasets.get_dataset(key, download_data=False)
    (scratch / _DESCRIBED).touch()
    dataset = dataset if known else openml.datasets.get_dataset(dataset.id or key, download_data=True)
    dataset.format = "arff"  # its dense reader takes sparse rows too, and its sparse one fails with pandas 3
    table = pq.read_table(cached_path(key)) if known else pa.Table.from_pandas(dataset.get_data()[0])
    named, columns = dataset.default_target_attribute or "", table.column_names
    parts = [named] if named in columns else [part.strip() for part in named.split(",")]
    targets = [column for column in columns if column in parts]
    table = table.select([column for column in columns if column not in targets] + targets)
    metadata = (table.schema.metadata or {}) | {_TARGETS: json.dumps(targets)}
    with (scratch / _TABLE).open("wb") as file:
        pq.write_table(table.replace_schema_metadata(metadata), file)
        file.flush()
        os.fsync(file.fileno())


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
