"""The batches that a study has yet to compute. Each is handed out as soon as its inputs are stored."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from study.engine.plan import Batch, Run, make_batches, phases, stage_costs
from study.families import Family
from study.storage.stage_cache import StageCache


class BatchQueue:
    """The halves of a failed batch come first, then earlier phases, and within one the longest batch."""

    def __init__(
        self, family: Family, store: StageCache, is_large: Callable[[Run], bool] = lambda run: False
    ) -> None:
        self._family, self._store, self._is_large = family, store, is_large
        self._ready: dict[bool, list[tuple[int, float, int, Batch]]] = {False: [], True: []}
        self._order = itertools.count()
        self._coming: set[str] = set()  # the last key of each run of each batch that is not over
        self._blocked: dict[str, list[tuple[int, Batch]]] = defaultdict(list)
        self._lacking: Counter[int] = Counter()

    def add(self, runs: Sequence[Run], *, workers: int, gpu: bool) -> float:
        """Plan what the store lacks of some runs, and return its estimated seconds."""
        seconds = 0.0
        for stages in {len(run.keys) for run in runs}:  # a run up to a rung has fewer
            for phase in phases(self._family, stages):
                new = [
                    run for run in runs if len(run.keys) == stages and run.keys[phase[-1]] not in self._coming
                ]
                for batch in make_batches(self._family, new, phase, self._store, workers=workers, gpu=gpu):
                    self._enter(batch)
                    seconds += batch.seconds
        return seconds

    def take(self, *, large: bool | None = None) -> Batch | None:
        """Return a batch that can start now, if there is one: of large runs, of small ones, or of either."""
        heaps = [heap for kind, heap in self._ready.items() if heap and large in (kind, None)]
        return heapq.heappop(min(heaps, key=lambda heap: heap[0]))[-1] if heaps else None

    def close(self, batch: Batch, again: Sequence[Run] = ()) -> float:
        """Note that a batch is over, but for the runs to try `again` in two halves. Return their seconds."""
        seconds = 0.0
        for half in filter(None, (again[: len(again) // 2], again[len(again) // 2 :])):
            costs = [c for index in batch.stages for c in stage_costs(self._family, half, index, self._store)]
            smaller = replace(batch, runs=tuple(half), seconds=sum(cost.seconds for cost in costs))
            self._enter(smaller, first=True)
            seconds += smaller.seconds
        last = batch.stages[-1]
        for key in {run.keys[last] for run in batch.runs} - {run.keys[last] for run in again}:
            self._coming.discard(key)
            for number, blocked in self._blocked.pop(key, []):
                self._lacking[number] -= 1
                if not self._lacking[number]:
                    self._release(number, blocked)
        return seconds

    def _enter(self, batch: Batch, *, first: bool = False) -> None:
        number = next(self._order)
        inputs = {key for run in batch.runs for key in run.keys[: batch.stages.start]} & self._coming
        self._coming.update(run.keys[batch.stages[-1]] for run in batch.runs)
        self._lacking[number] = len(inputs)
        for key in inputs:
            self._blocked[key].append((number, batch))
        if first and not inputs:
            heapq.heappush(self._heap(batch), (-1, len(batch.runs), number, batch))
        elif not inputs:
            self._release(number, batch)

    def _heap(self, batch: Batch) -> list[tuple[int, float, int, Batch]]:
        return self._ready[self._is_large(batch.runs[0])]

    def _release(self, number: int, batch: Batch) -> None:
        heapq.heappush(self._heap(batch), (batch.stages.start, -batch.seconds, number, batch))
