"""From a validated study to its end: load the data, plan, and run or only estimate."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from study.cluster import Cluster, connect, find_cluster
from study.data.dataset import Dataset
from study.data.sources import Sources, is_file, name_of
from study.definition import Study
from study.errors import InputError
from study.folder import check_format, claim
from study.plan import plan_runs
from study.runner import Runner
from study.summary import estimate, next_steps, outcome_text


def dry_run(study: Study, data: Sequence[str], sources: Sources, out: Path) -> int:
    """Print what the study would cost. Nothing is written to `out`."""
    check_format(out)
    described = [sources.describe(source) for source in _chosen(study, data)]
    print(estimate(study, [run for d in described for run in plan_runs(study, d, study.expand(d.name))], out))
    return 0


def launch(study: Study, data: Sequence[str], sources: Sources, out: Path) -> int:
    """Run the study, print its outcome, and return the exit status."""
    address = find_cluster()
    datasets = {name_of(source): _load(study, sources, source) for source in _chosen(study, data)}
    runs = [
        run for name, d in datasets.items() for run in plan_runs(study, d.description, study.expand(name))
    ]
    with claim(out), ExitStack() as stack:

        @cache
        def cluster() -> Cluster:
            return stack.enter_context(connect(address))

        outcome = Runner(study, runs, datasets, out.absolute(), {}).run(cluster)
    print(outcome_text(outcome), next_steps(study, out), sep="\n\n")
    return 0 if any(outcome.ranked.values()) else 1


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


def _load(study: Study, sources: Sources, source: str) -> Dataset:
    dataset = sources.load(source)
    study.family.check_data(dataset)
    data = dataset.description
    size = f"{data.name}: {data.rows:,} rows, {data.columns:,} inputs, target {dataset.target.name!r}."
    print(size, *dataset.notes, file=sys.stderr)
    return dataset
