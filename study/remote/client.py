"""Handing a pipeline to a remote head, and bringing its runs home as they end."""

import logging
import os
import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from study.cluster.termination import was_terminated
from study.cluster.versions import mismatch
from study.engine.logger import logged_in
from study.engine.pipeline import Pipeline, Planner
from study.engine.plan import Run, up_to
from study.engine.progress import Progression
from study.engine.runner import Effort, Runner
from study.engine.scheduler import Compute, Show
from study.errors import InputError
from study.families.settings import digest
from study.remote.driver import Order
from study.remote.job_file import job_of, job_path
from study.remote.link import Head, Link, LinkError
from study.storage.ledger import ledger_path
from study.storage.output_dir import write_whole, writing_to
from study.storage.stage_cache import StageCache

_log = logging.getLogger(__name__)

_FORWARDED = ("BOUNDLAB_HANG_SECONDS",)


@contextmanager
def following(head: Head, pipeline: Pipeline, planner: Planner, out: Path) -> Iterator[Compute]:
    """Compute on the head. Ctrl-C stops it there too, and any other end of this process does not."""
    follower = _Follower(head, pipeline, planner, out)
    try:
        yield follower.compute
        follower.finish()
    except KeyboardInterrupt:
        if was_terminated():  # this machine is going away, and the head is not
            raise
        follower.stop()
        raise
    except LinkError as error:
        goes_on = " The study may still be running there, and the same command picks it up."
        raise InputError(f"{error}{goes_on * follower.started}") from None
    finally:
        follower.hang_up()


class _Follower:
    def __init__(self, head: Head, pipeline: Pipeline, planner: Planner, out: Path) -> None:
        self._head, self._pipeline, self._planner, self._out = head, pipeline, planner, out
        self._store, self._offset = StageCache(out), 0
        self._events: deque[dict[str, Any]] = deque()
        self.started = False

    def compute(self, runner: Runner, show: Show) -> Effort:
        """Follow the journal to the end of one study."""
        if not self.started:
            self._begin()
        run_table = runner.run_table
        runs = {run.key: run for run in run_table.runs}

        def new(event: dict[str, Any]) -> bool:
            ours = event.get("study") == run_table.study.name and event.get("run") in runs
            return ours and not run_table.is_settled(runs[event["run"]])

        def run_of(event: dict[str, Any]) -> Run:
            run = runs[event["run"]]
            return up_to(run_table.family, run, event["pause"]) if event.get("pause") else run

        while True:
            self._fetch(key for event in self._events if new(event) for key in run_of(event).keys)
            while self._events:
                event = self._events.popleft()
                if "text" in event:
                    for line in event["text"].strip().splitlines():
                        _log.info(line)
                elif new(event):
                    if event.get("pruned"):
                        run_table.prune(run_of(event))
                    runner.settle(run_of(event), event["error"])
                elif event["study"] == run_table.study.name and "headway" in event:
                    show(Progression(**event["headway"]))
                elif event["study"] == run_table.study.name and "effort" in event:
                    return Effort(**event["effort"])
            answer = self._link.call("read", offset=self._offset)
            if "gone" in answer:
                raise InputError(
                    f"the study stopped on {self._head.login}: {answer['gone']}\n"
                    "Finished work is kept, and the same command resumes."
                )
            self._events, self._offset = deque(answer["events"]), answer["offset"]

    def finish(self) -> None:
        """Take what earlier commands left on the head too, and delete the job."""
        if self.started:
            self._fetch(self._link.call("stages")["keys"])
            self._link.call("remove")
            job_path(self._out).unlink()

    def stop(self) -> None:
        """Stop the job, over a new connection, since the old one may be in the middle of a message."""
        if self.started:
            with suppress(LinkError), closing(Link(self._head)) as link:
                link.call("open", job=job_of(self._out))
                link.call("stop")
                return
            _log.warning(f"{self._head.login} does not answer, so the study may go on there.")

    def hang_up(self) -> None:
        """Close the connection, if there is one."""
        if hasattr(self, "_link"):
            self._link.close()

    def _begin(self) -> None:
        login, signature = self._head.login, _signature(self._pipeline)
        self._link = Link(self._head)
        if warning := mismatch(login, self._link.versions):
            _log.warning(f"{warning} The study may fail, or differ. `ray up` installs the same ones.")
        with writing_to(self._out):
            job = job_of(self._out)
        running = self._link.call("open", job=job)["running"]
        if running not in (None, signature):
            raise InputError(
                f"another study for {self._out} is running on {login}. Its own command picks it up, and "
                "Ctrl-C then stops it. Or choose another --out."
            )
        if running:
            self.started = True
        else:
            self._start(signature)
        _log.warning(
            f"{'Picked up the study on' if running else 'Sent the study to'} {login}. "
            "It goes on there if this machine sleeps or disconnects, and Ctrl-C stops it."
        )

    def _start(self, signature: str) -> None:
        """Send the stages that are here of the runs that are not finished, and then the order."""
        steps, out = self._pipeline.steps, self._out
        logged = {step.study.name: logged_in(out, step.study.name) for step in steps}
        ledgers = {name: path.read_bytes() for name in logged if (path := ledger_path(out, name)).exists()}
        finished = {key for runs in logged.values() for key, run in runs.items() if run.status == "finished"}
        left = [run for step in steps for run in self._planner.runs(step) if run.key not in finished]
        for key in {key for run in left for key in run.keys} - set(self._link.call("stages")["keys"]):
            if key in self._store:
                self._link.call("put", self._store.path(key).read_bytes(), key=key)
        order = pickle.dumps(Order(self._pipeline, logged, ledgers))
        environment = {name: os.environ[name] for name in _FORWARDED if name in os.environ}
        self.started = True
        self._link.call("start", order, signature=signature, environment=environment)

    def _fetch(self, keys: Iterable[str]) -> None:
        if lacking := [key for key in dict.fromkeys(keys) if key.isalnum() and key not in self._store]:
            self._link.send("get", keys=lacking)
        for key in lacking:
            if content := self._link.receive()[1]:
                with writing_to(self._out):
                    write_whole(self._store.path(key), content)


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
