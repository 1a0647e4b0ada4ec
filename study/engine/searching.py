"""Running a search that is written as steps (`boundlab.models.steps`), on a study's cluster and cache.

An output is stored under the hash of its call, the very rows that it learnt from included. So whatever path
a resumed search takes, it never gets a model that has seen other rows than it would have been given.
"""

import logging
import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from boundlab.models.steps import Call, Engine, Output, Shared, Steps, T, content_key
from study.cluster import Cluster, Lost, Task, connect
from study.cluster.nearby import PROCESSES, Processes, in_process
from study.cluster.session import IN_PROCESS
from study.code.reference import Code, Loaded
from study.families.stages import DEVICE_NOTE
from study.storage.stage_cache import StageCache
from study.tracking.records import TrialRecord

_log = logging.getLogger(__name__)

Search = Callable[[Engine], Steps[T]]

_COURSE = "boundlab.course"  # the note that says how the search had gone, up to an output


def run_search(
    search: Search[T],
    address: str | None = IN_PROCESS,
    folder: Path | None = None,
    code: Code | None = None,
    report: Callable[[TrialRecord], None] = lambda trial: None,
    cells: int = 0,
    *,
    quiet: bool = False,
) -> T:
    """Take a search to its end, and return what it returns.

    Args:
        address: Of a cluster that this machine is a node of. None starts one, and "none" needs none.
        folder: Where its outputs are kept, so that the same search goes on from them.
        code: The user's, if its arguments hold objects from there.
        cells: The size of its table, if a search in this process may use every core for a large one.
        quiet: Whether to leave unsaid where it runs.
    """
    if address == PROCESSES:
        return _Searching(search, Processes(), folder, Loaded(code), report, quiet).run()
    with in_process(cells=cells) if address == IN_PROCESS else connect(address) as cluster:
        return _Searching(search, cluster, folder, Loaded(code), report, quiet).run()


@dataclass
class _Course:
    """A search's name, the seconds that it has used, and all that it has been told of time and workers."""

    name: str
    seconds: float
    readings: list[Any]


class _Searching(Generic[T]):
    def __init__(
        self,
        search: Search[T],
        cluster: Cluster,
        folder: Path | None,
        code: Loaded,
        report: Callable[[TrialRecord], None],
        quiet: bool,
    ) -> None:
        self._cluster, self._code, self._report = cluster, code, report
        self._store = StageCache(folder) if folder else None
        stored = self._store.outputs() if self._store else []
        courses = [_Course(**output.notes[_COURSE]) for output in stored]
        self._course = max(courses, key=lambda c: c.seconds, default=_Course(secrets.token_hex(4), 0, []))
        self._resumed, self._started = bool(courses), time.monotonic() - self._course.seconds
        self._read, self._trials, self._computing = 0, 0, quiet
        self._handles: dict[Shared, object] = {}
        self._out: dict[Task, Call] = {}
        self._ended: list[T] = []
        self._steps = self._to_the_end(search)

    def run(self) -> T:
        self._cluster.run(self._next_task, self._receive)
        return self._ended[0]

    def seconds(self) -> float:
        return self._reading(time.monotonic() - self._started)

    def workers(self) -> int:
        return self._reading(self._cluster.workers)

    def report(self, settings: Mapping[str, Any], scores: Mapping[str, float], output: Output) -> None:
        scores, device = {**scores, "seconds": output.seconds}, output.notes.get(DEVICE_NOTE, "")
        trial = TrialRecord(
            self._course.name, self._trials, settings, scores, output.failure, device, self._resumed
        )
        self._trials += 1
        if self._computing:
            _log.info(trial)
        self._report(trial)

    def _reading(self, now: Any) -> Any:
        """A resumed search first meets its earlier readings, and so takes the same path."""
        if self._read == len(self._course.readings):
            self._course.readings.append(now)
        self._read += 1
        return self._course.readings[self._read - 1]

    def _to_the_end(self, search: Search[T]) -> Steps[None]:
        self._ended.append((yield from search(self)))

    def _next_task(self, gpu: bool) -> Task | None:
        while call := next(self._steps, None):
            call.output = self._store.get(_key(call)) if self._store else None
            if call.output is None:
                return self._task(call)
        return None

    def _task(self, call: Call) -> Task:
        if not self._computing:
            self._computing = True
            _log.info(f"{'Going on with the search' if self._resumed else 'Searching'} on {self._cluster}.")
        for argument in call.arguments:
            if isinstance(argument, Shared) and argument not in self._handles:
                self._handles[argument] = self._cluster.share(argument.value)
        arguments = [self._handles[a] if isinstance(a, Shared) else a for a in call.arguments]
        task = Task(
            "study.engine.worker:perform", (self._code, call.function, *arguments), call.limit, gpu=call.gpu
        )
        self._out[task] = call
        return task

    def _receive(self, task: Task, result: Output | Lost) -> None:
        call = self._out.pop(task)
        call.output = Output(failure=result.reason) if isinstance(result, Lost) else result
        if self._store is None:
            return
        self._course.seconds = time.monotonic() - self._started
        call.output.notes[_COURSE] = vars(self._course)
        try:
            self._store.put(_key(call), call.output)
        except OSError as error:  # the result does not need the cache
            _log.warning(f"A kill would lose the search, as {error.filename} fails: {error.strerror}.")
            self._store = None


def _key(call: Call) -> str:
    return content_key(call.function.__name__, call.arguments)
