"""Handing a pipeline or a search to a remote head, and bringing its results home."""

import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from boundlab.models.files import write_whole
from study.cluster.batch_systems import was_terminated
from study.cluster.devices import mismatch
from study.code.reference import Code, Loaded
from study.engine.logger import logged_in
from study.engine.pipeline import Pipeline, Planner
from study.engine.plan import Run, up_to
from study.engine.runner import Effort, Progression, Runner
from study.engine.scheduler import Compute, Show
from study.engine.searching import Search
from study.families.settings import digest
from study.remote.driver import SearchOrder, StudyOrder
from study.remote.link import Head, Link, LinkError
from study.remote.protocol import job_of, job_path
from study.storage.ledger import ledger_path
from study.storage.output_dir import writing_to
from study.storage.stage_cache import StageCache

_log = logging.getLogger(__name__)

_FORWARDED = ("BOUNDLAB_HANG_SECONDS",)


@contextmanager
def following(head: Head, pipeline: Pipeline, planner: Planner, out: Path) -> Iterator[Compute]:
    """Compute a pipeline's studies on the head."""
    with _job(head, out, "study") as job:

        def compute(runner: Runner, show: Show) -> Effort:
            if not job.started:
                job.begin(_signature(pipeline), lambda: _order(pipeline, planner, out))
            return _follow(job, runner, show)

        yield compute


def search_on(head: Head, search: Search[Any], code: Code | None, folder: Path | None) -> None:
    """Run a search on the head, and bring the outputs of its calls home to `folder`.

    Only arrays and JSON come back, so nothing that a head sends is ever run here.
    """
    from ray import cloudpickle  # the user's module may hold what pickle cannot name

    if folder is None:
        raise InputError("a search on a remote head needs --runs, to which its fits come home.")
    order = SearchOrder(Loaded(code), search)
    with _job(head, folder, "search") as job:
        job.begin(folder.name, lambda: (cloudpickle.dumps(order), StageCache(folder).keys()))
        while not any("ended" in event for event in job.events):
            job.events.clear()
            job.read()


@contextmanager
def _job(head: Head, out: Path, kind: str) -> Iterator["_HeadJob"]:
    """Ctrl-C stops the job on the head too, and any other end of this process does not."""
    job = _HeadJob(head, out, kind)
    try:
        yield job
        job.finish()
    except KeyboardInterrupt:
        if not was_terminated():  # or this machine is going away, and the head is not
            job.stop()
        raise
    except LinkError as error:
        if not job.started:
            raise
        raise InputError(
            f"{error} The {kind} may still be running there, and the same command picks it up."
        ) from None
    finally:
        job.hang_up()


class _HeadJob:
    """An output folder's work on a head. `events` are those of its journal that are yet to be dealt with."""

    def __init__(self, head: Head, out: Path, kind: str) -> None:
        self._head, self._out, self._kind = head, out, kind
        self._store, self._offset = StageCache(out), 0
        self.events: deque[dict[str, Any]] = deque()
        self.started = False

    def begin(self, signature: str, order: Callable[[], tuple[bytes, Iterable[str]]]) -> None:
        """Pick the job up if it is running. Otherwise send the order, after the stages that it can use."""
        login, kind = self._head.login, self._kind
        self._link = Link(self._head)
        if warning := mismatch(login, self._link.versions):
            _log.warning(f"{warning} The {kind} may fail, or differ. `ray up` installs the same ones.")
        with writing_to(self._out):
            job = job_of(self._out)
        running = self._link.call("open", job=job)["running"]
        if running not in (None, signature):
            raise InputError(
                f"another study for {self._out} is running on {login}. Its own command picks it up, and "
                "Ctrl-C then stops it. Or choose another --out."
            )
        if not running:
            content, keys = order()
            for key in set(keys) - set(self._link.call("stages")["keys"]):
                if key in self._store:
                    self._link.call("put", self._store.path(key).read_bytes(), key=key)
            environment = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
            self.started = True
            self._link.call("start", content, signature=signature, environment=environment)
        self.started = True
        _log.warning(
            f"{f'Picked up the {kind} on' if running else f'Sent the {kind} to'} {login}. "
            "It goes on there if this machine sleeps or disconnects, and Ctrl-C stops it."
        )

    def read(self) -> None:
        """Wait a moment for more of the journal, and pass its remarks on."""
        answer = self._link.call("read", offset=self._offset)
        if "gone" in answer:
            raise InputError(
                f"the {self._kind} stopped on {self._head.login}: {answer['gone']}\n"
                "Finished work is kept, and the same command resumes."
            )
        self._offset = answer["offset"]
        for event in answer["events"]:
            if "text" in event:
                _log.info(event["text"].strip(), extra={"relayed": True})
            else:
                self.events.append(event)

    def fetch(self, keys: Iterable[str]) -> None:
        """Bring home those of the stages that are not here."""
        if lacking := [key for key in dict.fromkeys(keys) if key.isalnum() and key not in self._store]:
            self._link.send("get", keys=lacking)
        for key in lacking:
            if content := self._link.receive()[1]:
                with writing_to(self._out):
                    write_whole(self._store.path(key), content)

    def finish(self) -> None:
        """Take all that is on the head, from earlier commands too, and delete the job."""
        if self.started:
            self.fetch(self._link.call("stages")["keys"])
            self._link.call("remove")
            job_path(self._out).unlink()

    def stop(self) -> None:
        """Stop the job, over a new connection, since the old one may be in the middle of a message."""
        if self.started:
            with suppress(LinkError), closing(Link(self._head)) as link:
                link.call("open", job=job_of(self._out))
                link.call("stop")
                return
            _log.warning(f"{self._head.login} does not answer, so the {self._kind} may go on there.")

    def hang_up(self) -> None:
        """Close the connection, if there is one."""
        if hasattr(self, "_link"):
            self._link.close()


def _follow(job: _HeadJob, runner: Runner, show: Show) -> Effort:
    """Follow the journal to the end of one study."""
    table = runner.run_table
    runs = {run.key: run for run in table.runs}

    def new(event: dict[str, Any]) -> bool:
        ours = event["study"] == table.study.name and event.get("run") in runs
        return ours and not table.is_settled(runs[event["run"]])

    def run_of(event: dict[str, Any]) -> Run:
        run = runs[event["run"]]
        return up_to(table.family, run, event["pause"]) if event.get("pause") else run

    while True:
        job.fetch(key for event in job.events if new(event) for key in run_of(event).keys)
        while job.events:
            event = job.events.popleft()
            if new(event):
                if event.get("rungs"):
                    table.rungs[event["run"]] = event["rungs"]
                if event.get("rung") is not None:
                    table.prune(run_of(event), event["rung"])
                runner.settle(run_of(event), event["error"])
            elif event["study"] == table.study.name and "headway" in event:
                show(Progression(**event["headway"]))
            elif event["study"] == table.study.name and "effort" in event:
                return Effort(**event["effort"])
        job.read()


def _order(pipeline: Pipeline, planner: Planner, out: Path) -> tuple[bytes, set[str]]:
    """Return the order, and the stages of the runs that are not finished."""
    logged = {step.study.name: logged_in(out, step.study.name) for step in pipeline.steps}
    ledgers = {name: path.read_bytes() for name in logged if (path := ledger_path(out, name)).exists()}
    finished = {key for runs in logged.values() for key, run in runs.items() if run.status == "finished"}
    left = [run for step in pipeline.steps for run in planner.runs(step) if run.key not in finished]
    return pickle.dumps(StudyOrder(pipeline, logged, ledgers)), {key for run in left for key in run.keys}


def _signature(pipeline: Pipeline) -> str:
    """Hash what makes two commands the same one."""
    studies = [
        (
            s.study.file.model_dump_json(exclude=None if s.study.metrics else {"metrics"}),
            s.study.scale,
            s.study.overrides,
        )
        for s in pipeline.steps
    ]
    data = [repr(dataset.description) for dataset in pipeline.datasets.values()]
    code = [key for step in pipeline.steps for key in step.study.code_keys]
    other = [pipeline.search] if pipeline.search not in ("grid", "optuna") else []
    return digest(studies, data, pipeline.trials, *code, *other)
