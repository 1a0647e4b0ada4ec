"""The command line that the commands share. Importing it takes no time."""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from boundlab.models.errors import InputError
from study.cli.command import Parser, reserve_out

if TYPE_CHECKING:
    from boundlab.models.results import Result
    from study.data.dataset import Dataset
    from study.data.options import FileOptions

T = TypeVar("T")
_FILE_OPTIONS = {
    "--drop": ("COLUMN", "leaves a column out; repeatable"),
    "--type": ("COLUMN=TYPE", "number, category, text, image, date or date:FORMAT; repeatable"),
    "--sheet": ("NAME", "of a workbook"),
    "--encoding": ("NAME", "such as cp1251"),
    "--decimal": ("point|comma", "the decimal mark; the other one marks thousands"),
    "--header": ("LINE", "the line that names the columns, or 0 if none does"),
    "--lines": ("FIRST-LAST", "the lines that hold the rows"),
}
_REPEATABLE = ("--drop", "--type")


def number(kind: type, allowed: Callable[[Any], bool], wanted: str) -> Callable[[str], Any]:
    """Return an argparse type for the numbers that are `allowed`, which `wanted` describes."""

    def parse(text: str) -> Any:
        try:
            if allowed(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not allowed. Give {wanted}.")

    return parse


probability = number(float, lambda value: 0 < value < 1, "a number between 0 and 1, such as 0.99")
seed = number(int, lambda value: 0 <= value < 2**32, "a whole number from 0 to 4294967295")
count = number(int, lambda value: 1 <= value <= 100_000, "a whole number from 1 to 100000")


def image_shape(text: str) -> tuple[int, int, int]:
    """Read HxW or CxHxW."""
    if not re.fullmatch(r"[1-9][0-9]{0,5}([x,][1-9][0-9]{0,5}){1,2}", text.lower()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape. Write it as 28x28 or 3x32x32.")
    channels, height, width = [1, *map(int, re.split("[x,]", text.lower()))][-3:]
    return channels, height, width


def table_parser(
    command: str, description: str, *, learns: bool = True, minutes: float | None = 5.0
) -> argparse.ArgumentParser:
    """Return a parser for a command that turns one table into one bundle."""
    parser = Parser(command, description)
    add = parser.add_argument
    add("data", metavar="NAME_OR_FILE", help="a table, a folder of images, or the name of a data set")
    add("--target", metavar="COLUMN", help="default: the last column")
    add("--out", metavar="BUNDLE", type=Path, required=True, help="the folder to create")
    if learns:
        share = number(float, lambda value: 0 <= value < 1, "a number from 0 to below 1")
        positive = number(float, lambda value: 0 < value < math.inf, "a number above 0")
        add(
            "--test-fraction",
            metavar="F",
            type=share,
            default=0.0,
            help="rows kept aside to report on; default: 0",
        )
        usual = f"; default: {minutes:g}" if minutes else ""
        add("--minutes", metavar="N", type=positive, default=minutes, help=f"the time to aim for{usual}")
        add("--seed", metavar="N", type=seed, default=0, help="default: 0")
        add("--encoder", metavar="auto|none|NAME|FOLDER", help="a pretrained network; default: auto")
    add_output_options(parser)
    add_data_dir(parser)
    add_file_options(parser)
    return parser


def add_output_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say where a result is logged, and how it is printed."""
    add = parser.add_argument
    add(
        "--runs",
        metavar="DIR",
        type=Path,
        default=Path("runs"),
        help="holds the log and the ledger; default: runs",
    )
    add("--json", action="store_true", help="prints one JSON object, and nothing else")


def add_claim_options(
    parser: argparse.ArgumentParser, *, classes: bool = True, quantities: bool = False, limits: bool = True
) -> None:
    """Add the options that say what to claim. With `quantities`, claims may be about more than classes."""
    add = parser.add_argument_group("claims", "They all hold together, at the one confidence.").add_argument
    kinds = "error (the default), cost, or one of recall, precision, fpr, f1, auc and brier with :LABEL"
    limit = "error<=0.1" if classes else "mae<=50"
    repeatable = {
        "--claim": (
            "claims",
            "CLAIM",
            kinds + (". Also mae, within:X, coverage and mean:COLUMN" if quantities else "")
            if classes
            else "mae or within:X",
        ),
        "--require": (
            "require",
            "LIMIT",
            "picks a threshold for 'recall:LABEL>=0.8', or abstains for 'error<=0.05'",
        ),
        "--check": (
            "checks",
            "LIMIT",
            f"such as '{limit}': changes nothing, and exits 1 unless it is shown",
        ),
        "--by": ("by", "COLUMN", "claims for each of its values too, or for bins, as in 'age:18,40,65'"),
        "--gap": ("gap", "COLUMN", "bounds the greatest difference between its values"),
        "--cost": ("costs", "TRUE->SAID=X", "what a mistake costs; * stands for any label"),
    }
    absent = [
        *(() if limits else ("--require", "--check", "--gap")),
        *(() if classes else ("--require", "--cost")),
    ]
    for flag, (name, value, purpose) in repeatable.items():
        if flag not in absent:
            add(flag, dest=name, metavar=value, action="append", default=[], help=f"{purpose}; repeatable")
    if quantities or not classes:
        add("--cap", metavar="X", type=float, help="for mae: a larger error counts as this")
    if quantities:
        add(
            "--range",
            metavar="LOW:HIGH",
            help="for mean: all that a row's value could be; as --range=-1:1 if negative",
        )
    add("--confidence", metavar="P", type=probability, default=0.965, help="default: 0.965")
    add_reading_options(parser)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say how the rows were drawn."""
    group = parser.add_argument_group("dependent rows", "With none of these, the safe reading is taken.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--group", metavar="COLUMN", help="for several rows a person: claims about a new one")
    add("--time", metavar="COLUMN", help="a back-test, which scores the latest rows")
    add("--independent", action="store_true", help="you vouch that the rows are independent draws")


def fit_options(kind: type[T], arguments: argparse.Namespace, command: str) -> T:
    """Return the options of a command that writes a bundle and logs its result."""
    if arguments.runs.resolve().is_relative_to(arguments.out.resolve()):
        raise InputError(f"--runs {arguments.runs} would be inside the bundle. Change --out or --runs.")
    return typed(kind, arguments, command=command_line(command))


def command_line(verb: str) -> str:
    """Return the command that is running."""
    return f"boundlab {verb} {shlex.join(sys.argv[1:])}"


def add_file_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that overrule how a file is read."""
    group = parser.add_argument_group("reading the file", "`boundlab describe` shows what these do.")
    for flag, (value, purpose) in _FILE_OPTIONS.items():
        group.add_argument(
            flag, metavar=value, action="append" if flag in _REPEATABLE else "store", help=purpose
        )


def file_options(arguments: argparse.Namespace) -> FileOptions:
    """Return what `add_file_options` asked for."""
    from study.data.options import FileOptions

    given = {flag: value for flag in _FILE_OPTIONS if (value := getattr(arguments, flag[2:])) is not None}
    repeated = [(flag, value) for flag in _REPEATABLE for value in given.pop(flag, [])]
    return FileOptions.of_flags([*repeated, *given.items()])


def add_cluster(parser: argparse.ArgumentParser) -> None:
    """Add the option that says where the work runs."""
    parser.add_argument(
        "--cluster",
        metavar="FILE_OR_ADDRESS",
        help="a `ray up` file, [USER@]HOST:PORT, local, or none; default: $RAY_ADDRESS, then cluster.yaml",
    )


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    """Add the option that says where names are looked up."""
    parser.add_argument(
        "--data-dir",
        metavar="DIR",
        type=Path,
        default=os.environ.get("BOUNDLAB_DATA_DIR") or None,
        help="a folder of NAME.parquet files; default: $BOUNDLAB_DATA_DIR",
    )


def load_table(
    arguments: argparse.Namespace,
    shape: tuple[int, int, int] | None = None,
    *,
    classes: bool = True,
    encodes: bool = True,
) -> Dataset:
    """Check where the bundle is to go, read the table, and say on standard error how it was read.

    Unless the command `encodes` the columns itself, nothing is said of how it would.
    """
    from boundlab.models.tabular import roles
    from boundlab.models.tabular.encoders.base import Task
    from study.bundles.folder import check_destination
    from study.data.sources import Sources

    check_destination(arguments.out)
    reserve_out(arguments.out)
    given = {"image_shape": shape, "classes": classes, "options": file_options(arguments)}
    dataset = Sources(arguments.data_dir, arguments.target, **given).load(arguments.data)  # type: ignore[arg-type]
    dataset = replace(dataset, reading=replace(dataset.reading, encoder=getattr(arguments, "encoder", None)))
    if not encodes:
        own = roles.sentences(roles.Roles.of(dataset.inputs, Task(dataset.reading, classes)).findings)
        dataset = replace(dataset, notes=tuple(note for note in dataset.notes if note not in own))
    print(dataset.introduction(), file=sys.stderr)
    return dataset


def print_result(result: Result, arguments: argparse.Namespace) -> int:
    """Print the statement or, for --json, the summary. Return 1 if a limit or a claim has failed."""
    if arguments.json:
        for text in (*result.alarms, *(f"Warning: {warning}" for warning in result.warnings)):
            print(text, file=sys.stderr)
        print(json.dumps(result.summary))
    else:
        hints = result.hints(shlex.quote(str(arguments.out)), shlex.quote(arguments.data))
        print(result.text(), "", *hints, sep="\n")
    return int(bool(result.alarms))


def typed(kind: type[T], arguments: argparse.Namespace, **more: Any) -> T:
    """Return a dataclass of options, from the arguments of the same names."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in vars(arguments).items() if name in names} | more)
