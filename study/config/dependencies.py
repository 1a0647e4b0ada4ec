"""Studies that need other studies: which run first, and what one inherits from another's best run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from boundlab.models.errors import InputError, unknown
from study.config.grids import Grid, listed
from study.config.study_file import Inherit, Study, built_in_studies, read_study_file
from study.families.settings import Settings


def in_order(study: Study, waiting: Sequence[str] = ()) -> list[Study]:
    """Return the study, after everything that it needs."""
    if study.name in waiting:
        circle = " -> ".join([*waiting, study.name])
        raise InputError(f"studies need each other in a circle: {circle}. Give each a name of its own.")
    source = source_of(study)
    steps = [
        step
        for needed in [*([source] if source else []), *companions_of(study)]
        for step in in_order(needed, [*waiting, study.name])
    ]
    first: dict[str, Study] = {}
    for step in steps:
        first.setdefault(step.name, step)
    return [*first.values(), study]


def source_of(study: Study) -> Study | None:
    """Return the study from whose best run this one takes settings.

    Overrides reach it, but for the seeds, those that `where` fixes, and those that this study itself varies.
    """
    inherit = study.file.inherit
    if inherit is None:
        return None
    grids = replace(study, overrides={}).grids
    varied = {key for case in study.scaled.cases or study.file.cases or [] for key in case}
    varied |= {key for grid in grids for key, values in grid.items() if len(listed(values)) > 1}
    kept = {"seed", *inherit.where, *varied}
    source = _related(study, inherit.study, {k: v for k, v in study.overrides.items() if k not in kept})
    for key in [*inherit.keys, *inherit.where]:
        for known in (source.family.settings.model_fields, study.family.settings.model_fields):
            if key not in known:
                raise InputError(f"{study.path}, under `inherit`: {unknown('key', key, known)}")
    return source


def companions_of(study: Study) -> list[Study]:
    """Return the studies that run beside this one, with those of its overrides that apply to them."""
    return [_related(study, name, study.overrides) for name in study.file.companions]


def eligible(inherit: Inherit, settings: Settings) -> bool:
    """Say whether a run of the source may be inherited from."""
    wanted = settings.parse({**dict(settings), **inherit.where}, "inherit.where")
    return all(getattr(settings, key) == getattr(wanted, key) for key in inherit.where)


def inherited(inherit: Inherit, ranked: Sequence[Settings]) -> Grid | None:
    """Return the settings to take from the best eligible run, or None if there is none."""
    best = next((settings for settings in ranked if eligible(inherit, settings)), None)
    return None if best is None else {key: getattr(best, key) for key in inherit.keys}


def _related(study: Study, name: str, overrides: Mapping[str, Any]) -> Study:
    file, path = read_study_file(name if name in built_in_studies() else str(study.path.parent / name))
    known = Study(file, path).family.settings.model_fields
    overridden = Study(file, path, study.scale, {key: v for key, v in overrides.items() if key in known})
    overrides = {key: value for key, value in overrides.items() if overridden.knows(key)}
    return Study(file, path, study.scale, overrides, samples=study.samples, pool=study.pool)
