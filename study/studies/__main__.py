"""List, rename and delete the studies that have run: boundlab studies"""

import json
import sys
from pathlib import Path

from boundlab.models.errors import InputError
from study.cli.command import Parser, run_command

_NAMES = {"list": [], "rename": ["OLD", "NEW"], "delete": ["NAME"]}


def _parser() -> Parser:
    parser = Parser("studies", "List the studies that have run, or `rename OLD NEW`, or `delete NAME`.")
    add = parser.add_argument
    add("action", nargs="?", choices=list(_NAMES), default="list", help="default: list")
    add("names", nargs="*", metavar="NAME")
    add("--out", metavar="DIR", type=Path, default=Path("runs"), help="the studies' --out; default: runs")
    add("--json", action="store_true", help="lists them as JSON")
    add("--yes", action="store_true", help="deletes without asking")
    return parser


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise InputError("nobody answered, so nothing is deleted. Add --yes to delete without asking.")
    return answer.strip().lower() in ("y", "yes")


def _main() -> int:
    arguments = _parser().parse_intermixed_args()
    action, names, out = arguments.action, arguments.names, arguments.out
    if len(names) != len(_NAMES[action]):
        raise InputError(f"write `{' '.join(['boundlab studies', action, *_NAMES[action]])}`.")
    import pandas as pd

    from study.api import housekeeping
    from study.results import load_results

    if action == "rename":
        housekeeping.rename(names[0], names[1], out)
        print(f"Renamed {names[0]} to {names[1]}. To go on with it, write `name: {names[1]}` in its file.")
    elif action == "delete":
        count = len(load_results(names[0], out).runs)
        if not (arguments.yes or _agrees(f"Delete {names[0]} and the record of its {count:,} runs?")):
            print("Nothing is deleted.")
            return 0
        housekeeping.delete(names[0], out)
        print(f"Deleted {names[0]}. Its stages stay, and a new study of that name pays for its choices.")
    elif arguments.json:
        print(json.dumps(housekeeping.listed(out), indent=2))
    elif rows := housekeeping.listed(out):
        lines = [row | {"data": ", ".join(row["data"])} for row in rows]
        print(pd.DataFrame(lines).drop(columns="title").to_string(index=False))
    else:
        print(f"No study has run in {out}.")
    return 0


if __name__ == "__main__":
    run_command(_main)
