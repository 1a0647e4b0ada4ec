"""Make claims about any model: boundlab audit FILE --target COLUMN --prediction COLUMN --out AUDIT"""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from study.cli import options
from study.cli.command import reserve_out, run_command


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "audit",
        "Bound any model's error or other claims, from its answers on rows that it has not seen.",
        learns=False,
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--prediction", metavar="COLUMN", help="the model's labels or quantities")
    add("--score", metavar="COLUMN", help="its probabilities or scores for the label in --positive")
    add("--bundle", metavar="BUNDLE", type=Path, help="a model of ours, whose own claims are checked too")
    parser.add_argument("--positive", metavar="LABEL", help="the label that a high score stands for")
    parser.add_argument("--name", metavar="TEXT", help="the model's name, for the report")
    options.add_claim_options(parser, quantities=True)
    return parser


def _main() -> int:
    arguments = _parser().parse_args()
    reserve_out(arguments.out)
    with redirect_stdout(sys.stderr):  # whatever a library prints
        from boundlab.models.claims.options import ClaimOptions
        from study.data.sources import Sources
        from study.fit.audit import AuditOptions, audit_table
        from study.fit.scored import Outputs

        chosen, asked = options.typed(AuditOptions, arguments), options.typed(ClaimOptions, arguments)
        sources = Sources(arguments.data_dir, arguments.target, options=options.file_options(arguments))
        result = audit_table(
            sources, arguments.data, chosen, asked, options.fit_options(Outputs, arguments, "audit")
        )
    return options.print_result(result, arguments)


if __name__ == "__main__":
    run_command(_main)
