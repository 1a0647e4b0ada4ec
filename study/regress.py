"""Fit a Gaussian process to a table: python -m study.regress FILE --out BUNDLE"""

import argparse
import sys
import time
from contextlib import redirect_stdout

from models.gp.methods import METHODS
from study.cli import options
from study.cli.command import run_command
from study.fit.options import RegressOptions


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "study.regress",
        "Fit a Gaussian process to a table, with predictive intervals and bounds on its marginal likelihood.",
    )
    parser.add_argument(
        "--method",
        metavar="METHOD",
        choices=METHODS,
        help=f"one of {', '.join(METHODS)}; default: exact up to 2,500 rows, and neighbour beyond",
    )
    return parser


def _main() -> int:
    started, arguments = time.monotonic(), _parser().parse_args()
    with redirect_stdout(sys.stderr):  # whatever a library prints
        from study.fit.checks import check_quantity

        dataset, chosen = (
            options.load_table(arguments, classes=False),
            options.typed(RegressOptions, arguments),
        )
        check_quantity(dataset, chosen)

        from study.cli.regression_statement import statement
        from study.fit.regress import regress_table

        summary = regress_table(dataset, chosen, started)
    options.print_summary(summary, statement, arguments)
    return 0


if __name__ == "__main__":
    run_command(_main)
