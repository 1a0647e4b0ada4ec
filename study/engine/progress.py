"""How far a study has come."""

from dataclasses import dataclass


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
