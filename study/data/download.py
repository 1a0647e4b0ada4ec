"""Downloads from OpenML into our cache.

The `openml` client sets no timeout and may leave half a file behind. So it runs in a child process, with a
cache of its own that is thrown away, and only a whole table is moved into ours.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from study.data.contents import Contents

_PATIENCE = 20.0  # seconds for which the server may send nothing
_ANSWER = "failure.txt"
_TABLE = "table.parquet"
_TARGETS = b"boundlab.targets"


class DownloadError(Exception):
    """OpenML did not deliver. The message is a clause that says why."""


def cache_folder() -> Path:
    """Return where the user's downloads are kept, and whatever else can be made again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "boundlab"
    return Path(os.environ.get("BOUNDLAB_CACHE_DIR") or default).absolute()


def cached_path(key: str) -> Path:
    """Return where the cache keeps the OpenML data set with this id or name."""
    return cache_folder() / "openml" / f"{key}.parquet"


def download(key: str) -> Path:
    """Fetch the data set into the cache, with its targets last. A cached table only gains their names."""
    from boundlab.models.files import write_whole  # here, since the child cannot import our packages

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


def with_one_target(contents: "Contents", path: Path, name: str, wanted: str | None) -> "Contents":
    """Keep OpenML's other targets out of the inputs of the table that was read from `path`."""
    from study.data.catalogue import built_in_entries
    from study.errors import InputError

    table, notes = contents.table, list(contents.notes)
    single = {str(entry.openml) for entry in built_in_entries().values()}
    if path == cached_path(path.stem) and path.stem not in single and _recorded(path) is None:
        try:
            download(path.stem)
        except DownloadError as error:
            notes.append(f"If {name} has several targets, the others are among the inputs: {error}.")
    targets = _recorded(path) or []
    if wanted is None:
        if len(targets) > 1:
            raise InputError(
                f"{name} has {len(targets)} targets: {', '.join(map(repr, targets))}. Choose one with "
                "--target, and the others are left out of the inputs."
            )
        if _recorded(path) == []:
            notes.append("OpenML names no target, so the last column is taken. Name another with --target.")
    elif len(targets) > 1:
        alike = [column for column in table.columns if column.casefold() == wanted.strip().casefold()]
        if chosen := [wanted] if wanted in alike else alike:
            others = [column for column in table.columns if column in targets and column not in chosen]
            table = table.drop(columns=others)
            notes.append(f"Left out of the inputs, as OpenML's targets: {', '.join(map(repr, others))}.")
    assert contents.target
    place, cells = contents.target
    moved = place if table is contents.table else table.columns.get_loc(cells.name)
    return replace(contents, table=table, notes=notes, target=(moved, cells))


def _recorded(path: Path) -> list[str] | None:
    import pyarrow.parquet as pq

    try:
        return json.loads(pq.read_schema(path).metadata[_TARGETS]) if path.suffix == ".parquet" else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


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
    import pyarrow as pa
    import pyarrow.parquet as pq

    _make_impatient()
    if server := os.environ.get("BOUNDLAB_OPENML_SERVER"):
        openml.config.server = server
    if (cached := cached_path(key)).is_file():  # stored results rest on these very rows
        dataset, table = openml.datasets.get_dataset(key, download_data=False), pq.read_table(cached)
    else:
        dataset = _with_data(key)
        table = pa.Table.from_pandas(dataset.get_data()[0])
    named, columns = dataset.default_target_attribute or "", table.column_names
    parts = [named] if named in columns else [part.strip() for part in named.split(",")]
    targets = [column for column in columns if column in parts]
    table = table.select([column for column in columns if column not in targets] + targets)
    metadata = (table.schema.metadata or {}) | {_TARGETS: json.dumps(targets)}
    pq.write_table(table.replace_schema_metadata(metadata), scratch / _TABLE)


def _with_data(key: str) -> Any:
    import openml
    import urllib3

    try:
        dataset = openml.datasets.get_dataset(key, download_data=True)
    except urllib3.exceptions.HTTPError:  # the Parquet file was cut short; the ARFF file may still come whole
        os.environ["OPENML_SKIP_PARQUET"] = "true"
        dataset = openml.datasets.get_dataset(key, download_data=True)
    dataset.format = "arff"  # its dense reader takes sparse rows too, and its sparse one fails with pandas 3
    return dataset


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
