"""Make a bundle of a study's run: python -m study.export RUN_ID --out BUNDLE"""

import argparse
from pathlib import Path

from study.cli import options
from study.cli.command import run_command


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


def _main() -> int:
    arguments = _parser().parse_args()

    from study.fit.export import export

    export(**vars(arguments))
    print(f"Wrote {arguments.out}.")
    return 0


if __name__ == "__main__":
    run_command(_main)
