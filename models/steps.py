"""A search whose next piece of work depends on the last, written so that the studies' engine can run it.

It is a generator. It yields a `Call` to have it computed, or None to wait, and is resumed whenever a worker
is free. So it knows nothing of Ray, the cache or MLflow, and runs alike in this process and on a cluster.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")


class SearchError(RuntimeError):
    """A search has no result, since its calls failed."""


@dataclass
class Output:
    """What one stage made for one run, or one call for a search.

    Attributes:
        metrics: Final numbers. They become the run's MLflow metrics and its columns in reports.
        curves: (step, value) series, logged to MLflow as STAGE/NAME.
        arrays: Weights and the like, for later stages.
        notes: Any other JSON that later stages need.
        failure: Why the run cannot go on, where trying again would not help.
        seconds: This run's share of the time that its batch took. The worker fills it in.

    >>> Output({"error": 0.1}).failure is None
    True
    """

    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Shared:
    """A large argument of many calls, which travels once to each node. `content` is what makes it itself."""

    value: Any
    content: Any

    @cached_property
    def key(self) -> str:
        """The hash of its content."""
        return content_key(self.content)


@dataclass(eq=False)
class Call:
    """`function(*arguments, device)`, which is at the top of its module. The engine fills in its `output`.

    After `limit` seconds it fails.
    """

    function: Callable[..., Output]
    arguments: tuple[Any, ...]
    output: Output | None = None
    gpu: bool = False  # whether it is worth waiting for one
    limit: float | None = None


Steps = Generator[Call | None, None, T]


class Engine(Protocol):
    """All that a search may learn of where it runs. A resumed search is given the same answers again."""

    def seconds(self) -> float:
        """Return the time used so far."""

    def workers(self) -> int:
        """Return how many calls run at once."""

    def report(self, settings: Mapping[str, Any], scores: Mapping[str, float], output: Output) -> None:
        """Record the next trial."""


def output_of(call: Call) -> Steps[Output]:
    """Wait for a call that has been yielded."""
    while call.output is None:
        yield None
    return call.output


def content_key(*parts: Any) -> str:
    """Hash arrays and tensors by their bytes, containers by their items, and all else by its repr.

    The ledger stores such keys, so they must never change.
    """
    found = hashlib.sha256()
    for part in parts:
        if isinstance(part, Shared):
            text = part.key
        elif isinstance(part, Mapping):
            text = content_key(*sorted(part.items()))
        elif isinstance(part, list | tuple):
            text = content_key(*part)
        elif hasattr(part, "shape"):
            array = part.detach().cpu().numpy() if hasattr(part, "detach") else part
            text = f"{array.dtype} {array.shape} {hashlib.sha256(array.ravel()).hexdigest()}"
        else:
            text = repr(part)
        found.update(text.encode() + b"\0")
    return found.hexdigest()[:32]
