"""Running a study: compute what the store lacks, and log what MLflow lacks."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from study.agenda import Agenda
from study.cluster import Cluster, Lost, Task
from study.data.dataset import Dataset
from study.definition import Study
from study.families import Choices
from study.folder import writing_to
from study.plan import Batch, Run
from study.progress import ProgressBar
from study.record import Record
from study.store import Store
from study.tracking import Logged
from study.worker import Delivery

_RUNS_WITH_WEIGHTS = 3  # the best on each data set


@dataclass
class Outcome:
    """How a study ended. `ranked` holds each data set's finished runs, best first."""

    study: Study
    ranked: dict[str, list[tuple[Run, Logged]]] = field(default_factory=dict)
    failed: list[tuple[Run, Logged]] = field(default_factory=list)
    computed: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    choices: dict[str, Choices] = field(default_factory=dict)
    restated: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_bytes: int = 0


class Runner:
    """One invocation of one study. The caller holds the claim on `out`."""

    def __init__(
        self,
        study: Study,
        runs: Sequence[Run],
        datasets: Mapping[str, Dataset],
        out: Path,
        behind: Mapping[str, Choices],
    ) -> None:
        self._started = time.monotonic()
        self._family, self._runs, self._datasets, self._out = study.family, runs, datasets, out
        self._store = Store(out)
        with writing_to(out):
            self._record = Record(study, runs, out, behind)
        self._outcome = Outcome(study, restated=self._record.restated)
        self._waiting = {
            run.key: run for run in runs if not (self._record.is_settled(run) or self._record.settle(run))
        }

    def run(self, cluster: Callable[[], Cluster]) -> Outcome:
        """Finish the study. `cluster` is called only if there is something to compute."""
        if self._waiting:
            self._compute(cluster())
        outcome = self._outcome
        for run in self._runs:
            logged = self._record.logged[run.key]
            outcome.choices[run.data.name] = self._record.choices(run.data.name, run.data.fingerprint)
            finished = outcome.ranked.setdefault(run.data.name, [])
            (finished if logged.status == "finished" else outcome.failed).append((run, logged))
        for finished in outcome.ranked.values():
            finished.sort(key=lambda pair: self._family.rank(pair[1].metrics))
            for run, _ in finished[:_RUNS_WITH_WEIGHTS]:
                with writing_to(self._out):
                    self._record.attach_weights(run)
        outcome.seconds = time.monotonic() - self._started
        return outcome

    def _compute(self, cluster: Cluster) -> None:
        waiting, capacity = self._waiting, cluster.capacity()
        self._agenda = Agenda(self._family, self._store)
        work = self._agenda.add(
            list(waiting.values()), workers=max(1, capacity.most_workers), gpu=capacity.gpu > 0
        )
        self._needing: dict[str, list[Run]] = defaultdict(list)
        for run in waiting.values():
            for key in run.keys:
                self._needing[key].append(run)
        tables = {
            name: cluster.share(self._datasets[name]) for name in {r.data.name for r in waiting.values()}
        }

        def next_task() -> Task | None:
            if (batch := self._agenda.take()) is None:
                return None
            keys = {key for run in batch.runs for key in run.keys[: batch.stages.stop]}
            stored = {key: output for key in keys if (output := self._store.get(key))}
            return Task("study.worker:work", (self._family, batch, tables[batch.runs[0].data.name], stored))

        def receive(task: Task, result: Delivery | Lost) -> None:
            self._receive(
                task.arguments[1], Delivery({}, result.reason) if isinstance(result, Lost) else result
            )
            self._agenda.close(task.arguments[1])

        with ProgressBar(len(self._runs), len(self._runs) - len(waiting), work, cluster.workers) as self._bar:
            cluster.run(next_task, receive)
        for run in list(waiting.values()):
            self._record.settle(run, "its trial delivered nothing")

    def _receive(self, batch: Batch, delivery: Delivery) -> None:
        outcome, settled = self._outcome, 0
        for index in batch.stages:
            for key in {run.keys[index] for run in batch.runs} & delivery.outputs.keys():
                with writing_to(self._out):
                    self._store.put(key, delivery.outputs[key])
                outcome.computed[self._family.stages[index].name] += 1
        for key in (run.keys[batch.stages[-1]] for run in batch.runs):
            error = None if key in delivery.outputs else delivery.error
            for run in self._needing[key]:
                if run.key in self._waiting and self._record.settle(run, error):
                    del self._waiting[run.key]
                    settled += 1
        outcome.cpu_seconds += delivery.cpu_seconds
        outcome.peak_bytes = max(outcome.peak_bytes, delivery.peak_bytes)
        self._bar.advance(batch.seconds, sum(output.seconds for output in delivery.outputs.values()), settled)
