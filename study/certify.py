"""Certify a classifier for a table: boundlab certify FILE --out BUNDLE"""

import argparse
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from study.cli import options
from study.cli.command import run_command
from study.fit.options import CertifyOptions


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "certify", "Learn a classifier from a table, with a bound on its error on new rows."
    )
    add = parser.add_argument
    add(
        "--predictor",
        choices=["stochastic", "fixed"],
        help="default: stochastic, or fixed for any claim's option, groups or a back-test",
    )
    add("--trials", metavar="N", type=options.count, help="runs exactly this many, and ignores the clock")
    add("--model", metavar="FILE.py:FUNCTION", help="a function that returns your own torch.nn.Module")
    add("--image-shape", metavar="[Cx]HxW", type=options.image_shape, help="where the columns are pixels")
    options.add_cluster(parser)
    options.add_claim_options(parser)
    return parser


def _main() -> int:
    arguments = _parser().parse_args()
    chosen = options.fit_options(CertifyOptions, arguments, "certify")
    with redirect_stdout(sys.stderr):  # whatever the user's model or a library prints
        from boundlab.models.claims.options import ClaimOptions
        from study.bundles.base import labels_of
        from study.code.reference import Code
        from study.families.pnn.checks import check_data

        asked = options.typed(ClaimOptions, arguments)
        chosen = replace(chosen, model=arguments.model and Code.read(arguments.model, Path.cwd()))
        dataset = options.load_table(arguments, arguments.image_shape)
        # What can be refused without torch is, which saves the seconds of its import.
        chosen.learning_rows(dataset.description, 20, "a certificate")
        check_data(dataset)
        asked.wanted(labels_of(dataset)[1])

        from study.fit.certify import certify_table

        _, result = certify_table(dataset, chosen, asked)
    return options.print_result(result, arguments)


if __name__ == "__main__":
    run_command(_main, resumes=True)
