"""Finding an encoder's files: in a folder, in Hugging Face's cache, or on its hub."""

import hashlib
import logging
import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from boundlab.models.errors import InputError

_log = logging.getLogger(__name__)

_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors")
_FILES = (
    *_WEIGHTS,
    *("config.json", "preprocessor_config.json", "model.safetensors.index.json"),
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "vocab.*", "merges.txt", "*.model"),
)
_PATIENCE = 15  # seconds
_SETTLED = 3  # seconds. A file that changed more lately could change again, and keep a coarse timestamp.
_FOLDERS = "BOUNDLAB_ENCODERS"


class UnavailableError(InputError):
    """An encoder is not on this machine, and cannot be downloaded."""


def snapshot(name: str, revision: str | None, *, whole: bool = False) -> Path:
    """Return a model's folder in Hugging Face's cache. The hub is asked only for what is not there."""
    from huggingface_hub import model_info, snapshot_download

    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise InputError(f"the encoder {name!r} is no folder, and no name such as microsoft/resnet-18.")
    wanted = {"revision": revision, "allow_patterns": [*_FILES]}
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, local_files_only=True, **wanted))  # type: ignore[call-overload]
        if not whole and _has_weights(folder):
            return folder
    try:
        model_info(name, revision=revision, timeout=_PATIENCE)  # with no network, a download would retry
        _log.warning(f"Downloading the encoder {name} from Hugging Face.")
        return Path(snapshot_download(name, **wanted))  # type: ignore[call-overload]
    except Exception as error:  # the hub's client and its HTTP library have no error in common
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise UnavailableError(f"{name} is not on this machine and cannot be downloaded: {reason}.") from None


def hashes(folder: Path) -> dict[str, str]:
    """Hash those of a model's files that are read. Code and pickles are never among them."""
    if not _has_weights(folder):
        raise InputError(
            f"{folder} has no config.json and model.safetensors. Save the encoder with `save_pretrained`: "
            "weights in a pickle are not read, since it could run code."
        )
    names = sorted(path.name for path in folder.iterdir() if path.is_file() and _is_read(path.name))
    return {name: _hash(folder / name) for name in names}


@contextmanager
def pinned(name: str, revision: str | None, files: Mapping[str, str]) -> Iterator[Path]:
    """Give a folder that has these very files and no others."""
    if strange := [each for each in files if Path(each).name != each or not _is_read(each)]:
        raise InputError(f"the encoder {name} lists {strange[0]!r}, which is no part of a model.")
    fault = "there is no such folder"
    for folder in _places(name, revision):
        if not (other := [each for each in files if _hash(folder / each) != files[each]]):
            with tempfile.TemporaryDirectory() as links:
                for each in files:
                    (Path(links) / each).symlink_to((folder / each).absolute())
                yield Path(links)
            return
        fault = f"{folder / other[0]} is missing or has other content" if os.path.isdir(folder) else fault  # noqa: PTH112
    raise InputError(
        f"the model needs the encoder {name}, and {fault}. Its certificate holds for no other. "
        f"Restore it, or name the folder of a copy in ${_FOLDERS}."
    )


def _places(name: str, revision: str | None) -> Iterator[Path]:
    yield from map(Path, filter(None, os.environ.get(_FOLDERS, "").split(os.pathsep)))
    if revision is None:
        yield Path(name)
        return
    try:
        yield snapshot(name, revision)
        yield snapshot(name, revision, whole=True)
    except UnavailableError as error:
        raise UnavailableError(f"{error} If you have a copy, name its folder in ${_FOLDERS}.") from None


def _is_read(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in _FILES)


def _has_weights(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(any(folder.glob(each)) for each in _WEIGHTS)


def _hash(path: Path) -> str:
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for long names)
        return ""
    status = path.stat()
    if time.time() - status.st_ctime < _SETTLED:
        return _digest(path)
    return _kept_digest(path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _kept_digest(path: Path, *version: int) -> str:
    """Read each version of a file once. Any write moves its ctime, which cannot be set back."""
    return _digest(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
