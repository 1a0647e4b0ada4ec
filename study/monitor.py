"""Hold a bundle's claims against new rows: boundlab monitor BUNDLE FILE --log DIR"""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from study.cli import options
from study.cli.command import Parser, run_command


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        "monitor", "Add a file of labelled rows to a log, and exit 1 once they contradict a bundle's claim."
    )
    add = parser.add_argument
    add("bundle", metavar="BUNDLE", type=Path, help="it is left untouched")
    add("data", metavar="FILE", help="rows that are new since the last file; earlier ones count once")
    add("--log", metavar="DIR", type=Path, required=True, help="the same folder for every file")
    add("--target", metavar="COLUMN", help="default: the bundle's")
    add("--prediction", metavar="COLUMN", help="the model's answers; default: its own, or the audit's column")
    add("--score", metavar="COLUMN", help="or its scores")
    add("--positive", metavar="LABEL", help="the label that a high score stands for; default: the audit's")
    add("--independent", action="store_true", help="you vouch that the rows do not come in groups")
    add(
        "--confidence",
        metavar="P",
        type=options.probability,
        help="in raising no false alarm; default: 0.965",
    )
    options.add_output_options(parser)
    options.add_file_options(parser)
    return parser


def _main() -> int:
    arguments = _parser().parse_args()
    arguments.out = arguments.log
    with redirect_stdout(sys.stderr):  # whatever a library prints
        from study.data.sources import Sources
        from study.fit.monitor import MonitorOptions, monitor_table

        chosen = options.typed(MonitorOptions, arguments, command=options.command_line("monitor"))
        sources = Sources(target=arguments.target, options=options.file_options(arguments))
        result = monitor_table(sources, arguments.data, chosen)
    return options.print_result(result, arguments)


if __name__ == "__main__":
    run_command(_main)
