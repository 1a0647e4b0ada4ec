"""The options of a study, as the command line and `study.run` give them. Importing this takes no time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from study.errors import InputError, unknown

SEARCHES = ("grid", "random", "optuna", "halving")
TRIALS = 32
_MOST_SEEDS, _MOST_TRIALS = 10_000, 1_000_000


@dataclass(frozen=True)
class GridOptions:
    """`data` replaces the study's own. With no `search`, a grid runs in full and ranges are sampled."""

    scale: str = "paper"
    data: Sequence[str] = ()
    target: str | None = None
    data_dir: Path | None = None
    out: Path = Path("runs")
    set: Mapping[str, Any] = field(default_factory=dict)
    seeds: int | None = None
    search: str | None = None
    trials: int | None = None
    cluster: str | None = None
    gpus_per_trial: float = 1
    file: Mapping[str, Any] = field(default_factory=dict)  # as FileOptions takes them

    def __post_init__(self) -> None:
        if self.search not in (None, *SEARCHES):
            raise InputError(unknown("search", self.search, SEARCHES))
        if self.trials is not None and not 1 <= self.trials <= _MOST_TRIALS:
            raise InputError(
                f"--trials {self.trials} is out of range. Give at least 1, up to {_MOST_TRIALS:,}."
            )
        if not (self.gpus_per_trial == 0 or 0.01 <= self.gpus_per_trial <= 1):
            raise InputError(
                f"--gpus-per-trial {self.gpus_per_trial:g} is out of range. Give 0.01 to 1, or 0 for CPUs."
            )
        if self.seeds is not None and not 1 <= self.seeds <= _MOST_SEEDS:
            raise InputError(
                f"--seeds {self.seeds} is out of range. Give a number from 1 to {_MOST_SEEDS:,}."
            )
        if self.seeds and "seed" in self.set:
            raise InputError("--seeds and --set seed=... both choose the seeds. Use one of them.")

    @property
    def overrides(self) -> dict[str, Any]:
        """The values that replace the study file's."""
        return {**self.set, **({"seed": list(range(self.seeds))} if self.seeds else {})}
