"""The output folder: its format version and its lock."""

import fcntl
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from boundlab.models.files import write_whole
from study.cluster.batch_systems import check_lasting
from study.errors import InputError, check_version

_log = logging.getLogger(__name__)

FORMAT = 1
_MARK = "boundlab.json"


def check_format(out: Path) -> None:
    """Refuse a folder that a later release wrote."""
    mark = out / _MARK
    try:
        version = int(json.loads(mark.read_bytes())["format"])
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read {mark} ({error}). Restore it, or choose another --out.") from None
    check_version(out, version, FORMAT)


@contextmanager
def writing_to(out: Path) -> Iterator[None]:
    """Turn a failed write into advice."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"cannot write to {out}: {error.strerror or error}. Free some space, check the permissions, or "
            "choose another --out. Finished work is kept."
        ) from None


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """Create the folder and be its only writer. The system frees the lock however this process ends."""
    check_lasting(out)
    check_format(out)
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
        lock = (out / ".lock").open("w")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another study is running in {out}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:  # some shared file systems have no locks
            _log.warning(f"{out} cannot be locked ({error.strerror}). Run only one study in it at a time.")
        with writing_to(out):
            write_whole(out / _MARK, json.dumps({"format": FORMAT}).encode())
        yield
