"""The `boundlab` command: `boundlab VERB` is `python -m study.VERB`."""

import argparse
import runpy
import sys

_VERBS = {
    "grid": "run a study",
    "report": "write a study's tables and figures, or a bundle's page",
    "studies": "list, rename or delete the studies that have run",
    "dashboard": "show studies in a browser",
    "describe": "show how a table is read",
    "certify": "learn a classifier from a table, with a bound on its error",
    "tune": "tune a scikit-learn estimator, with a bound on the winner",
    "audit": "bound any model's error, or another claim",
    "compare": "say which of some models is better",
    "monitor": "raise an alarm once later rows contradict a bundle",
    "regress": "fit a Gaussian process to a table",
    "export": "make a bundle of a study's run",
    "predict": "predict with a bundle",
    "verify": "check a bundle's claims",
}


def main() -> None:
    """Hand the arguments to the verb's module."""
    parser = argparse.ArgumentParser(
        prog="boundlab",
        description="Models that come with a proof of how good they are. `boundlab VERB --help` says more.",
    )
    verbs = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    for verb, purpose in _VERBS.items():
        verbs.add_parser(verb, help=purpose)
    verb = parser.parse_args(sys.argv[1:2]).verb
    del sys.argv[1]
    runpy.run_module(
        "boundlab.dashboards" if verb == "dashboard" else f"study.{verb}", run_name="__main__", alter_sys=True
    )


if __name__ == "__main__":
    main()
