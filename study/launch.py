"""From a validated study to its end: load the data, plan, and run or only estimate."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from study.cluster import Cluster, connect, find_cluster
from study.data.dataset import Dataset, Description
from study.data.sources import Sources, is_file, name_of
from study.definition import Study
from study.errors import InputError
from study.folder import check_format, claim
from study.itinerary import inherited, itinerary, source_of
from study.origin import command_of
from study.plan import Run, plan_runs
from study.runner import Outcome, Runner
from study.summary import estimate, next_steps, outcome_text, tally


def dry_run(study: Study, data: Sequence[str], sources: Sources, out: Path) -> int:
    """Print what the study would cost. Nothing is written to `out`."""
    check_format(out)
    stops = itinerary(study)
    described = [sources.describe(source) for source in _chosen(study, data)]
    print(estimate([(stop, _plan(stop, described, {})) for stop in reversed(stops)], out))
    return 0


def launch(study: Study, data: Sequence[str], sources: Sources, out: Path) -> int:
    """Run the study after those that it needs, print its outcome, and return the exit status."""
    stops, address = itinerary(study), find_cluster()
    datasets = {name_of(source): _load(stops, sources, source) for source in _chosen(study, data)}
    described = [dataset.description for dataset in datasets.values()]
    for stop in stops:  # so that bad input is refused before anything is computed
        _plan(stop, described, {})
    outcomes: dict[str, Outcome] = {}
    with claim(out), ExitStack() as stack:

        @cache
        def cluster() -> Cluster:
            connected = stack.enter_context(connect(address))
            print(f"Running on {connected}.", file=sys.stderr)
            return connected

        for stop in stops:
            source = source_of(stop)
            behind = outcomes[source.name].choices if source else {}
            runs = _plan(stop, described, outcomes)
            commands = {name_of(s): command_of(stop, s, sources) for s in _chosen(study, data)}
            traced = replace(stop, commands=commands)
            outcomes[stop.name] = Runner(traced, runs, datasets, out.absolute(), behind).run(cluster)
            if stop is not study:
                print(tally(outcomes[stop.name]), end="\n\n", flush=True)
    print(outcome_text(outcomes[study.name]), next_steps(study, out), sep="\n\n")
    return 0 if any(outcomes[study.name].ranked.values()) else 1


def _plan(study: Study, described: Sequence[Description], outcomes: Mapping[str, Outcome]) -> list[Run]:
    """Plan the runs. Until a study's source has run, its first eligible run stands in for its best."""
    source, inherit, runs = source_of(study), study.file.inherit, []
    for data in described:
        taken = None
        if source and inherit:
            if (taken := inherited(inherit, source.expand(data.name))) is None:
                raise InputError(f"{study.path}: no run of {source.name} matches `inherit.where`. Change it.")
            if source.name in outcomes:
                ranked = outcomes[source.name].ranked.get(data.name, [])
                taken = inherited(inherit, [run.settings for run, _ in ranked])
            if taken is None:
                print(f"Leaving out {data.name}: {source.name} has no finished run on it.", file=sys.stderr)
                continue
        runs += plan_runs(study, data, study.expand(data.name, taken))
    return runs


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
    data = dataset.description
    size = f"{data.name}: {data.rows:,} rows, {data.columns:,} inputs, target {dataset.target.name!r}."
    print(size, *dataset.notes, file=sys.stderr)
    return dataset
