"""Certify a classifier for a table: python -m study.certify FILE --out BUNDLE"""

import argparse
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

from study.cli import options
from study.cli.command import run_command
from study.errors import InputError
from study.fit.options import CertifyOptions


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "study.certify", "Learn a classifier from a table, with a bound on its error on new rows."
    )
    add = parser.add_argument
    confidence = options.number(float, lambda value: 0 < value < 1, "a number between 0 and 1, such as 0.99")
    trials = options.number(int, lambda value: 1 <= value <= 100_000, "a whole number from 1 to 100000")
    add("--confidence", metavar="P", type=confidence, default=0.965, help="default: 0.965")
    add("--trials", metavar="N", type=trials, help="runs exactly this many, and ignores the clock")
    add("--model", metavar="FILE.py:FUNCTION", help="a function that returns your own torch.nn.Module")
    add("--image-shape", metavar="[Cx]HxW", type=options.image_shape, help="where the columns are pixels")
    add("--runs", metavar="DIR", type=Path, default=Path("runs"), help="holds MLflow's log; default: runs")
    return parser


def _main() -> int:
    arguments = _parser().parse_args()
    if arguments.runs.resolve().is_relative_to(arguments.out.resolve()):
        raise InputError(
            f"MLflow's folder {arguments.runs} would be inside the bundle. Change --out or --runs."
        )
    chosen = options.typed(
        CertifyOptions, arguments, command=f"python -m study.certify {shlex.join(sys.argv[1:])}"
    )
    with redirect_stdout(sys.stderr):  # whatever the user's model or a library prints
        from study.config.user_code import find_function, load_function
        from study.fit.checks import check_classes

        named = find_function(arguments.model) if arguments.model else None
        dataset = options.load_table(arguments, arguments.image_shape)
        check_classes(dataset, chosen)

        from study.cli.certificate_statement import statement
        from study.fit.certify import certify_table

        summary = certify_table(dataset, chosen, load_function(*named) if named else None)
    options.print_summary(summary, statement, arguments)
    return 0


if __name__ == "__main__":
    run_command(_main)
