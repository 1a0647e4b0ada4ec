"""What all stored formats share: a version, and writes that happen whole or not at all."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import overload

from boundlab.models.errors import InputError

_log = logging.getLogger(__name__)


class LaterFormatError(InputError):
    """Something was stored by a later release."""


@overload
def path_of(given: None) -> None: ...
@overload
def path_of(given: str | os.PathLike[str]) -> Path: ...
def path_of(given: str | os.PathLike[str] | None) -> Path | None:
    """Return the path that a user means, by ~ their home."""
    return None if given is None else Path(os.path.expanduser(given))  # noqa: PTH111 (Path's raises for ~notes)


def cache_folder() -> Path:
    """Return where the user's downloads are kept, and whatever else can be made again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "boundlab"
    return path_of(os.environ.get("BOUNDLAB_CACHE_DIR") or default).absolute()


def check_version(what: object, version: int, latest: int) -> None:
    """Refuse something that a later release stored."""
    if version > latest:
        raise LaterFormatError(f"{what} has format {version}, from a later Boundlab. Upgrade to read it.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create a folder, and wait to be its only writer. The lock ends with this process."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:  # some shared file systems have no locks
            _log.warning(f"{folder} cannot be locked ({error.strerror}). Run one command on it at a time.")
        yield


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a reader, or a crash, finds either all of it or what was there before."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
