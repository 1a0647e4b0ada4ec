"""Work that may be done here or by workers elsewhere, for a procedure that is written as a generator.

The procedure adds jobs and yields. It is resumed when a worker is free and no job waits for one.
"""

from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
Steps = Generator[None, None, T]


@dataclass(eq=False)
class Call:
    """A call of `function(*arguments, device)`. Once `done`, it has a result or a failure."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    done: bool = False
    result: Any = None
    failure: str | None = None

    def finish(self, result: Any = None, failure: str | None = None) -> None:
        """Record how it ended, and let go of its arguments."""
        self.done, self.result, self.failure, self.arguments = True, result, failure, ()


class Executor:
    """Runs the jobs one by one in this process. A subclass spreads them over `workers`."""

    def __init__(self, device: str = "cpu") -> None:
        self._device = device
        self._waiting: deque[Call] = deque()
        self._ended = False
        self._outcome: Any = None

    @property
    def workers(self) -> int:
        """How many jobs run at once."""
        return 1

    def share(self, value: T) -> T:
        """Return what stands for a large value in the arguments of many jobs."""
        return value

    def add(self, function: Callable[..., Any], *arguments: Any) -> Call:
        """Queue a job."""
        self._waiting.append(Call(function, arguments))
        return self._waiting[-1]

    def run(self, procedure: Steps[T]) -> T:
        """Take the procedure to its end, and return what it returns."""
        while job := self._next_job(procedure):
            try:
                job.finish(job.function(*job.arguments, self._device))
            except Exception as error:  # one recipe's trouble must not end the search
                job.finish(failure=f"{type(error).__name__}: {error}")
        return self._outcome

    def _next_job(self, procedure: Steps[Any]) -> Call | None:
        if not (self._waiting or self._ended):
            try:
                next(procedure)
            except StopIteration as stop:
                self._ended, self._outcome = True, stop.value
        return self._waiting.popleft() if self._waiting else None


def finished(*jobs: Call) -> Steps[None]:
    """Wait for the jobs."""
    while not all(job.done for job in jobs):
        yield
