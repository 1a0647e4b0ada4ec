"""Time Boundlab and its rivals on the same work, check that the answers agree, and print the ratios.

    make benchmark-rivals
    python -m benchmarks [SUITE ...] --data-dir DIR [--device cuda]

Run it on an idle machine. docs/results/speed.md describes each suite.
"""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import HEADER, DisagreementError, unjudged
from benchmarks.setup import Setup
from boundlab.models.errors import InputError, unknown
from study.cli.command import run_command

SUITES = {
    "steps": "networks",
    "certificates": "networks",
    "e1": "studies",
    "convolutions": "networks",
    "own": "networks",
    "halving": "studies",
    "workers": "studies",
    "growth": "studies",
    "gp": "gp_race",
    "reading": "reading",
    "encoding": "encoding",
    "photos": "encoding",
    "audit": "audits",
    "million": "audits",
    "tightness": "tightness",
    "monitor": "tightness",
    "product": "gp_product",
    "start": "studies",
    "overhead": "overhead",
    "gpu": "gpu",
}


def _main() -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("suites", metavar="SUITE", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    add("--data-dir", metavar="DIR", help="a folder of NAME.parquet files; default: $BOUNDLAB_DATA_DIR")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--tables", metavar="NAME", nargs="+", help="the data sets of the gp or halving suite")
    add("--keep", metavar="DIR", type=Path, help="keeps the studies' folders and the exact GPs' scores")
    add(
        "--against", metavar="DIR", type=Path, help="a checkout of an earlier release, for the overhead suite"
    )
    add("--quick", action="store_true", help="tiny sizes on embedded data, to see that it runs")
    arguments = parser.parse_args()
    for name in arguments.suites:
        if name not in SUITES:
            raise InputError(unknown("suite", name, SUITES))
    folder, status = arguments.data_dir or os.environ.get("BOUNDLAB_DATA_DIR"), 0
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(folder).expanduser().absolute() if folder else None
        work = (arguments.keep or Path(scratch)).absolute()
        tables = arguments.tables or (["digits"] if arguments.quick else [])
        device = "cuda" if "gpu" in arguments.suites else arguments.device
        setup = Setup(data, work, device, arguments.quick, tuple(tables), arguments.against)
        print(setup.describe(), HEADER, sep="\n\n", flush=True)
        for name in arguments.suites or [name for name in SUITES if name != "gpu" or device == "cuda"]:
            try:
                for figure in getattr(importlib.import_module(f"benchmarks.{SUITES[name]}"), name)(setup):
                    print(unjudged(str(figure)) if setup.quick else figure, flush=True)
            except DisagreementError as error:
                print(f"error: in {name}, {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    run_command(_main)
