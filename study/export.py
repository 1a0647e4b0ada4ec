"""Make a bundle of a study's run: python -m study.export RUN_ID --out BUNDLE"""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from study.cli import options
from study.cli.command import run_command
from study.errors import InputError

if TYPE_CHECKING:
    from study.bundles import StudyRun
    from study.data.dataset import Dataset
    from study.tracking.client import Logged


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m study.export",
        description="Make a bundle of a study's finished run, for study.predict and study.verify.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("run_id", metavar="RUN_ID", help="as study.grid, study.report --csv and the dashboard show it")
    add("--out", metavar="BUNDLE", type=Path, required=True, help="the folder to create")
    add("--runs", metavar="DIR", type=Path, default=Path("runs"), help="the study's --out; default: runs")
    add("--data", metavar="NAME_OR_FILE", help="the run's table, if it has moved")
    add("--target", metavar="COLUMN", help="default: the run's")
    options.add_data_dir(parser)
    return parser


def _find(run_id: str, runs: Path) -> tuple[str, StudyRun, Logged]:
    """Return the kind of bundle that the run makes, the run with its stages, and its record."""
    from study.bundles import KINDS, StudyRun
    from study.families import find_family
    from study.storage.output_dir import check_format
    from study.storage.stage_cache import StageCache
    from study.tracking.client import Tracker, has_store

    check_format(runs)
    found = Tracker(runs).find_run(run_id) if has_store(runs) else None
    if found is None:
        raise InputError(f"{runs} has no run {run_id!r}. Check --runs, and the ids in `study.report --csv`.")
    study, logged = found
    kind = next((kind for kind, families in KINDS.items() if study.facts["family"] in families), None)
    if kind is None:
        raise InputError(f"run {run_id} is a trial of study.certify, which wrote its own bundle. Use that.")
    if logged.status != "finished":
        raise InputError(f"run {run_id} did not finish, so it has no model. Choose another.")
    family, stages = find_family(study.facts["family"]), {}
    for stage, key in zip(family.stages, logged.tags["stages"].split(), strict=True):
        if (output := StageCache(runs).get(key)) is None:
            raise InputError(
                f"the {stage.name} stage of run {run_id} is not in {runs}. Restore its `stages` folder, or "
                "run the study again with another --out."
            )
        stages[stage.name] = output
    settings = family.settings().model_copy(
        update={k: v for k, v in logged.settings.items() if k != "dataset"}
    )
    return kind, StudyRun(logged.id, study.name, settings, logged.metrics, stages), logged


def _table(
    logged: Logged, data: str | None, target: str | None, data_dir: Path | None, *, classes: bool
) -> Dataset:
    """Read the run's table from where the command line, or else its record, says."""
    from study.config.study_file import read_study_file
    from study.data.sources import Sources, name_of

    study, *flags = shlex.split(logged.tags.get("command", ""))[3:] or [""]  # after python -m study.grid
    origin = dict(flag.split("=", 1) for flag in flags)
    source = data or origin.get("--data") or logged.tags["dataset"]
    entries = read_study_file(study)[0].datasets if Path(study).is_file() else {}
    entries = {name_of(source): entry for name, entry in entries.items() if name == logged.tags["dataset"]}
    folder = data_dir or (Path(origin["--data-dir"]) if "--data-dir" in origin else None)
    dataset = Sources(folder, target or origin.get("--target"), entries, classes=classes).load_again(
        source, logged.tags["fingerprint"]
    )
    if dataset.description.fingerprint != logged.tags["fingerprint"]:
        raise InputError(
            f"{source} is not the table that the run learnt from. Give that with --data and --target."
        )
    return dataset


def export(
    run_id: str,
    out: Path,
    runs: Path,
    data: str | None = None,
    target: str | None = None,
    data_dir: Path | None = None,
) -> None:
    """Write the run's bundle to `out`."""
    from study.bundles import check_destination, kind_module, save

    check_destination(out)
    kind, run, logged = _find(run_id, runs)
    save(
        kind_module(kind).export(run, _table(logged, data, target, data_dir, classes=kind != "regression")),
        out,
    )


def _main() -> int:
    arguments = _parser().parse_args()
    export(**vars(arguments))
    print(f"Wrote {arguments.out}.")
    return 0


if __name__ == "__main__":
    run_command(_main)
