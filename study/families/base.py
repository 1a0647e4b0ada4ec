"""The base class of a family of models. The engine knows nothing else of one."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundlab.models.errors import InputError
from study.families.metrics import Metric
from study.families.settings import Settings
from study.families.stages import Metrics, Output, Stage

if TYPE_CHECKING:
    from boundlab.models.bundle import Bundle
    from study.data.dataset import Dataset, Description


@dataclass(frozen=True)
class Choices:
    """How many priors, and how many runs, a study's best result on a data set is chosen from.

    `confidence` is the most with which a choice holds: 1 minus the largest delta and the largest delta_mc.
    `inherited` is the factor in `priors` that pays for settings from other studies.

    >>> Choices(priors=3, runs=6).inherited
    1
    """

    priors: int = 1
    runs: int = 1
    confidence: float = 1.0
    inherited: int = 1


@dataclass(frozen=True)
class StudyRun:
    """A study's finished run: its settings as its family's class, its metrics, and its stages by name."""

    id: str
    study: str
    settings: Any
    metrics: Metrics
    stages: dict[str, Output]


def deferred(reference: str) -> Any:
    """Return a family's method that calls "module:function", so that only its callers import that module."""
    return staticmethod(lambda *arguments: pkgutil.resolve_name(reference)(*arguments))


class Family:
    """A kind of model. A subclass must give `settings`, `stages` and `metrics`, and may override the rest.

    Importing a built-in family must not import torch, since the dashboard does. For an example, see
    docs/explanations/architecture.md.

    Attributes:
        settings: The keys of its grid.
        stages: The steps of a run, in order.
        metrics: Its results. At least one has the role "ranks".
        labels: Plain names for its settings and curves, where the key is not plain enough.
        report: The report of a study that names none, as `report` in a study file would.
        after_prior: The settings that never shape a prior.
        rung_name: What halving calls a rehearsal of so many steps.
        classifies: Whether the target is read as labels, and not as a quantity.

    >>> class Mine(Family):
    ...     metrics = (Metric("hits", role="ranks", higher=True),)
    >>> Mine().describe(Settings(), {"hits": 0.9})
    'Hits: 0.9.'
    """

    settings: type[Settings] = Settings
    stages: tuple[Stage, ...] = ()
    metrics: tuple[Metric, ...] = ()
    labels: Mapping[str, str] = {}
    report = "best"
    after_prior: frozenset[str] = frozenset()
    rung_name = "step {}"
    classifies = True
    name = ""  # the registry fills it in

    @property
    def revision(self) -> int:
        """How often its stages' versions have been raised."""
        return sum(stage.version - 1 for stage in self.stages)

    def resolve(self, setting: str, text: str, folder: Path) -> str:
        """Return what a setting's text stands for in a study file in that folder. Or raise InputError."""
        return text

    def check_data(self, dataset: Dataset) -> None:
        """Raise InputError for a table that it cannot learn from."""

    def check_run(self, data: Description, settings: Any) -> None:
        """Raise InputError for settings that do not suit a data set."""

    def check_code(self, dataset: Dataset, settings: Any) -> list[str]:
        """Try the user's code in a run's settings, and say how it will run. Raise InputError if it cannot."""
        return []

    def warnings(self, dataset: Dataset, settings: Any) -> list[str]:
        """Say what a table shows against a run's result."""
        return []

    def rank(self, metrics: Mapping[str, float]) -> float:
        """Return a number that orders finished runs, best first."""
        metric = next(metric for metric in self.metrics if metric.role == "ranks")
        return -metric.of(metrics) if metric.higher else metric.of(metrics)

    def rehearsals(self, settings: Any) -> list[tuple[int, Any]]:
        """Return cheaper settings by which halving can judge a run's first stage, each after its steps.

        The shortest come first. Every run that has any must have as many.
        """
        return []

    def describe(self, settings: Any, metrics: Mapping[str, float]) -> str:
        """Say in a few sentences how a finished run did."""
        shown = (metric for metric in self.metrics if metric.headline or metric.role == "ranks")
        return " ".join(f"{m.label}: {m.text(m.of(metrics))}." for m in shown if m.ratio or m.name in metrics)

    def prior(self, settings: Any, keys: tuple[str, ...]) -> str | None:
        """Return what tells a run's prior from the others, or None where no bound pays for that choice."""
        return None

    def deltas(self, settings: Mapping[str, Any]) -> tuple[float, float] | None:
        """Return the chances of unlucky rows and draws that a run's bound allows, if it has one."""
        return None

    def restate(self, metrics: Mapping[str, float], choices: Choices) -> Metrics:
        """Return the metrics that depend on the choices. Readers notice a change by `runs_tried`."""
        return {}

    def has_paid(self, metrics: Mapping[str, float], choices: Choices) -> bool:
        """Say whether a run's metrics already pay for these choices."""
        return True

    def export(self, run: StudyRun, dataset: Dataset) -> Bundle:
        """Make a bundle of a finished run."""
        raise InputError(f"the family of {run.study} makes no bundles.")
