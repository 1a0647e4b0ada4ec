"""Optuna's choice among the runs of a grid. The whole grid is declared and paid for, so it may see bounds."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean

import numpy as np

from boundlab.models.sampler import PointSampler, Range
from study.engine.plan import Run, over_seeds
from study.engine.run_table import RunTable
from study.families import Choices, Family
from study.tracking.records import Logged

_RANDOM_TRIALS = 8
_SMALLEST_ROUND = 4


def searched_parts(runs: Iterable[Run]) -> list[list[Run]]:
    """Split a grid by data set."""
    parts = defaultdict(list)
    for run in runs:
        parts[run.data.name].append(run)
    return list(parts.values())


class PoolSearch:
    """Proposes in rounds, each from the results of all rounds before it.

    So the path depends neither on timing nor on the number of workers. Resuming replays it from the stored
    results, and more trials go on along the same path. A point counts by its mean over the seeds.
    """

    def __init__(
        self, family: Family, runs: Sequence[Run], trials: int, ranges: Collection[str] = ()
    ) -> None:
        self._points = over_seeds(runs)
        self._trials, self._tried = min(trials, len(self._points)), 0
        self.dataset, self.asks = runs[0].data.name, sum(map(len, self._points[:trials]))
        self.proposed: list[Run] = []
        self._family, self._round = family, list[int]()
        runs = [point[0] for point in self._points]
        rows = [run.settings.columns() for run in runs]
        values = {
            name: [row.get(name, -math.inf) for row in rows] for name in {n: 0 for r in rows for n in r}
        }
        # A range's values are scales, and Optuna sees their ranks. A list's are categories.
        self._ranges = set(ranges)
        columns = {
            n: np.unique(v, return_inverse=True)[1] if n in ranges else _codes(v) for n, v in values.items()
        }
        self._columns = {name: codes for name, codes in columns.items() if codes.any()}
        space = {
            name: Range(low=0, high=codes.max(), whole=True)
            if name in ranges
            else tuple(range(codes.max() + 1))
            for name, codes in self._columns.items()
        }
        seed = runs[0].settings.seed
        self._sampler = PointSampler(space, seed, _RANDOM_TRIALS, sees="held-out", pool=len(runs))
        # Not the ledger's price, which grows with other commands and would then bend the path.
        self._choices = Choices(len({run.prior for run in runs}), self._sampler.price)
        # It breaks ties between lists' values, and is infinite once a run is tried.
        self._distance_floor = np.random.default_rng(seed).random(len(runs)) * (1e-6 if ranges else 1)

    @property
    def round(self) -> list[Run]:
        """The runs whose results the next round needs."""
        return [run for index in self._round for run in self._points[index]]

    @property
    def over(self) -> bool:
        """Whether the last round has been handed out."""
        return self._tried == self._trials

    def to_come(self, table: RunTable) -> int:
        """Count the runs that it will yet add to the record."""
        return self.asks - sum(run.key in table.logged for run in self.proposed)

    def next_round(self, table: RunTable) -> list[Run]:
        """Take the results of the last round, and return the next. It is empty at the end."""
        for index in self._round:
            number, _ = self._sampler.ask({name: int(codes[index]) for name, codes in self._columns.items()})
            self._sampler.tell(number, fmean(self._score(table.logged[r.key]) for r in self._points[index]))
        done, self._round = self._tried, []
        size = max(_SMALLEST_ROUND, done // 4) if done else _RANDOM_TRIALS
        for _ in range(min(size, self._trials - done)):
            # Optuna may name a point that was tried, or that the study's cases leave out. The nearest open
            # one runs in its place.
            number, point = self._sampler.ask()
            self._sampler.tell(number, None)
            differences = sum(
                (3 * (codes - point[name]) / codes.max()) ** 2
                if name in self._ranges
                else codes != point[name]
                for name, codes in self._columns.items()
            )
            self._round.append(int(np.argmin(self._distance_floor + differences)))
            self._distance_floor[self._round[-1]] = math.inf
        self.proposed += self.round
        self._tried += len(self._round)
        return self.round

    def _score(self, logged: Logged) -> float:
        if logged.status != "finished":
            return math.inf
        return self._family.rank(logged.metrics | self._family.restate(logged.metrics, self._choices))


def _codes(values: Iterable[object]) -> np.ndarray:
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values])
