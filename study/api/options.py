"""The options of a study, as the command line and `study.run` give them. It imports nothing heavy."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError, unknown
from study.config.study_file import Study, StudyFile
from study.families import Family

_log = logging.getLogger(__name__)

SEARCHES = ("grid", "random", "optuna", "halving")
TRIALS = 32
_POOL = 512  # points of the ranges, among which Optuna chooses
_HALVED = 81  # points of the ranges, from which halving starts


@dataclass(frozen=True)
class GridOptions:
    """`data` replaces the study's own. With no `search`, a grid runs in full and ranges are sampled."""

    scale: str = "paper"
    data: Any = ()  # as `study.run` takes it
    target: str | None = None
    data_dir: Path | None = None
    out: Path = Path("runs")
    set: Mapping[str, Any] = field(default_factory=dict)
    seeds: int | None = None
    search: str | None = None
    trials: int | None = None
    cluster: str | None = None
    gpus_per_trial: float = 1
    independent: bool = False
    file: Mapping[str, Any] = field(default_factory=dict)  # as FileOptions takes them

    def __post_init__(self) -> None:
        if self.search not in (None, *SEARCHES):
            raise InputError(unknown("search", self.search, SEARCHES))
        for flag, count, most in (("--trials", self.trials, 1_000_000), ("--seeds", self.seeds, 10_000)):
            if count is not None and not 1 <= count <= most:
                raise InputError(f"{flag} {count} is out of range. Give a number from 1 to {most:,}.")
        if not isinstance(self.independent, bool):
            raise InputError(f"`independent` must be True or False, not {self.independent!r}.")
        if not (self.gpus_per_trial == 0 or 0.01 <= self.gpus_per_trial <= 1):
            raise InputError(
                f"--gpus-per-trial {self.gpus_per_trial:g} is out of range. Give 0.01 to 1, or 0 for CPUs."
            )
        if self.seeds and "seed" in self.set:
            raise InputError("--seeds and --set seed=... both choose the seeds. Use one of them.")

    @property
    def overrides(self) -> dict[str, Any]:
        """The values that replace the study file's."""
        return {**self.set, **({"seed": list(range(self.seeds))} if self.seeds else {})}


def prepare(file: StudyFile, path: Path, options: GridOptions) -> tuple[Study, GridOptions]:
    """Settle the search, and how many points it draws beforehand. Those are what its bounds pay for."""
    study, trials = Study(file, path, options.scale, options.overrides), options.trials
    search = options.search or ("random" if study.ranges else "grid")
    if search == "random" and not options.search:
        _log.info(f"The study has ranges, so {trials or TRIALS} points are drawn at random. See --search.")
    if search == "grid" and trials:
        raise InputError("a grid runs in full. Add --search optuna, or drop --trials.")
    rehearses = type(study.family).rehearsals is not Family.rehearsals
    if search == "halving" and not (rehearses or any(stage.steps for stage in study.family.stages)):
        raise InputError(f"the {file.family} family's runs cannot stop early. Use --search random or optuna.")
    if search == "optuna" and study.ranges and (trials or 0) > _POOL:
        raise InputError(
            f"Optuna chooses among {_POOL} points of the ranges. Lower --trials, or use --search random."
        )
    samples = {"random": trials or TRIALS, "optuna": _POOL, "halving": trials or _HALVED}.get(search)
    pool = search == "optuna" or (search == "halving" and not trials)
    tried = trials or TRIALS if search in ("optuna", "random") else trials
    return replace(study, samples=samples, pool=pool), replace(options, search=search, trials=tried)
