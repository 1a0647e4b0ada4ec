"""Fit a Gaussian process to a table: python -m study.regress FILE --out BUNDLE"""

from __future__ import annotations

import argparse
import sys
import time
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from study.cli import options
from study.cli.command import run_command
from study.errors import InputError

if TYPE_CHECKING:
    from study.data.dataset import Dataset

_METHODS = ("exact", "sgpr", "osgpr", "cglb", "cglb-expensive", "iterative", "neighbour")
_LEAST_ROWS = 10


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "study.regress",
        "Fit a Gaussian process to a table, with predictive intervals and bounds on its marginal likelihood.",
    )
    parser.add_argument(
        "--method",
        metavar="METHOD",
        choices=_METHODS,
        help=f"one of {', '.join(_METHODS)}; default: exact up to 2,500 rows, and neighbour beyond",
    )
    return parser


def _check(dataset: Dataset, method: str | None, test: int) -> None:
    from study.families.gp.checks import MOST_EXACT_ROWS, check_data

    name, train = dataset.description.name, dataset.description.rows - test
    check_data(dataset)
    if train < _LEAST_ROWS:
        raise InputError(
            f"{name} has too few rows: {train} to learn from, where a fit needs {_LEAST_ROWS}. Bring more "
            f"rows{', or lower --test-fraction' * bool(test)}."
        )
    if dataset.description.classes < 2:
        raise InputError(
            f"the target {dataset.target.name!r} of {name} has only one value. Name another with --target."
        )
    if method == "exact" and train > MOST_EXACT_ROWS:
        raise InputError(
            f"--method exact takes at most {MOST_EXACT_ROWS:,} rows, and {name} would give it {train:,}. Use "
            "--method neighbour."
        )


def _main() -> int:
    started, arguments = time.monotonic(), _parser().parse_args()
    with redirect_stdout(sys.stderr):  # whatever a library prints
        dataset = options.load_table(arguments, classes=False)
        test = dataset.description.test_rows or round(arguments.test_fraction * dataset.description.rows)
        _check(dataset, arguments.method, test)

        from study.cli.regression_statement import statement
        from study.fit.regress import regress_table

        summary = regress_table(dataset, test, arguments, started)
    options.print_summary(summary, statement, arguments)
    return 0


if __name__ == "__main__":
    run_command(_main)
