"""The ledger of all that has met held-out rows: its files, and the attempts on each table.

An entry is written before any row is scored, and is never removed. A study's entries are in `study.storage`.
"""

import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from boundlab.models.errors import InputError
from boundlab.models.files import LaterFormatError, check_version, locked, write_whole
from boundlab.models.steps import content_key

FORMAT = 1
_FEW_VALUES = 20  # two such columns may hold the same cells by chance, so their names count too


class Attempt(NamedTuple):
    """One scoring of held-out rows: its number on its table, what was asked, and the model that met them."""

    number: int
    request: str
    model: str
    columns: list[str]


class Attempts:
    """The attempts on one table, kept under `runs`, or with None in this process's memory.

    A table is known by its cells and labels, in any order of rows and columns. Two tables are one if half of
    the narrower one's columns are in the other.
    """

    memory: ClassVar[dict[str, list[Attempt]]] = {}
    _memory_lock = threading.Lock()

    def __init__(self, runs: Path | None, inputs: pd.DataFrame, target: pd.Series) -> None:
        labels = pd.factorize(target.to_numpy(), sort=True)[0]
        self._runs, self._name = runs, content_key(np.bincount(labels).tolist())
        self._path = runs / "attempts" / f"{self._name}.json" if runs else None
        self._columns = sorted({mark for _, column in inputs.items() if (mark := _mark(column, labels))})

    def foresee(self, request: str) -> int:
        """Return the number that the request's attempt is likely to get. Only `enter` makes it certain."""
        own = self._own(self._read())
        return next((entry.number for entry in own if entry.request == request), _next_number(own))

    def check_writable(self) -> None:
        """Raise now, and not after a long search, if `enter` would."""
        with self._locked():
            pass

    def enter(self, request: str, model: str) -> int:
        """Record an attempt before it scores a row, and return its number, from 1.

        The same request and model give the same result again, so they keep their number and cost nothing.
        """
        with self._locked():
            entries = self._read()
            for entry in (own := self._own(entries)):
                if (entry.request, entry.model) == (request, model):
                    return entry.number
            entries.append(Attempt(_next_number(own), request, model, self._columns))
            if self._path:
                write_ledger(self._path, {"attempts": entries})
            return entries[-1].number

    def _own(self, entries: Sequence[Attempt]) -> list[Attempt]:
        columns = set(self._columns)
        return [
            entry
            for entry in entries
            if 2 * len(columns.intersection(entry.columns)) >= min(len(columns), len(entry.columns))
        ]

    def _read(self) -> list[Attempt]:
        """Return the attempts on all tables with as many of each label."""
        if self._path is None:
            return self.memory.setdefault(self._name, [])
        if not os.path.exists(self._path):  # noqa: PTH110 (Path.exists raises for long names)
            return []
        with read_ledger(self._path, "--runs") as content:
            return [Attempt(*entry) for entry in content["attempts"]]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self._path is None:
            with self._memory_lock:
                yield
            return
        try:
            with locked(self._path.parent):
                yield
        except OSError as error:
            raise InputError(
                f"cannot keep the ledger in {self._runs}: {error.strerror or error}. Without it a second "
                "attempt on this table would go unpaid. Choose another --runs."
            ) from None


def _next_number(entries: Sequence[Attempt]) -> int:
    return 1 + max([len(entries), *(entry.number for entry in entries)])


def _mark(column: pd.Series, labels: np.ndarray) -> str | None:
    """Hash a column's cells with their labels, in any order. A constant column tells no tables apart."""
    if pd.api.types.is_numeric_dtype(column):  # as float32, which survives a trip through text
        cells = pd.util.hash_array(column.to_numpy(np.float32, na_value=np.nan) + np.float32(0))
    else:
        cells = pd.util.hash_array(column.astype("string").fillna("").to_numpy(object))
    distinct, total = len(pd.unique(cells)), pd.util.hash_array(cells + labels.astype(np.uint64)).sum()
    name = str(column.name) if distinct <= _FEW_VALUES else ""
    return content_key(name, int(total))[:12] if distinct > 1 else None


@contextmanager
def read_ledger(path: Path, option: str) -> Iterator[dict[str, Any]]:
    """Give the content of one of its files. `option` names the folder, for the advice if it is damaged."""
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format"], FORMAT)
        yield content
    except LaterFormatError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} is damaged or unreadable, so the price of choosing cannot be counted. Restore it, or "
            f"choose another {option}."
        ) from None


def write_ledger(path: Path, content: Mapping[str, Any]) -> None:
    """Store one of the ledger's files."""
    write_whole(path, json.dumps({"format": FORMAT, **content}).encode())
