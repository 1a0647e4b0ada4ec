"""Predict with a bundle: boundlab predict BUNDLE FILE"""

import sys
from pathlib import Path

from study.cli import options
from study.cli.command import Parser, run_command


def _main() -> int:
    parser = Parser("predict", "Print CSV with a prediction for each row of a file, in order.")
    parser.add_argument("bundle", metavar="BUNDLE", type=Path)
    parser.add_argument("file", metavar="FILE", type=Path, help="a table, an image or a folder of images")
    draws = parser.add_mutually_exclusive_group().add_argument
    draws(
        "--seed",
        metavar="N",
        type=options.seed,
        help="repeats the draws; the certificate then holds only on average over seeds",
    )
    draws(
        "--fresh-draws",
        action="store_true",
        help="the default: new draws every time, which is what is certified",
    )
    parser.add_argument("--probabilities", action="store_true", help="adds a column for each label")
    parser.add_argument("--bounds", action="store_true", help="adds brackets on the exact GP's mean and std")
    parser.add_argument("--keep", metavar="COLUMN", action="append", default=[], help="copies it; repeatable")
    options.add_file_options(parser)
    arguments = parser.parse_args()

    from boundlab.models.bundle import Bundle
    from study.bundles.base import using
    from study.bundles.predicting import predict
    from study.reports.render.text import to_csv

    warnings: list[str] = []
    with using(arguments.bundle):
        blocks = predict(
            Bundle.read_unchanged(arguments.bundle),
            arguments.file,
            arguments.seed,
            options=options.file_options(arguments),
            keep=arguments.keep,
            probabilities=arguments.probabilities,
            bounds=arguments.bounds,
            warn=warnings.append,
        )
        for place, block in enumerate(blocks):
            text = to_csv(block)
            sys.stdout.write(text.removeprefix(to_csv(block.iloc[:0])) if place else text)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    run_command(_main)
