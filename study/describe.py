"""Show how a file is read: boundlab describe FILE"""

import json

from study.cli import options
from study.cli.command import Parser, run_command


def _main() -> int:
    parser = Parser(
        "describe", "Show how a table is read: its rows, its labels, each column's type, and every guess."
    )
    parser.add_argument("data", metavar="NAME_OR_FILE", help="a table, or the name of a data set")
    parser.add_argument("--target", metavar="COLUMN", help="default: the last column")
    parser.add_argument("--json", action="store_true", help="prints one JSON object, and nothing else")
    options.add_data_dir(parser)
    options.add_file_options(parser)
    arguments = parser.parse_args()

    from study.cli.description import describe, description_text
    from study.data.sources import Sources

    sources = Sources(arguments.data_dir, arguments.target, options=options.file_options(arguments))
    found = describe(sources, arguments.data)
    print(json.dumps(found) if arguments.json else description_text(found))
    return 0


if __name__ == "__main__":
    run_command(_main)
