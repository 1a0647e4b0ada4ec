"""What goes to a worker, and what stands in for a result that does not come back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Task:
    """A call of `function`, given as "module:function".

    Attributes:
        limit: The seconds on a worker, imports included, after which it is killed and lost.
        attempts: How many workers may die or stall under it before it is lost.
        gpu: Whether it waits for a GPU, where one is usable. Any other task runs on a CPU.
    """

    function: str
    arguments: tuple[Any, ...] = ()
    limit: float | None = None
    attempts: int = 3
    gpu: bool = False


@dataclass(frozen=True)
class Lost:
    """Why a task has no result: it raised, it hung, or its workers kept dying."""

    reason: str


NextTask = Callable[[bool], Task | None]
