"""Successive halving: all runs train a little, and the best third go on, rung after rung.

The first rungs may be rehearsals, which are cheap runs in their own right. At the others a stage pauses.
The rungs read certification rows, so every run is declared and paid for, pruned or not. Each rung waits for
all of its runs, so the result depends neither on timing nor on the number of workers.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from study.engine.plan import Run, over_seeds, paused_stage, rehearsals, up_to
from study.engine.run_table import RunTable
from study.families import Choices, Family

_FACTOR = 3

Point = list[Run]
"""The runs that differ only in their seed. They go on or stop together, by their mean score."""


def brackets(runs: Iterable[Run]) -> list[list[Run]]:
    """Split a grid into the runs that compete: those of one data set and case."""
    return _grouped(runs, lambda run: (run.data.name, run.case))


class Halving:
    """One bracket. `sizes` foresees the runs that reach each pause, and then those that finish."""

    def __init__(self, family: Family, runs: Sequence[Run]) -> None:
        self.dataset, self.runs, self._family = runs[0].data.name, runs, family
        self._points = over_seeds(runs)
        self._rehearsals = {run.key: rehearsals(family, run) for run in runs}
        rivals = len({own[0][1].keys[0] for run, *_ in self._points if (own := self._rehearsals[run.key])})
        most = max(map(len, self._rehearsals.values()))
        self._levels = sum(_FACTOR**level <= rivals for level in range(1, most + 1))
        left = self._sizes(math.ceil(len(self._points) / _FACTOR**self._levels))
        self.sizes = [size * len(self._points[0]) for size in left]
        self.asks = sum(self.sizes)
        self.round: list[Run] = []
        self.over = False
        self._rounds: Iterator[list[Run]] | None = None

    def to_come(self, table: RunTable) -> int:
        """Count the runs that it will add to the plan: none, as the ledger has them all."""
        return 0

    def next_round(self, table: RunTable) -> list[Run]:
        """Prune the worse runs of the last rung, and return the others as far as the next."""
        self._rounds = self._rounds or self._course(table)
        self.round = next(self._rounds)
        return self.round

    def _course(self, table: RunTable) -> Iterator[list[Run]]:
        points = self._points
        ended = [
            table.status(run) for run in self.runs if table.is_settled(run) or table.status(run) == "pruned"
        ]
        if len(ended) == len(self.runs) and "finished" in ended:  # by whatever rungs
            points = []
        for level in range(-self._levels, 0) if points else []:
            tried = {run.key: own[level] for p in points for run in p if (own := self._rehearsals[run.key])}
            distinct = list({rehearsal.key: rehearsal for _, rehearsal in tried.values()}.values())
            yield distinct
            points = self._after_rehearsal(table, points, tried)
            for rehearsal in distinct:
                for stage, key in zip(self._family.stages, rehearsal.keys, strict=True):
                    if not stage.shared:
                        table.store.drop_arrays(key)
        _, *sizes = self._sizes(len(points))
        for left, size in zip(range(len(sizes), 0, -1), sizes, strict=True):
            points = [
                [up_to(self._family, run, round(self._steps(run) / _FACTOR**left)) for run in point]
                for point in points
            ]
            yield [run for point in points for run in point]
            points = self._after_pause(table, points, size)
        self.over = True
        yield [run for point in points for run in point]

    def _after_rehearsal(
        self, table: RunTable, points: list[Point], tried: dict[str, tuple[int, Run]]
    ) -> list[Point]:
        """Keep the best third of the first stages, such as the priors, each judged by its best run.

        A run whose rehearsal failed goes on and takes no place. It then fails by itself, or does not.
        """
        name, scores = self._family.rung_name, dict[str, float]()
        for runs in _grouped((r for p in points for r in p if r.key in tried), lambda r: tried[r.key][1].key):
            step, rehearsal = tried[runs[0].key]
            outputs = table.outputs(rehearsal).values()
            if len(outputs) == len(rehearsal.keys) and not any(output.failure for output in outputs):
                found = {key: value for output in outputs for key, value in output.metrics.items()}
                score = self._family.rank(found | self._family.restate(found, Choices()))
                for run in runs:
                    scores[run.key] = score
                    table.reached(run, name.format(step), score)
        best: dict[str, float] = defaultdict(lambda: math.inf)
        first = {p[0].key: tried[p[0].key][1].keys[0] for p in points if all(r.key in scores for r in p)}
        for point in (point for point in points if point[0].key in first):
            stage = first[point[0].key]
            best[stage] = min(best[stage], fmean(scores[run.key] for run in point))
        worse = set(sorted(best, key=lambda stage: (best[stage], stage))[math.ceil(len(best) / _FACTOR) :])
        for run in (run for point in points if first.get(point[0].key) in worse for run in point):
            table.prune(run, 0 if paused_stage(self._family) is not None else tried[run.key][0])
        return [point for point in points if first.get(point[0].key) not in worse]

    def _after_pause(self, table: RunTable, points: list[Point], size: int) -> list[Point]:
        scores = {r.key: score for p in points for r in p if (score := table.rung_score(r)) is not None}
        scored = [own for point in points if (own := [run for run in point if run.key in scores])]
        scored.sort(key=lambda point: (-len(point), fmean(scores[run.key] for run in point), point[0].key))
        for place, run in ((place, run) for place, point in enumerate(scored) for run in point):
            table.reached(run, f"step {run.pause}", scores[run.key])
            # Only the best runs' latest states are of use, and they are four times the size of the weights.
            if place >= size:
                table.prune(run, run.pause or 0)
                table.store.drop_arrays(run.keys[-1])
            if run.resume:
                table.store.drop_arrays(run.resume[1])
        return [
            [replace(run, keys=run.whole, pause=None, resume=(run.pause or 0, run.keys[-1])) for run in point]
            for point in scored[:size]
        ]

    def _steps(self, run: Run) -> int:
        steps = self._family.stages[paused_stage(self._family) or 0].steps
        return steps(run.settings) if steps else 0

    def _sizes(self, points: int) -> list[int]:
        sizes, fewest = [points], min(map(self._steps, self.runs))
        while sizes[-1] >= _FACTOR and _FACTOR ** len(sizes) <= fewest:
            sizes.append(math.ceil(sizes[-1] / _FACTOR))
        return sizes


def _grouped(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())
