"""The user's cache of features: a database for each encoder and size, with a row for each content."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boundlab.models.files import cache_folder
from boundlab.models.tabular.pictures import Picture

_log = logging.getLogger(__name__)

Row = NDArray[np.float32]

_FORMAT = 1  # it changes with the way that an image or a text becomes features
_KEYS_AT_ONCE = 500
_unwritten: dict[Path, dict[str, bytes]] = {}  # for this process, where the cache cannot be written


def key_of(item: Any) -> str:
    """Hash a text, a Picture or a PIL image."""
    if isinstance(item, Picture):
        return item.digest
    whole = item if isinstance(item, str) else repr((item.mode, item.size, item.tobytes()))
    return hashlib.sha256(whole.encode(errors="surrogatepass")).hexdigest()[:32]


def get(encoder: str, keys: Sequence[str]) -> dict[str, Row]:
    """Return the features that it has."""
    return {key: np.frombuffer(row, "<f4") for key, row in _select(encoder, keys, "row")}


def present(encoder: str, keys: Sequence[str]) -> set[str]:
    """Return the keys that it has."""
    return {key for key, _ in _select(encoder, keys, "NULL")}


def put(encoder: str, rows: Mapping[str, Row]) -> None:
    """Add features. The first for a key stay, so that a search which resumes meets the same numbers."""
    path, stored = _path(encoder), {key: row.astype("<f4").tobytes() for key, row in rows.items()}
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # features say much about what they describe
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS features (key TEXT PRIMARY KEY, row BLOB)")
            database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", stored.items())
    except (OSError, sqlite3.Error) as error:
        _say_unusable(path, str(error))
        _unwritten.setdefault(path, {}).update(stored)


def _select(encoder: str, keys: Sequence[str], value: str) -> Iterator[tuple[str, bytes]]:
    here = _unwritten.get(path := _path(encoder), {})
    yield from ((key, here[key]) for key in keys if key in here)
    try:
        if not path.is_file() or not path.stat().st_size:
            return
        with closing(sqlite3.connect(path, timeout=60)) as database:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                some = keys[start : start + _KEYS_AT_ONCE]
                query = f"SELECT key, {value} FROM features WHERE key IN ({','.join('?' * len(some))})"
                yield from database.execute(query, some)
    except (OSError, sqlite3.Error) as error:
        _say_unusable(path, str(error))


def _path(encoder: str) -> Path:
    return cache_folder() / "features" / f"{_FORMAT}-{encoder}.db"


@cache
def _say_unusable(path: Path, reason: str) -> None:
    _log.warning(f"The cache {path} cannot be used ({reason}), so each command encodes its rows again.")
