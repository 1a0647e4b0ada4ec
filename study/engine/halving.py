"""Successive halving: all runs take a few steps, and the best third go on, rung after rung.

The rungs read certification rows, so every run is declared and paid for, pruned or not. Each rung waits for
all of its runs, so the result depends neither on timing nor on the number of workers.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from study.engine.plan import Run, paused_stage, up_to
from study.engine.run_table import RunTable
from study.families import Family

_FACTOR = 3


def brackets(runs: Iterable[Run]) -> list[list[Run]]:
    """Split a grid into the runs that compete: those of one data set, seed and case."""
    parts = defaultdict(list)
    for run in runs:
        parts[run.data.name, run.settings.seed, run.case].append(run)
    return list(parts.values())


class Halving:
    """One bracket. `sizes` counts the runs at each rung, and then those that finish."""

    def __init__(self, family: Family, runs: Sequence[Run]) -> None:
        self.dataset, self.runs, self._family = runs[0].data.name, runs, family
        steps = family.stages[paused_stage(family) or 0].steps
        self._steps = {run.key: steps(run.settings) if steps else 0 for run in runs}
        self.sizes = [len(runs)]
        while self.sizes[-1] >= _FACTOR and _FACTOR ** len(self.sizes) <= min(self._steps.values()):
            self.sizes.append(math.ceil(self.sizes[-1] / _FACTOR))
        self.asks, self._rung = sum(self.sizes), -1
        self.round: list[Run] = []

    @property
    def over(self) -> bool:
        """Whether the last round has been handed out."""
        return self._rung == len(self.sizes) - 1

    def to_come(self, table: RunTable) -> int:
        """Count the runs that it will add to the plan: none, as the ledger has them all."""
        return 0

    def next_round(self, table: RunTable) -> list[Run]:
        """Prune the worse runs of the last rung, and return the others as far as the next."""
        self._rung += 1
        if self._rung == 0:
            self.round = [self.towards(run, 0) for run in self.runs]
            return self.round
        scores = {run.key: table.rung_score(run) for run in self.round}
        scored = sorted(
            (run for run in self.round if scores[run.key] is not None), key=lambda r: (scores[r.key], r.key)
        )
        best, rest = scored[: self.sizes[self._rung]], scored[self.sizes[self._rung] :]
        for run in rest:
            table.prune(run)
        # Only the best runs' latest states are of use, and they are four times the size of the weights.
        for key in [*(run.keys[-1] for run in rest), *(run.resume[1] for run in scored if run.resume)]:
            table.store.drop_arrays(key)
        whole = [
            replace(run, keys=run.whole, pause=None, resume=(run.pause or 0, run.keys[-1])) for run in best
        ]
        self.round = [self.towards(run, self._rung) for run in whole]
        return self.round

    def towards(self, run: Run, rung: int) -> Run:
        """Return a whole run as far as a rung."""
        left = len(self.sizes) - 1 - rung
        return up_to(self._family, run, round(self._steps[run.key] / _FACTOR**left)) if left else run
