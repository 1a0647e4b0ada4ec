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

import pandas as pd

from boundlab.models.errors import InputError
from boundlab.models.files import LaterFormatError, check_version, locked, write_whole
from boundlab.models.tabular.traces import Traces

FORMAT, _ATTEMPTS_FORMAT = 1, 2


class Attempt(NamedTuple):
    """One scoring of held-out rows: its number on its table, what was asked, and the model that met them.

    `columns` and `samples` are its table's `Traces`. Each `series` is numbered apart.
    """

    number: int
    request: str
    model: str
    columns: Sequence[str]
    samples: Sequence[Sequence[int]] = ()
    series: str = "models"


class Attempts:
    """The attempts on one table, kept under `runs`, or with None in this process's memory."""

    memory: ClassVar[dict[str, list[Attempt]]] = {}
    _memory_lock = threading.Lock()

    def __init__(self, runs: Path | None, inputs: pd.DataFrame, target: pd.Series) -> None:
        self._folder, self._traces = runs and runs / "attempts", Traces.of(inputs, target)

    def foresee(self, request: str) -> int:
        """Return the number that the request's attempt is likely to get. Only `enter` makes it certain."""
        own = self._own(self._read(), "models")
        return next((entry.number for entry in own if entry.request == request), _next_number(own))

    def check_writable(self) -> None:
        """Raise now, and not after a long search, if `enter` would."""
        with self._locked():
            pass

    def enter(self, request: str, model: str, *, series: str = "models", least: int = 1) -> int:
        """Record an attempt before it scores a row, and return its number, which is at `least` that.

        The same request and model give the same result again, so they keep their number and cost nothing.
        An empty request is part of any other for its model, and the first of those takes its place.
        """
        traces = self._traces
        with self._locked():
            files = self._read()
            own, entries = self._own(files, series), files.setdefault(traces.labels, [])
            same = [entry for entry in own if entry.model == model]
            if repeated := [entry for entry in same if request in ("", entry.request)]:
                return min(entry.number for entry in repeated)
            number = max(least, _next_number(own))
            if bare := next((entry for entry in same if not entry.request and entry in entries), None):
                number = entries.pop(entries.index(bare)).number
            entries.append(Attempt(number, request, model, traces.columns, traces.samples, series))
            if self._folder:
                content = {"format": _ATTEMPTS_FORMAT, "attempts": entries}
                write_ledger(self._folder / f"{traces.labels}.json", content)
            return number

    def _own(self, files: Mapping[str, Sequence[Attempt]], series: str) -> list[Attempt]:
        return [
            entry
            for labels, entries in list(files.items())
            for entry in entries
            if entry.series == series and self._traces.matches(Traces(labels, entry.columns, entry.samples))
        ]

    def _read(self) -> dict[str, list[Attempt]]:
        """Return the attempts on all tables, by their `Traces.labels`."""
        if self._folder is None:
            return self.memory
        files = {}
        if os.path.isdir(self._folder):  # noqa: PTH112 (Path.is_dir raises for long names)
            for path in sorted(self._folder.glob("[!.]*.json")):
                with read_ledger(path, "--runs", _ATTEMPTS_FORMAT) as content:
                    files[path.stem] = [Attempt(*entry) for entry in content["attempts"]]
        return files

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if self._folder is None:
            with self._memory_lock:
                yield
            return
        try:
            with locked(self._folder):
                yield
        except OSError as error:
            raise InputError(
                f"cannot keep the ledger in {self._folder.parent}: {error.strerror or error}. Without it a "
                "second attempt on this table would go unpaid. Choose another --runs."
            ) from None


def _next_number(entries: Sequence[Attempt]) -> int:
    return 1 + max([len(entries), *(entry.number for entry in entries)])


@contextmanager
def read_ledger(path: Path, option: str, latest: int = FORMAT) -> Iterator[dict[str, Any]]:
    """Give the content of one of its files. `option` names the folder, for the advice if it is damaged."""
    try:
        content = json.loads(path.read_bytes())
        check_version(path, content["format"], latest)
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
