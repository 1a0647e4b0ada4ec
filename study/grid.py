"""Run a study: python -m study.grid e1"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from study.cli.command import run_command
from study.cli.options import add_data_dir
from study.errors import InputError

_MOST_SEEDS = 10_000
_TRIALS = 32


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m study.grid",
        description="Run a study through Ray Tune and record it in MLflow. The same command again resumes.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("study", metavar="STUDY", help="a built-in study such as e1, or the path of a YAML file")
    add("--scale", choices=["smoke", "laptop", "paper"], default="paper", help="default: paper")
    add(
        "--data",
        metavar="NAME_OR_FILE",
        action="append",
        default=[],
        help="replaces the study's data; repeatable",
    )
    add("--target", metavar="COLUMN", help="default: the last column")
    add_data_dir(parser)
    add("--out", metavar="DIR", type=Path, default=Path("runs"), help="holds everything; default: runs")
    add("--set", metavar="KEY=VALUE[,VALUE...]", action="append", default=[], help="replaces a key's values")
    add("--seeds", metavar="N", type=int, help="repeats every run with the seeds 0 to N - 1")
    add("--search", choices=["grid", "optuna"], default="grid", help="optuna tries a part of the grid")
    add(
        "--trials",
        metavar="N",
        type=int,
        help=f"optuna's runs for each data set and seed; default: {_TRIALS}",
    )
    add(
        "--cluster",
        metavar="FILE_OR_ADDRESS",
        help="a file for `ray up`, [USER@]HOST:PORT, or local; default: $RAY_ADDRESS, then cluster.yaml",
    )
    add("--gpus-per-trial", metavar="SHARE", type=float, default=1, help="from 0 to 1; default: 1")
    add("--dry-run", action="store_true", help="counts the runs and stages, and estimates time and disk")
    return parser


def _overrides(assignments: Sequence[str], seeds: int | None) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, values = (part.strip() for part in assignment.partition("="))
        if not (key and equals and values):
            raise InputError(
                f"--set {assignment!r} is incomplete. Write KEY=VALUE, as in --set lr=0.001,0.01."
            )
        if key in overrides:
            raise InputError(f"--set names {key} twice. List its values once, with commas between them.")
        overrides[key] = [value.strip() for value in values.split(",")]
    if seeds is not None:
        if not 1 <= seeds <= _MOST_SEEDS:
            raise InputError(f"--seeds {seeds} is out of range. Give a number from 1 to {_MOST_SEEDS:,}.")
        if "seed" in overrides:
            raise InputError("--seeds and --set seed=... both choose the seeds. Use one of them.")
        overrides["seed"] = list(range(seeds))
    return overrides


def _trials(search: str, trials: int | None) -> int | None:
    if trials is None:
        return _TRIALS if search == "optuna" else None
    if search != "optuna":
        raise InputError(
            "--trials limits a search, and a grid runs in full. Add --search optuna, or drop it."
        )
    if trials < 1:
        raise InputError(f"--trials {trials} is out of range. Give at least 1.")
    return trials


def _main() -> int:
    arguments = _parser().parse_args()
    trials, share = _trials(arguments.search, arguments.trials), arguments.gpus_per_trial
    if not (share == 0 or 0.01 <= share <= 1):
        raise InputError(f"--gpus-per-trial {share:g} is out of range. Give 0.01 to 1, or 0 for CPUs alone.")
    # The imports come in order of weight, so that --help and a bad study file are answered at once.
    from study.config.study_file import Study, read_study_file

    file, path = read_study_file(arguments.study)
    study = Study(file, path, arguments.scale, _overrides(arguments.set, arguments.seeds))

    from study.api.launch import GridOptions, launch, plan_only
    from study.cli import summary
    from study.cli.progress import progress_bar
    from study.data.sources import Sources

    sources, out = Sources(arguments.data_dir, arguments.target, file.datasets), arguments.out.expanduser()
    options = GridOptions(arguments.data, sources, out, trials, arguments.cluster, share)
    if arguments.dry_run:
        print(summary.estimate(plan_only(study, options), out, trials))
        return 0
    outcomes = launch(
        study, options, progress_bar, lambda done: print(summary.tally(done) + "\n", flush=True)
    )
    parts = [summary.outcome_text(outcomes[-1]), summary.next_steps(study, out), summary.failures(outcomes)]
    print(*filter(None, parts), sep="\n\n")
    return 0 if any(outcomes[-1].ranked.values()) else 1


if __name__ == "__main__":
    run_command(_main, resumes=True)
