"""Tune a scikit-learn estimator: boundlab tune FILE --estimator CODE --space space.yaml --out BUNDLE"""

import argparse
import re
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from boundlab.models.errors import InputError
from boundlab.models.files import path_of
from study.cli import options
from study.cli.command import run_command
from study.code.reference import Code
from study.fit.options import TuneOptions


def _parser() -> argparse.ArgumentParser:
    parser = options.table_parser(
        "tune", "Tune a scikit-learn estimator, and bound how well the winner does on new rows.", minutes=None
    )
    add = parser.add_argument
    add(
        "--estimator",
        metavar="CODE",
        required=True,
        help="package.module:NAME or FILE.py:NAME: an estimator, its class, or a function that returns one",
    )
    add("--space", metavar="FILE", type=Path, required=True, help="YAML: each parameter's list or range")
    add(
        "--trials",
        metavar="N",
        type=options.count,
        help="the estimator's defaults are the first; default: 60",
    )
    add("--scoring", metavar="NAME", help="one of scikit-learn's; default: one that suits the claims")
    add("--cv", metavar="N", type=options.count, default=5, help="the number of folds; default: 5")
    add("--coverage", metavar="P", type=options.probability, help="for a regressor: adds intervals")
    options.add_cluster(parser)
    options.add_claim_options(parser, quantities=True)
    return parser


def _code(text: str) -> Code:
    """A file is imported by its own name where that is free, so that a bundle can find its classes again."""
    place, _, name = text.rpartition(":")
    path, code = path_of(place), Code.read(text, Path.cwd())
    if place.endswith(".py") and path.stem.isidentifier() and path.stem not in sys.modules:
        spec = find_spec(path.stem)
        if spec is None or (spec.origin and Path(spec.origin).resolve() == path.resolve()):
            return Code.read(f"{path.stem}:{name}", path.parent)
    return code


def _estimator(code: Code) -> Any:
    found = code.load()
    with code.blamed("could not make an estimator"):
        return found if hasattr(found, "fit") and not isinstance(found, type) else found()


def _space(path: Path) -> Any:
    from study.config.yaml_file import read_yaml

    def read(value: Any) -> Any:
        """YAML takes 1e-4 and None for text."""
        if isinstance(value, dict):
            return {name: read(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(read, value))
        if isinstance(value, str) and re.fullmatch(r"[-+]?\d+\.?\d*[eE][-+]?\d+", value):
            return float(value)
        return None if value == "None" else value

    try:
        return read(read_yaml(path))
    except OSError as error:
        raise InputError(f"cannot read --space {path}: {error.strerror}. Check the path.") from None


def _main() -> int:
    arguments = _parser().parse_args()
    if arguments.trials and arguments.minutes:
        raise InputError("--trials and --minutes both end the search. Use one of them.")
    chosen = options.fit_options(TuneOptions, arguments, "tune")
    with redirect_stdout(sys.stderr):  # whatever the user's estimator prints
        from boundlab.models.claims.options import ClaimOptions
        from boundlab.models.tuning.procedure import Tuning, predicts_classes
        from boundlab.models.tuning.space import Settings

        space, code = _space(arguments.space), _code(arguments.estimator)
        estimator, asked = _estimator(code), options.typed(ClaimOptions, arguments)
        classes = predicts_classes(estimator)
        Settings(estimator, space)
        dataset = options.load_table(arguments, classes=classes, encodes=False)

        from study.fit.tune import tune_table

        tuning = Tuning(estimator, space, arguments.scoring, cv=arguments.cv, coverage=arguments.coverage)
        chosen = replace(chosen, by_clock=bool(arguments.minutes), code=code if code.sources else None)
        _, result = tune_table(dataset, tuning, chosen, asked)
    return options.print_result(result, arguments)


if __name__ == "__main__":
    run_command(_main, resumes=True)
