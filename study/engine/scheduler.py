"""Computing what a runner waits for, as a stream of tasks on a cluster of which this machine is a node."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from study.cluster import Cluster, Lost, Task, connect, hang_seconds
from study.cluster.nearby import in_process
from study.cluster.session import IN_PROCESS, RAY_START_SECONDS
from study.engine.batch_queue import BatchQueue
from study.engine.pipeline import Pipeline
from study.engine.plan import Batch, Run
from study.engine.runner import Effort, Progression, Runner
from study.engine.worker import Delivery
from study.families.registry import BUILT_IN
from study.storage.output_dir import writing_to

_log = logging.getLogger(__name__)

Show = Callable[[Progression], None]
Compute = Callable[[Runner, Show], Effort]

_LIMIT_IN_HANGS, _LIMIT_IN_ESTIMATES = 20, 100  # a batch that is busy for the sum of both is in a loop
_GPU_SECONDS = 30  # of a run on one core
_MOST_LONE_FAILURES = 4  # in a row. The trouble is then not one run's, nor a batch's size.


@contextmanager
def computing(
    address: str | None, pipeline: Pipeline, out: Path, *, sparing: bool = False
) -> Iterator[Compute]:
    """Compute on the cluster at `address`, or on this machine.

    Ray starts only if there is work. With `sparing`, work that takes less than its start is done without it.
    """
    with ExitStack() as stack:
        gpus = pipeline.gpus_per_trial
        started: dict[bool, tuple[Cluster, dict[str, object]]] = {}

        def compute(runner: Runner, show: Show) -> Effort:
            with_ray = address != IN_PROCESS and (True in started or not (sparing and _is_slight(runner)))
            if with_ray not in started:
                cluster = stack.enter_context(connect(address, gpus) if with_ray else in_process(gpus))
                _log.info(f"Running on {cluster}.")
                started[with_ray] = cluster, {n: cluster.share(d) for n, d in pipeline.datasets.items()}
            return _Computation(runner, show, *started[with_ray], out).run()

        yield compute


def _is_slight(runner: Runner) -> bool:
    """The cost of the user's own code is unknown, and its crash must not be the driver's."""
    table, runs = runner.run_table, list(runner.waiting.values())
    if table.study.code_keys or table.study.file.family not in BUILT_IN:
        return False
    seconds = BatchQueue(table.study.family, table.store).add(runs, workers=1, gpu=False)
    return seconds * (1 + (runner.total - runner.asked) / len(runs)) < RAY_START_SECONDS


class _Computation:
    def __init__(
        self, runner: Runner, show: Show, cluster: Cluster, tables: Mapping[str, object], out: Path
    ) -> None:
        self._runner, self._show, self._cluster, self._tables, self._out = runner, show, cluster, tables, out
        self._family, self._store = runner.run_table.study.family, runner.run_table.store
        self._queue, self._effort = BatchQueue(self._family, self._store, self._is_large), Effort()
        self._needing: dict[str, list[Run]] = defaultdict(list)
        self._work = self._done = self._spent = 0.0
        self._added = self._lone_failures = 0
        self._uses_gpus = False

    def run(self) -> Effort:
        self._cluster.run(self._next_task, self._receive)
        return self._effort

    def _add(self, runs: Sequence[Run]) -> None:
        runner, capacity = self._runner, self._cluster.capacity()
        large = [run for run in runs if capacity.gpu and self._is_large(run)]
        small = [run for run in runs if not (capacity.gpu and self._is_large(run))]
        for part, gpu in ((large, True), (small, False)):
            self._work += self._queue.add(part, workers=max(1, capacity.most_workers(gpu=gpu)), gpu=gpu)
        self._uses_gpus |= bool(large)
        self._added += len(runs)
        for run in runs:
            for key in run.keys:
                self._needing[key].append(run)
        work = self._work * (1 + (runner.total - runner.asked) / self._added)  # with a search's later rounds
        settled = runner.asked - sum(not run.rehearses for run in runner.waiting.values())
        workers = capacity.workers(gpu=self._uses_gpus) or self._cluster.workers
        self._show(Progression(runner.total, settled, work, self._done, self._spent, workers))

    def _is_large(self, run: Run) -> bool:
        """Say whether a run is worth a GPU. The cost of the user's own code is unknown."""
        if run.settings.code or self._runner.run_table.study.file.family not in BUILT_IN:
            return True
        return sum(stage.cost(run.data, run.settings).seconds for stage in self._family.stages) > _GPU_SECONDS

    def _waiting_for(self, key: str) -> list[Run]:
        return [run for run in self._needing[key] if self._runner.waiting.get(run.key) is run]

    def _next_task(self, gpu: bool) -> Task | None:
        if not self._added:  # only now is it known whether the GPUs work
            self._add(list(self._runner.waiting.values()))
        while batch := self._queue.take(large=gpu if self._cluster.capacity().gpu else None):
            if any(self._waiting_for(run.keys[batch.stages[-1]]) for run in batch.runs):
                keys = {key for run in batch.runs for key in run.keys[: batch.stages.stop]}
                keys |= {run.resume[1] for run in batch.runs if run.resume}
                stored = {key: output for key in keys if (output := self._store.get(key))}
                return Task(
                    "study.engine.worker:work",
                    (self._family, batch, self._tables[batch.runs[0].data.name], stored),
                    limit=_LIMIT_IN_HANGS * hang_seconds() + _LIMIT_IN_ESTIMATES * batch.seconds,
                    attempts=3 if len(batch.runs) == 1 else 2,
                    gpu=self._is_large(batch.runs[0]),
                )
            self._done += batch.seconds  # its runs failed at an earlier stage
            self._queue.close(batch)
        return None

    def _receive(self, task: Task, result: Delivery | Lost) -> None:
        batch: Batch = task.arguments[1]
        delivery = Delivery({}, result.reason) if isinstance(result, Lost) else result
        self._keep(batch, delivery)
        last = batch.stages[-1]
        missing = (
            [run for run in batch.runs if run.keys[last] not in delivery.outputs] if delivery.error else []
        )
        self._lone_failures = self._lone_failures + (len(batch.runs) == 1) if missing else 0
        # Halves fit where the whole ran out of memory, and they keep one run's trouble from its batch mates.
        again = missing if len(batch.runs) > 1 and self._lone_failures < _MOST_LONE_FAILURES else []
        self._work += self._queue.close(batch, again)
        for key in dict.fromkeys(run.keys[last] for run in batch.runs):
            for run in self._waiting_for(key):
                self._runner.settle(run, None if again or key in delivery.outputs else delivery.error)
        self._done += batch.seconds
        self._add(self._runner.advance())

    def _keep(self, batch: Batch, delivery: Delivery) -> None:
        effort = self._effort
        for index in batch.stages:
            rung = batch.runs[0].pause and index == len(batch.runs[0].keys) - 1
            name = "rung" if rung or batch.runs[0].rehearses else self._family.stages[index].name
            for key in {run.keys[index] for run in batch.runs} & delivery.outputs.keys():
                with writing_to(self._out):
                    self._store.put(key, delivery.outputs[key])
                effort.computed[name] = effort.computed.get(name, 0) + 1
        effort.cpu_seconds += delivery.cpu_seconds
        effort.peak_bytes = max(effort.peak_bytes, delivery.peak_bytes)
        self._spent += sum(output.seconds for output in delivery.outputs.values())
