"""From a validated study to its end: load the data, plan, and run or only estimate."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from study.cli.progress import ProgressBar
from study.cli.summary import estimate, failures, next_steps, outcome_text, tally
from study.cluster import hang_seconds
from study.config.dependencies import in_order, source_of
from study.config.study_file import Study
from study.data.dataset import Dataset
from study.data.sources import Sources, is_file, name_of
from study.engine.logger import Record
from study.engine.pipeline import Pipeline, Planner, Step
from study.engine.provenance import command_of
from study.engine.runner import Outcome
from study.engine.scheduler import computing
from study.errors import InputError
from study.remote.client import following
from study.remote.discovery import locate
from study.remote.link import Head
from study.storage.output_dir import check_format, claim, writing_to


def dry_run(study: Study, data: Sequence[str], sources: Sources, out: Path, trials: int | None = None) -> int:
    """Print what the study would cost. Nothing is written to `out`."""
    check_format(out)
    steps = [Step(step, source_of(step)) for step in reversed(in_order(study))]
    sources = _for_studies(sources, [step.study for step in steps])
    planner = Planner([sources.describe(source) for source in _chosen(study, data)])
    print(estimate([(step.study, planner.runs(step)) for step in steps], out, trials))
    return 0


def launch(
    study: Study,
    data: Sequence[str],
    sources: Sources,
    out: Path,
    trials: int | None = None,
    cluster: str | None = None,
    gpus_per_trial: float = 1,
) -> int:
    """Run the study after those that it needs, print its outcome, and return the exit status."""
    studies, chosen = in_order(study), _chosen(study, data)
    sources = _for_studies(sources, studies)
    hang_seconds()  # refuses a bad value before anything is written
    place = locate(cluster, out)
    datasets = {name_of(source): _load(studies, sources, source) for source in chosen}
    steps = [
        Step(
            replace(step, commands={name_of(s): command_of(step, s, sources) for s in chosen}),
            source_of(step),
        )
        for step in studies
    ]
    pipeline = Pipeline(steps, datasets, trials, gpus_per_trial)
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
        record = partial(Record, out=out.absolute(), searched=trials is not None, warnings=pipeline.warnings)
        for runner in pipeline.runners(planner, record, out):
            with ProgressBar() as bar:
                effort = compute(runner, bar.show) if runner.waiting else None
            with writing_to(out):
                outcomes.append(runner.close(effort))
            if len(outcomes) < len(steps):
                print(tally(outcomes[-1]), end="\n\n", flush=True)
    print(*filter(None, [outcome_text(outcomes[-1]), next_steps(study, out), failures(outcomes)]), sep="\n\n")
    return 0 if any(outcomes[-1].ranked.values()) else 1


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
    print(dataset.introduction(), file=sys.stderr)
    return dataset
