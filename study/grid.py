"""Run a study: boundlab grid e1"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from study.api.options import SEARCHES, TRIALS, GridOptions
from study.api.run import estimate_study, run_study
from study.cli.command import Parser, run_command
from study.cli.options import add_cluster, add_data_dir, add_file_options, file_options, typed


def _parser() -> Parser:
    parser = Parser("grid", "Run a study, and record it in MLflow. The same command again resumes.")
    add = parser.add_argument
    add("study", metavar="STUDY", help="a built-in study such as e1, or the path of a YAML file")
    add("--scale", choices=["smoke", "laptop", "paper"], default="paper", help="default: paper")
    add("--data", metavar="NAME_OR_FILE", action="append", help="replaces the study's data; repeatable")
    add("--target", metavar="COLUMN", help="default: the last column")
    add_data_dir(parser)
    add("--out", metavar="DIR", type=Path, default=Path("runs"), help="holds everything; default: runs")
    add("--set", metavar="KEY=VALUE[,VALUE...]", action="append", default=[], help="replaces a key's values")
    add("--seeds", metavar="N", type=int, help="repeats every run with the seeds 0 to N - 1")
    add("--search", choices=SEARCHES, help="default: grid, or random for a study with ranges")
    add("--trials", metavar="N", type=int, help=f"the points of a search on each data set; default: {TRIALS}")
    add_cluster(parser)
    add("--gpus-per-trial", metavar="SHARE", type=float, default=1, help="from 0 to 1; default: 1")
    add("--independent", action="store_true", help="vouches for rows that look copied, grouped or ordered")
    add("--dry-run", action="store_true", help="counts the runs and stages, and estimates time and disk")
    add_file_options(parser)
    return parser


def _overrides(assignments: Sequence[str]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, values = (part.strip() for part in assignment.partition("="))
        if not (key and equals and values):
            raise InputError(f"--set {assignment!r} is incomplete. Write KEY=VALUE, as in lr=0.001,0.01.")
        if key in overrides:
            raise InputError(f"--set names {key} twice. List its values once, with commas between them.")
        overrides[key] = [value.strip() for value in values.split(",")]
    return overrides


def _main() -> int:
    arguments = _parser().parse_args()
    given = typed(
        GridOptions,
        arguments,
        set=_overrides(arguments.set),
        file=file_options(arguments).stated,
    )
    if arguments.dry_run:
        print(estimate_study(arguments.study, given))
        return 0
    outcome = run_study(arguments.study, given, partial(print, flush=True))
    return 0 if any(outcome.ranked.values()) else 1


if __name__ == "__main__":
    run_command(_main, resumes=True)
