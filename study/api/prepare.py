"""From a study file and options to the study that will run. It needs no data, and imports nothing heavy."""

import logging
from dataclasses import replace
from pathlib import Path

from study.api.options import TRIALS, GridOptions
from study.config.study_file import Study, StudyFile
from study.errors import InputError

_log = logging.getLogger(__name__)
_POOL = 512  # points of the ranges, among which Optuna chooses
_HALVED = 81  # points of the ranges, from which halving starts


def prepare(file: StudyFile, path: Path, options: GridOptions) -> tuple[Study, GridOptions]:
    """Settle the search, and how many points it draws beforehand. Those are what its bounds pay for."""
    study, trials = Study(file, path, options.scale, options.overrides), options.trials
    search = options.search or ("random" if study.ranges else "grid")
    if search == "random" and not options.search:
        _log.info(f"The study has ranges, so {trials or TRIALS} points are drawn at random. See --search.")
    if search == "grid" and trials:
        raise InputError(
            "--trials limits a search, and a grid runs in full. Add --search optuna, or drop it."
        )
    if search == "halving" and not any(stage.steps for stage in study.family.stages):
        raise InputError(f"the {file.family} family's runs cannot stop early. Use --search random or optuna.")
    if search == "optuna" and study.ranges and (trials or 0) > _POOL:
        raise InputError(
            f"Optuna chooses among {_POOL} points of the ranges. Lower --trials, or use --search random."
        )
    samples = {"grid": None, "random": trials or TRIALS, "optuna": _POOL, "halving": trials or _HALVED}[
        search
    ]
    pool = search == "optuna" or (search == "halving" and not trials)
    tried = trials or TRIALS if search in ("optuna", "random") else trials
    return replace(study, samples=samples, pool=pool), replace(options, search=search, trials=tried)
