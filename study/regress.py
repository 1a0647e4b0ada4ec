"""Fit a Gaussian process to a table: boundlab regress FILE --out BUNDLE"""

import argparse
import sys
import time
from contextlib import redirect_stdout

from boundlab.models.gp.methods import KERNELS, METHODS
from study.cli import options
from study.cli.command import run_command
from study.fit.options import FitOptions


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "regress",
        "Fit a Gaussian process to a table, with predictive intervals and bounds on its marginal likelihood.",
    )
    parser.add_argument(
        "--method",
        metavar="METHOD",
        choices=["auto", *METHODS],
        default="auto",
        help=f"one of {', '.join(METHODS)}; default: exact up to 2,500 rows, and neighbour beyond",
    )
    add = parser.add_argument
    add(
        "--kernel",
        choices=["auto", *KERNELS],
        default="auto",
        help="default: auto, which tries trends and cycles",
    )
    add(
        "--coverage",
        metavar="P",
        type=options.probability,
        help="adds intervals that cover this share of new rows",
    )
    options.add_claim_options(parser, classes=False)
    return parser


def _main() -> int:
    started, arguments = time.monotonic(), _parser().parse_args()
    with redirect_stdout(sys.stderr):  # whatever a library prints
        from boundlab.models.gp.settings import RegressOptions
        from boundlab.models.results import Result
        from study.fit.regress import regress_table

        output = options.fit_options(FitOptions, arguments, "regress")
        chosen = options.typed(RegressOptions, arguments, random_state=arguments.seed)
        bundle = regress_table(options.load_table(arguments, classes=False), chosen, output, started)
    return options.print_result(Result.of(bundle), arguments)


if __name__ == "__main__":
    run_command(_main)
