"""Say which model is better: boundlab compare FILE --target COLUMN --prediction A --prediction B --out DIR"""

import argparse
import sys
from contextlib import redirect_stdout

from study.cli import options
from study.cli.command import reserve_out, run_command


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "compare", "Bound the differences between models, from their answers on the same rows.", learns=False
    )
    add = parser.add_argument_group("a column for each model").add_argument
    add("--prediction", metavar="COLUMN", action="append", default=[], help="a model's answers; repeatable")
    add("--score", metavar="COLUMN", action="append", default=[], help="or its scores; repeatable")
    add("--positive", metavar="LABEL", help="the label that a high score stands for")
    add = parser.add_argument_group(
        "a log with a row for each model and item", "It needs --range too."
    ).add_argument
    add("--value", metavar="COLUMN", help="the score. With --claim loss, a lower one is better")
    add("--between", metavar="COLUMN", help="the model")
    add("--pair", metavar="COLUMN", help="the item")
    options.add_claim_options(parser, quantities=True, limits=False)
    return parser


def _main() -> int:
    arguments = _parser().parse_args()
    reserve_out(arguments.out)
    with redirect_stdout(sys.stderr):  # whatever a library prints
        from boundlab.models.claims.options import ClaimOptions
        from boundlab.models.comparing.entries import Layout
        from study.data.sources import Sources
        from study.fit.compare import compare_table
        from study.fit.scored import Outputs

        sources = Sources(arguments.data_dir, arguments.target, options=options.file_options(arguments))
        layout, asked = options.typed(Layout, arguments), options.typed(ClaimOptions, arguments)
        result = compare_table(
            sources, arguments.data, layout, asked, options.fit_options(Outputs, arguments, "compare")
        )
    return options.print_result(result, arguments)


if __name__ == "__main__":
    run_command(_main)
