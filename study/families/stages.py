"""A stage, which is one step of a run, and what goes into it and comes out."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from boundlab.models.steps import Output

if TYPE_CHECKING:
    from study.data.dataset import Dataset, Description

Metrics = dict[str, float]
Curves = dict[str, list[tuple[int, float]]]

DEVICE_NOTE = "boundlab.device"
"""The note in which a worker says where it computed an output."""


@dataclass(frozen=True)
class Job:
    """One run's settings, and the outputs of its earlier stages by name.

    Attributes:
        pause: For halving, the step after which to stop. The output then needs the metric `rung_score`, of
            which less is better, and arrays from which to go on.
        resume: Such an output, from step `resumed_at`. If its arrays are gone, start again.

    >>> Job(None, {"prior": Output({"loss": 0.3})}).earlier["prior"].metrics
    {'loss': 0.3}
    """

    settings: Any
    earlier: dict[str, Output]
    pause: int | None = None
    resume: Output | None = None
    resumed_at: int = 0


@dataclass(frozen=True)
class Cost:
    """An estimate for one run's stage on one laptop core, and how many such runs make a good batch.

    >>> Cost(seconds=2, bytes=1000).batch
    1
    """

    seconds: float
    bytes: float
    batch: int = 1
    gpu_batch: int = 1


@dataclass(frozen=True)
class Stage:
    """One step of a run. Its output is stored under the hash of its inputs.

    Attributes:
        version: Raise it whenever the same inputs would give another output.
        reads: The settings on which the output depends, beside those that earlier stages read.
        compute: A function (Dataset, list[Job], device) -> list[Output]. As "module:function", only workers
            import it.
        shape: Runs may share a batch when this is equal for them.
        shared: Many runs need each output, so it is computed in trials of its own.
        steps: For a stage that halving can pause, its number of steps, such as epochs.

    >>> Stage("fit", 1, reads=lambda settings: ("depth",), compute="mine:fit").shared
    False
    """

    name: str
    version: int
    reads: Callable[[Any], tuple[str, ...]]
    compute: str | Callable[[Dataset, list[Job], str], list[Output]]
    cost: Callable[[Description, Any], Cost] = lambda data, settings: Cost(1, 1000)
    shape: Callable[[Any], Hashable] = lambda settings: ()
    shared: bool = False
    steps: Callable[[Any], int] | None = None
