"""One invocation of one study: which runs it still waits for, how far it has come, and how it ends."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from study.config.study_file import Study
from study.engine.halving import Halving
from study.engine.plan import Run
from study.engine.pool_search import PoolSearch
from study.engine.run_table import RunTable
from study.families import Choices
from study.tracking.records import Logged

_RUNS_WITH_WEIGHTS = 3  # the best on each data set


@dataclass
class Effort:
    """What the workers did. `computed` counts outputs by stage."""

    computed: dict[str, int] = field(default_factory=dict)
    cpu_seconds: float = 0.0
    peak_bytes: int = 0


@dataclass
class Outcome:
    """How a study ended. `ranked` holds each data set's finished runs, best first."""

    study: Study
    declared: Sequence[Run]
    ranked: dict[str, list[tuple[Run, Logged]]] = field(default_factory=dict)
    failed: list[tuple[Run, Logged]] = field(default_factory=list)
    choices: dict[str, Choices] = field(default_factory=dict)
    effort: Effort = field(default_factory=Effort)
    untried: int = 0
    pruned: int = 0
    restated: int = 0
    seconds: float = 0.0


class Runner:
    """`waiting` holds the runs that must be computed next. Without `searches`, that is all that are left."""

    def __init__(self, run_table: RunTable, searches: Sequence[PoolSearch | Halving] | None = None) -> None:
        self._started = time.monotonic()
        self.run_table, self._searches = run_table, searches or []
        self.outcome = Outcome(run_table.study, run_table.runs, restated=len(run_table.restated))
        self.waiting: dict[str, Run] = {}
        self.asked = 0
        if searches is None:
            self.total = len(run_table.runs)
            self._ask(run_table.runs)
            return
        self.total = sum(search.asks for search in searches)
        self.advance()
        more: Counter[str] = Counter()
        for search in searches:
            more[search.dataset] += search.to_come(run_table)
        run_table.listener.expect(more)

    def settle(self, run: Run, error: str | None = None) -> None:
        """End a run, if the store holds its end or `error` has kept it from that."""
        if self.run_table.settle(run, error):
            self.waiting.pop(run.key, None)

    def advance(self) -> list[Run]:
        """Move on each search whose round is over, and return the runs that this adds to `waiting`."""
        new = []
        for search in self._searches:
            while not search.over and not any(run.key in self.waiting for run in search.round):
                new += self._ask(search.next_round(self.run_table))
        return new

    def close(self, effort: Effort | None) -> Outcome:
        """Rank the runs, and finish the record."""
        outcome, run_table = self.outcome, self.run_table
        for run in list(self.waiting.values()):
            self.settle(run, "its trial delivered nothing")
        for run in run_table.runs:
            outcome.choices[run.data.name] = run_table.choices(run.data.name, run.data.fingerprint)
            finished = outcome.ranked.setdefault(run.data.name, [])
            if (logged := run_table.logged.get(run.key)) is None:
                outcome.untried += 1
                continue
            if logged.status == "running":  # half written, and off this search's path
                self.settle(run, "it was interrupted")
            if logged.status == "pruned":
                outcome.pruned += 1
                continue
            (finished if logged.status == "finished" else outcome.failed).append((run, logged))
        rank = outcome.study.family.rank
        for finished in outcome.ranked.values():
            finished.sort(key=lambda pair: rank(pair[1].metrics))
        run_table.listener.closed(
            [run for ranked in outcome.ranked.values() for run, _ in ranked[:_RUNS_WITH_WEIGHTS]]
        )
        outcome.effort, outcome.seconds = effort or Effort(), time.monotonic() - self._started
        return outcome

    def _ask(self, runs: Iterable[Run]) -> list[Run]:
        new = []
        for run in runs:
            self.asked += not run.rehearses
            if not ((not run.pause and self.run_table.is_settled(run)) or self.run_table.settle(run)):
                self.waiting[run.key] = run
                new.append(run)
        return new


@dataclass(frozen=True)
class Progression:
    """Work counts in estimated seconds, since stages differ in cost. What is `done` really took `spent`."""

    runs: int
    settled: int
    work: float
    done: float
    spent: float
    workers: int

    def __str__(self) -> str:
        count = f"{self.settled:,} of {self.runs:,} runs"
        if self.settled == self.runs:
            return count
        trust = 0.02 * self.work + 1e-9  # the estimate is this much evidence, lest one odd batch be all
        pace = (self.spent + trust) / (self.done + trust)
        return f"{count}, about {duration(pace * max(0, self.work - self.done) / self.workers)} left"


def duration(seconds: float) -> str:
    """Word a length of time, roughly."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3 * 3600 else f"{seconds / 3600:.1f} h"
