"""What the runner knows of a family of models: its settings, and a short tuple of stages.

A family is a package here that defines `FAMILY`; a study file names it. Importing it must not import torch:
only its stages' `compute` functions do, and only workers load those.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from study.errors import InputError, unknown

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from study.data.dataset import Dataset, Description
    from study.families.settings import Settings

Metrics = dict[str, float]
Curves = dict[str, list[tuple[int, float]]]


@dataclass
class Output:
    """What one stage made for one run.

    Attributes:
        metrics: Final numbers. They become the run's MLflow metrics and its columns in reports.
        curves: (step, value) series, logged to MLflow as STAGE/NAME.
        arrays: Weights and the like, for later stages.
        notes: Any other JSON that later stages need.
        failure: Why the run cannot go on, where trying again would not help.
        seconds: This run's share of the time that its batch took. The worker fills it in.
    """

    metrics: Metrics = field(default_factory=dict)
    curves: Curves = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class Job:
    """One run's settings, and the outputs of its earlier stages by name."""

    settings: Any
    earlier: dict[str, Output]


@dataclass(frozen=True)
class Cost:
    """An estimate for one run's stage on one laptop core, and how many such runs make a good batch."""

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
        compute: "module:function", for a function (Dataset, list[Job], device) -> list[Output].
        shape: Runs may share a batch when this is equal for them.
        shared: Many runs need each output, so it is computed in trials of its own.
    """

    name: str
    version: int
    reads: Callable[[Any], tuple[str, ...]]
    compute: str
    cost: Callable[[Description, Any], Cost]
    shape: Callable[[Any], Hashable] = lambda settings: ()
    shared: bool = False


@dataclass(frozen=True)
class Choices:
    """How many priors, and how many runs, a study's best result on a data set is chosen from.

    `confidence` is the most with which a choice holds: 1 minus the largest delta and the largest delta_mc.
    `inherited` is the factor in `priors` that pays for settings from other studies.
    """

    priors: int = 1
    runs: int = 1
    confidence: float = 1.0
    inherited: int = 1


@dataclass(frozen=True)
class Family:
    """A kind of model.

    Attributes:
        check_data: Raises InputError for a table that the family cannot learn from.
        check_run: Raises InputError for settings that do not suit a data set.
        rank: Orders finished runs by their metrics, best first. It must not look at the test set.
        describe: A few sentences on a finished run, from its settings and metrics.
        prior: Given a run's settings and stage keys, what tells its prior from the others; None where no
            bound has to pay for the choice.
        restate: From a run's metrics, those that depend on the choices made.
        warnings: What a table shows against a run's result.
        after_prior: The settings that never shape a prior.
        classifies: Whether the target is read as labels, and not as a quantity.
    """

    settings: type[Settings]
    stages: tuple[Stage, ...]
    check_data: Callable[[Dataset], None]
    check_run: Callable[[Description, Any], None]
    rank: Callable[[Mapping[str, float]], float]
    describe: Callable[[Any, Mapping[str, float]], str]
    prior: Callable[[Any, tuple[str, ...]], str | None] = lambda settings, keys: None
    restate: Callable[[Mapping[str, float], Choices], Metrics] = lambda metrics, choices: {}
    warnings: Callable[[Dataset, Any], list[str]] = lambda dataset, settings: []
    after_prior: frozenset[str] = frozenset()
    classifies: bool = True

    @property
    def revision(self) -> int:
        """How often its stages' versions have been raised."""
        return sum(stage.version - 1 for stage in self.stages)


def find_family(name: str) -> Family:
    """Return the family in the package of that name."""
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in known:
        raise InputError(unknown("family", name, known))
    return importlib.import_module(f"{__name__}.{name}").FAMILY
