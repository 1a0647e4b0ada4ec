"""The store as every visitor shares it, read again in the background so that no click waits for it."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from study.results import Library, Results
from study.tracking.records import Experiment

_WATCHED_AGE = 2  # seconds after which the watch on an open page reads the store again
_OLDEST = 15  # seconds after which a page does so itself, since nobody can have been watching
_PATIENCE = 0.5  # seconds to wait for that read, before making do with the answer at hand


class _Answer:
    """The last thing that a read returned or raised. It stays the same object until it differs."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read, self._lock, self._idle = read, threading.Lock(), threading.Event()
        self._idle.set()
        self._read_at, self._value = -math.inf, None

    def get(self, max_age: float) -> Any:
        with self._lock:
            if (old := time.monotonic() - self._read_at > max_age) and self._idle.is_set():
                self._idle.clear()
                threading.Thread(target=self._refresh, daemon=True).start()
        if old:
            self._idle.wait(None if self._value is None else _PATIENCE)
        return self._value

    def _refresh(self) -> None:
        try:
            value = self._read()
        except Exception as error:  # it is raised again on the page that asks
            value = (
                self._value
                if isinstance(self._value, Exception) and self._value.args == error.args
                else error
            )
        if value != self._value:
            self._value = value
        self._read_at = time.monotonic()
        self._idle.set()


class Live:
    """The list of a store's studies, and the results of each."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.studies = _Answer(lambda: self._library.studies())
        self._results: dict[str, _Answer] = {}

    @cached_property
    def _library(self) -> Library:
        return Library(self.out)

    def results(self, name: str) -> _Answer:
        """Return the answer that holds a study's results."""

        def read() -> Results:
            if (study := self._library.studies().get(name)) is None:
                raise InputError(f"the study {name} has been deleted. Reload the page.")
            return self._library.results(study)

        return self._results.setdefault(name, _Answer(read))

    def read_ahead(self) -> None:
        """Start reading every study, while the browser is still on its way."""

        def read() -> None:
            with suppress(InputError):
                visit = Visit(self)
                for name in visit.studies():
                    visit.results(name)

        threading.Thread(target=read, daemon=True).start()


@cache
def live(out: Path) -> Live:
    """Return this process's one view of a store."""
    return Live(out)


class Visit:
    """What one drawing of a page has read. `mlflow_ui` is --mlflow-ui."""

    def __init__(self, store: Live, mlflow_ui: str = "") -> None:
        self.out, self.mlflow_ui, self._store = store.out, mlflow_ui, store
        self._seen: dict[_Answer, Any] = {}

    def studies(self) -> dict[str, Experiment]:
        """Return the studies by name."""
        return self._take(self._store.studies)

    def results(self, name: str) -> Results:
        """Return one study's results."""
        return self._take(self._store.results(name))

    def is_behind(self) -> bool:
        """Say whether anything that the page shows has changed since."""
        latest = {answer: answer.get(_WATCHED_AGE) for answer in self._seen}
        return any(latest[answer] is not seen for answer, seen in self._seen.items())

    def _take(self, answer: _Answer) -> Any:
        if answer not in self._seen:
            self._seen[answer] = answer.get(_OLDEST)
        if isinstance(value := self._seen[answer], Exception):
            raise value
        return value
