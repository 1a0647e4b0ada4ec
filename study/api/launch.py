"""From a validated study to its end: load the data, plan, and run or only estimate."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

from boundlab.models.errors import InputError
from boundlab.models.files import path_of
from study.api.options import GridOptions
from study.cli.progress import progress_bar
from study.cluster import hang_seconds
from study.code.reference import Code
from study.config.dependencies import in_order, source_of
from study.config.study_file import BUILT_IN, Study
from study.data.dataset import Dataset
from study.data.options import FileOptions
from study.data.sources import Sources, is_file, name_of
from study.engine.logger import StudyLog
from study.engine.pipeline import Pipeline, Planner, Step
from study.engine.plan import Run, check_effect
from study.engine.runner import Outcome
from study.engine.scheduler import computing
from study.families.independence import guarded, is_stated
from study.families.settings import Pinned
from study.remote.client import following
from study.remote.discovery import locate
from study.remote.link import Head
from study.storage.output_dir import check_format, claim, writing_to
from study.tracking.provenance import Provenance

_log = logging.getLogger(__name__)


def plan_only(study: Study, options: GridOptions) -> tuple[list[tuple[Study, list[Run]]], list[str]]:
    """Return the runs of the study and of those that it needs, and how the user's code will run."""
    check_format(options.out)
    sources, chosen, steps = _set_out(study, options)
    planner = Planner([sources.describe(source) for source in chosen.values()])
    plans = [(step.study, planner.runs(step)) for step in reversed(steps)]
    load = cache(lambda name: sources.load(chosen[name]))
    return plans, [remark for study, runs in plans for remark in _check_code(study, runs, load)]


def launch(study: Study, options: GridOptions, ended: Callable[[Outcome], object]) -> list[Outcome]:
    """Run the study after those that it needs. `ended` hears of each of those, as it ends."""
    sources, chosen, steps = _set_out(study, options)
    hang_seconds()  # refuses a bad value before anything is written
    out, stated = options.out, options.independent or study.file.independent
    place = locate(options.cluster, out)
    datasets = {name: _load(steps, sources, source, stated) for name, source in chosen.items()}
    pipeline = Pipeline(steps, datasets, options.trials, options.gpus_per_trial, options.search or "grid")
    planner = pipeline.planner()
    for step in steps:  # so that bad input is refused before anything is computed
        for remark in _check_code(step.study, planner.runs(step), datasets.__getitem__):
            _log.info(remark)
    outcomes: list[Outcome] = []
    with claim(out), ExitStack() as stack:
        compute = stack.enter_context(
            following(place, pipeline, planner, out)
            if isinstance(place, Head)
            else computing(place, pipeline, out, sparing=not (place or options.cluster))
        )
        for runner in pipeline.runners(planner, lambda: StudyLog(out.absolute(), pipeline.warnings), out):
            with progress_bar() as show:
                effort = compute(runner, show) if runner.waiting else None
            with writing_to(out):
                outcomes.append(runner.close(effort))
            if len(outcomes) < len(steps):
                ended(outcomes[-1])
    return outcomes


def _set_out(study: Study, options: GridOptions) -> tuple[Sources, dict[str, str], list[Step]]:
    """Return where data is looked for, the data sets by name, and the studies in the order that they run."""
    studies, chosen, steps = in_order(study), _chosen(study, options.data), []
    sources = Sources(
        options.data_dir,
        options.target or study.file.target,
        study.file.datasets,
        classes=any(each.family.classifies for each in studies),
        options=FileOptions.of(options.file).over(study.file),
    )
    for each in studies:
        commands = {name: _command(each, source, sources, options) for name, source in chosen.items()}
        steps.append(Step(replace(each, commands=commands), source_of(each)))
    return sources, chosen, steps


def _command(study: Study, source: str, sources: Sources, options: GridOptions) -> str:
    file = study.path.stem if study.path.parent == BUILT_IN else str(study.path.absolute())
    data = str(path_of(source).absolute()) if is_file(source) else source
    folder = str(sources.folder.absolute()) if sources.folder and not is_file(source) else None
    return str(Provenance(file, data, sources.target, folder, sources.options, options.independent))


def _check_code(study: Study, runs: Sequence[Run], dataset: Callable[[str], Dataset]) -> list[str]:
    family = study.family
    coded = [run for run in runs if any(isinstance(value, Code | Pinned) for _, value in run.settings)]
    remarks = check_effect(study, runs)
    remarks += [remark for run in coded for remark in family.check_code(dataset(run.data.name), run.settings)]
    return list(dict.fromkeys(remarks))


def _chosen(study: Study, data: Sequence[str]) -> dict[str, str]:
    """Return the sources that --data names, or else the study's own, whose paths start at its file."""
    folder = study.path.parent.absolute()
    own = [str(folder / path_of(source)) if is_file(source) else source for source in study.data]
    sources = list(dict.fromkeys(data or own))
    if not sources:
        raise InputError(f"{study.path} names no data. Add `data: [NAME]` to it, or pass --data.")
    names = [name_of(source) for source in sources]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"two data sets are both called {twice!r}. Rename one of the files.")
    return dict(zip(names, sources, strict=True))


def _load(steps: Sequence[Step], sources: Sources, source: str, stated: bool | list[str]) -> Dataset:
    dataset = sources.load(source)
    for step in steps:
        step.study.family.check_data(dataset)
    dataset, _ = guarded(dataset, classes=sources.classes, stated=is_stated(stated, source, dataset))
    _log.info(dataset.introduction())
    return dataset
