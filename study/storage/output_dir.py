"""The output folder: its format version and its lock."""

import fcntl
import hashlib
import json
import logging
import os
import shlex
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from boundlab.models.errors import InputError
from boundlab.models.files import cache_folder, check_version, write_whole
from study.cluster.batch_systems import check_lasting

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
    with _locked(out / ".lock", out):
        with writing_to(out):
            write_whole(out / _MARK, json.dumps({"format": FORMAT}).encode())
        yield


@contextmanager
def reserve(bundle: Path) -> Iterator[None]:
    """Be the only command that makes this bundle. The lock is in the cache, as a bundle appears whole."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(bundle))).hexdigest()[:32]
    lock = cache_folder() / "locks" / name
    with ExitStack() as stack:
        if os.access(next(filter(os.path.exists, lock.parents)), os.W_OK):
            stack.enter_context(_locked(lock, bundle))
            stack.callback(lock.unlink, missing_ok=True)
        yield


@contextmanager
def _locked(file: Path, out: Path) -> Iterator[None]:
    """Hold a lock on the file, which says who has it."""
    with writing_to(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = file.open("a+b", buffering=0)
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            holder = lock.read().decode(errors="replace") or "it has just begun"
            raise InputError(f"another command is writing to {out}: {holder}. Wait for it to end.") from None
        except OSError as error:  # some shared file systems have no locks
            _log.warning(f"{out} cannot be locked ({error.strerror}). Run only one command on it at a time.")
        with suppress(OSError):
            lock.truncate(0)
            command = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
            lock.write(os.fsencode(f"process {os.getpid()} on {socket.gethostname()}, `{command}`"))
        yield
