"""The progress bar, on standard error. Where that is no terminal, a line now and then."""

import time
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 30


class ProgressBar:
    """Counts work in estimated seconds, since stages differ in cost, and corrects that by the clock."""

    def __init__(self, runs: int, settled: int, work: float, workers: int) -> None:
        self._runs, self._settled, self._work, self._workers = runs, settled, max(work, 1e-9), workers
        self._done = self._spent = 0.0
        self._printed = time.monotonic()
        self._console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            disable=not self._console.is_terminal,
            refresh_per_second=1,
        )
        self._task = self._bar.add_task(self._status(), total=self._work)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def advance(self, work: float, spent: float, settled: int) -> None:
        """Note that work estimated at `work` seconds took a worker `spent`, and settled some runs."""
        self._done += work
        self._spent += spent
        self._settled += settled
        finished = self._settled == self._runs
        self._bar.update(
            self._task, completed=self._work if finished else self._done, description=self._status()
        )
        if not self._console.is_terminal and (
            finished or time.monotonic() - self._printed > _SECONDS_BETWEEN_LINES
        ):
            self._printed = time.monotonic()
            self._console.print(self._status(), highlight=False)

    def _status(self) -> str:
        count = f"{self._settled:,} of {self._runs:,} runs"
        if self._settled == self._runs:
            return count
        trust = 0.02 * self._work  # the estimate counts as this much evidence, so that one odd batch does not
        pace = (self._spent + trust) / (self._done + trust)
        return f"{count}, about {duration(pace * max(0, self._work - self._done) / self._workers)} left"


def duration(seconds: float) -> str:
    """Word a length of time, roughly."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3 * 3600 else f"{seconds / 3600:.1f} h"
