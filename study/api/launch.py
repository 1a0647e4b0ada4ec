"""From a validated study to its end: load the data, plan, and run or only estimate."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from study.cluster import hang_seconds
from study.config.dependencies import in_order, source_of
from study.config.study_file import BUILT_IN, Study
from study.data.dataset import Dataset
from study.data.sources import Sources, is_file, name_of
from study.engine.logger import Logger
from study.engine.pipeline import Pipeline, Planner, Step
from study.engine.plan import Run
from study.engine.runner import Outcome
from study.engine.scheduler import Show, computing
from study.errors import InputError
from study.remote.client import following
from study.remote.discovery import locate
from study.remote.link import Head
from study.storage.output_dir import check_format, claim, writing_to
from study.tracking.provenance import Provenance

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GridOptions:
    """How to run a study. `data` replaces the study's own, and `trials` is None for the whole grid."""

    data: Sequence[str] = ()
    sources: Sources = field(default_factory=Sources)
    out: Path = Path("runs")
    trials: int | None = None
    cluster: str | None = None
    gpus_per_trial: float = 1


def plan_only(study: Study, options: GridOptions) -> list[tuple[Study, list[Run]]]:
    """Return the runs of the study, and then of those that it needs. Nothing is written."""
    check_format(options.out)
    steps = [Step(step, source_of(step)) for step in reversed(in_order(study))]
    sources = _for_studies(options.sources, [step.study for step in steps])
    planner = Planner([sources.describe(source) for source in _chosen(study, options.data)])
    return [(step.study, planner.runs(step)) for step in steps]


def launch(
    study: Study,
    options: GridOptions,
    progress: Callable[[], AbstractContextManager[Show]],
    ended: Callable[[Outcome], object] = lambda outcome: None,
) -> list[Outcome]:
    """Run the study after those that it needs. `ended` hears of each of those, as it ends."""
    studies, chosen, out = in_order(study), _chosen(study, options.data), options.out
    sources = _for_studies(options.sources, studies)
    hang_seconds()  # refuses a bad value before anything is written
    place = locate(options.cluster, out)
    datasets = {name_of(source): _load(studies, sources, source) for source in chosen}
    steps = [
        Step(
            replace(step, commands={name_of(s): _command(step, s, sources) for s in chosen}), source_of(step)
        )
        for step in studies
    ]
    pipeline = Pipeline(steps, datasets, options.trials, options.gpus_per_trial)
    planner = pipeline.planner()
    for step in steps:  # so that bad input is refused before anything is computed
        planner.runs(step)
    outcomes: list[Outcome] = []
    with claim(out), ExitStack() as stack:
        compute = stack.enter_context(
            following(place, pipeline, planner, out)
            if isinstance(place, Head)
            else computing(place, pipeline, out)
        )
        for runner in pipeline.runners(planner, lambda: Logger(out.absolute(), pipeline.warnings), out):
            with progress() as show:
                effort = compute(runner, show) if runner.waiting else None
            with writing_to(out):
                outcomes.append(runner.close(effort))
            if len(outcomes) < len(steps):
                ended(outcomes[-1])
    return outcomes


def _command(study: Study, source: str, sources: Sources) -> str:
    file = study.path.stem if study.path.parent == BUILT_IN else str(study.path.absolute())
    if is_file(source):
        return str(Provenance(file, str(Path(source).absolute()), sources.target))
    return str(
        Provenance(file, source, sources.target, str(sources.folder.absolute()) if sources.folder else None)
    )


def _for_studies(sources: Sources, studies: Sequence[Study]) -> Sources:
    return replace(sources, classes=any(study.family.classifies for study in studies))


def _chosen(study: Study, data: Sequence[str]) -> list[str]:
    """Return the sources that --data names, or else the study's own, whose paths start at its file."""
    own = [str(study.path.parent.absolute() / source) if is_file(source) else source for source in study.data]
    sources = list(dict.fromkeys(data or own))
    if not sources:
        raise InputError(f"{study.path} names no data. Add `data: [NAME]` to it, or pass --data.")
    names = [name_of(source) for source in sources]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"two data sets are both called {twice!r}. Rename one of the files.")
    return sources


def _load(studies: Sequence[Study], sources: Sources, source: str) -> Dataset:
    dataset = sources.load(source)
    for study in studies:
        study.family.check_data(dataset)
    _log.info(dataset.introduction())
    return dataset
