"""Make claims about any model: boundlab audit FILE --target COLUMN --prediction COLUMN --out AUDIT"""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from study.cli import options
from study.cli.command import run_command
from study.errors import InputError
from study.fit.options import AuditOptions


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "audit",
        "Bound any classifier's error, recall or precision, from its answers on rows that it has not seen.",
        learns=False,
    )
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--prediction", metavar="COLUMN", help="the model's labels")
    add("--score", metavar="COLUMN", help="its probabilities or scores for the label in --positive")
    add("--bundle", metavar="BUNDLE", type=Path, help="a classifier's, whose own claims are checked too")
    parser.add_argument("--positive", metavar="LABEL", help="the label that a high score stands for")
    options.add_claim_options(parser)
    return parser


def _main() -> int:
    arguments = _parser().parse_args()
    chosen = options.fit_options(AuditOptions, arguments, "audit")
    if (chosen.score is None) != (chosen.positive is None):
        raise InputError("--score and --positive go together: name the label that a high score stands for.")
    if not (arguments.target or chosen.bundle):
        raise InputError("name the column of true labels with --target.")
    with redirect_stdout(sys.stderr):  # whatever a library prints
        from boundlab.models.claims.options import ClaimOptions
        from study.data.sources import Sources
        from study.fit.audit import audit_table

        sources = Sources(arguments.data_dir, arguments.target, options=options.file_options(arguments))
        bundle = audit_table(sources, arguments.data, chosen, options.typed(ClaimOptions, arguments))
    return options.print_result(bundle, arguments)


if __name__ == "__main__":
    run_command(_main)
