"""The progress bar, on standard error. Where that is no terminal, a line now and then."""

import time
from dataclasses import dataclass
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 30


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
        trust = (
            0.02 * self.work + 1e-9
        )  # the estimate is this much evidence, so that one odd batch is not all
        pace = (self.spent + trust) / (self.done + trust)
        return f"{count}, about {duration(pace * max(0, self.work - self.done) / self.workers)} left"


class ProgressBar:
    """Appears when it first has something to show."""

    def __init__(self) -> None:
        self._printed = time.monotonic()
        self._console = Console(stderr=True)
        self._bar = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            refresh_per_second=1,
        )
        self._task = self._bar.add_task("", total=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def show(self, headway: Progression) -> None:
        """Show how far the study has come."""
        finished = headway.settled == headway.runs
        if self._console.is_terminal:
            share = 1 if finished else headway.done / max(headway.work, 1e-9)
            self._bar.update(self._task, completed=share, description=str(headway))
            self._bar.start()
        elif finished or time.monotonic() - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self._console.print(str(headway), highlight=False)


def duration(seconds: float) -> str:
    """Word a length of time, roughly."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3 * 3600 else f"{seconds / 3600:.1f} h"
