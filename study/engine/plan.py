"""From settings to runs with stage keys, and from what the store lacks to batches of work."""

import math
from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from boundlab.models.errors import InputError
from study.config.grids import listed
from study.config.study_file import Study
from study.data.dataset import Description
from study.families import Cost, Family, Stage
from study.families.registry import BUILT_IN
from study.families.settings import Settings, digest, key_of


@dataclass(frozen=True)
class Run:
    """One grid point on one data set. `keys` holds the store's key for each of its stages.

    Attributes:
        case: Which of its study's cases it comes from.
        table: The key of its data and family, from which its stages' keys start.
        pause: For a run that is only wanted up to a rung, that step. `keys` then ends with the rung's.
        resume: The step and the key of the rung from which it goes on.
        whole: For a run up to a rung, the keys of all its stages.
        rehearses: Whether it only stands in for runs at a rung, and so is never recorded.
    """

    key: str
    data: Description
    settings: Settings
    keys: tuple[str, ...]
    prior: str | None
    case: int = 0
    table: str = ""
    pause: int | None = None
    resume: tuple[int, str] | None = None
    whole: tuple[str, ...] = ()
    rehearses: bool = False


@dataclass(frozen=True)
class Batch:
    """Runs of one shape, and the stages that one Tune trial computes for them."""

    runs: tuple[Run, ...]
    stages: range
    seconds: float


def plan_runs(study: Study, data: Description, grid: Iterable[Settings], *, check: bool = True) -> list[Run]:
    """Check each point of a grid against the data set, and work out its keys. A mapping gives the cases."""
    family, runs = study.family, {}
    table = [data.fingerprint, data.image_shape, data.test_rows, key_of(study.family_name)]
    if data.numbered:  # stages that were stored without this learnt from the row numbers
        table.append("no row numbers")
    if data.worded:  # stages that were stored without this did not read the free text
        table.append("free text")
    for settings in grid:
        if check:
            family.check_run(data, settings)
        keys = [digest(*table)]
        for stage in family.stages:
            keys.append(digest(keys[-1], stage.name, stage.version, settings.changed(stage.reads(settings))))
        key, stage_keys = digest(keys[-1], data.name, study.scale), tuple(keys[1:])
        case = grid[settings] if isinstance(grid, Mapping) else 0
        runs[key] = Run(key, data, settings, stage_keys, family.prior(settings, stage_keys), case, keys[0])
    return list(runs.values())


def over_seeds(runs: Iterable[Run]) -> list[list[Run]]:
    """Group the runs that differ only in their seed."""
    points = defaultdict(list)
    for run in runs:
        points[run.data.name, run.settings.model_copy(update={"seed": 0})].append(run)
    return list(points.values())


def rehearsals(family: Family, run: Run) -> list[tuple[int, Run]]:
    """Return the cheap runs that stand in for one at halving's first rungs, each after its steps.

    No real run has their keys, so their arrays may be dropped.
    """
    found = []
    for steps, settings in family.rehearsals(run.settings):
        reads = [(stage.version, settings.changed(stage.reads(settings))) for stage in family.stages]
        keys = tuple(
            digest("rehearsal", run.table, reads[: place + 1] if stage.shared else reads, stage.name)
            for place, stage in enumerate(family.stages)
        )
        found.append((steps, Run(keys[-1], run.data, settings, keys, None, rehearses=True)))
    return found


def check_effect(study: Study, runs: Sequence[Run]) -> list[str]:
    """Say which of a study's settings change none of its runs, and refuse those that were meant to."""
    family, remarks, used = study.family, [], set[str]()
    fields, given = family.settings.model_fields, defaultdict[str, set[str]](set)
    for grid in study.grids:
        for name in grid.keys() & fields.keys():
            given[name].update(map(str, listed(grid[name])))
    for run in runs:
        read = {name for stage in family.stages for name in stage.reads(run.settings)}
        used |= read - {*run.settings.idle(vars(run.settings))}
        if given.keys() <= used:
            return []
    codes = {key: code for run in runs for key, code in run.settings.code.items()}
    for name in sorted(given.keys() - used) if runs else []:
        if given[name] == {str(fields[name].default)}:
            continue
        for key, code in codes.items():
            if name in code.parameters() and name not in code.arguments:
                raise InputError(
                    f"{study.path}: {name} does not reach {code}. Write {key}: {{use: {code}, {name}: ...}}."
                )
        if len(given[name]) > 1 and study.file.family not in BUILT_IN:
            raise InputError(
                f"{study.path}: no stage of {study.file.family} reads {name}, so its values would be one "
                "run. Add it to a stage's `reads`, or give it one value."
            )
        remarks.append(f"{name} has no effect on any run of {study.name}.")
    return remarks


def paused_stage(family: Family) -> int | None:
    """Return the place of the stage that halving can pause."""
    return next((index for index, stage in enumerate(family.stages) if stage.steps), None)


def up_to(family: Family, run: Run, step: int) -> Run:
    """Return the run as far as a rung. The rung's score may read any of its settings."""
    index = paused_stage(family)
    return replace(
        run, keys=(*run.keys[:index], digest(run.keys[-1], "rung", step)), pause=step, whole=run.keys
    )


def phases(family: Family, stages: int | None = None) -> list[range]:
    """Group the first stages. A trial goes through a whole phase, and a phase ends with each shared stage."""
    last = stages or len(family.stages)
    ends = [index for index, stage in enumerate(family.stages[:last], 1) if stage.shared or index == last]
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def stage_costs(family: Family, runs: Iterable[Run], index: int, done: Container[str]) -> list[Cost]:
    """Return the cost of each distinct output of a stage that is not done."""
    needed = {run.keys[index]: run for run in runs if run.keys[index] not in done}
    return [_cost(family.stages[index], run) for run in needed.values()]


def _cost(stage: Stage, run: Run) -> Cost:
    cost = stage.cost(run.data, run.settings)
    if not (stage.steps and (run.pause or run.resume)):
        return cost
    steps = stage.steps(run.settings)
    return replace(cost, seconds=cost.seconds * ((run.pause or steps) - (run.resume or (0,))[0]) / steps)


def make_batches(
    family: Family, runs: Iterable[Run], phase: range, done: Container[str], *, workers: int, gpu: bool
) -> list[Batch]:
    """Batch the work left in a phase, the longest first, so that the workers finish together."""
    stages = family.stages[phase.start : phase.stop]
    groups: dict[Hashable, dict[str, Run]] = defaultdict(dict)
    for run in runs:
        if any(run.keys[index] not in done for index in phase):
            shape = (run.data, run.rehearses, *(stage.shape(run.settings) for stage in stages))
            if any(stage.steps for stage in stages):
                shape += (run.pause, run.resume and run.resume[0])
            groups[shape].setdefault(run.keys[phase[-1]], run)
    total, batches = sum(map(len, groups.values())), []
    for group in groups.values():
        members = list(group.values())
        costs = [stage.cost(members[0].data, members[0].settings) for stage in stages]
        size = min(cost.gpu_batch if gpu else cost.batch for cost in costs)
        rounds = math.ceil(total / (size * workers))  # with a batch for every worker in each
        for part in _cut(members, math.ceil(total / (rounds * workers))):
            seconds = sum(cost.seconds for i in phase for cost in stage_costs(family, part, i, done))
            batches.append(Batch(tuple(part), phase, seconds))
    return sorted(batches, key=lambda batch: -batch.seconds)


def _cut(runs: Sequence[Run], most: int) -> list[Sequence[Run]]:
    count = math.ceil(len(runs) / most)
    return [runs[len(runs) * part // count : len(runs) * (part + 1) // count] for part in range(count)]
