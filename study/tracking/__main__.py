"""Make a folder's store ready for the MLflow UI, after a move or an upgrade: python -m study.tracking OUT"""

import sys
from pathlib import Path

from study.cli.command import run_command
from study.errors import InputError
from study.storage.output_dir import check_format
from study.tracking.client import Tracker, has_store


def _main() -> int:
    if len(sys.argv) != 2 or not has_store(out := Path(sys.argv[1])):
        raise InputError("name an output folder that holds an mlflow.db: python -m study.tracking OUT")
    check_format(out)
    Tracker(out)
    return 0


if __name__ == "__main__":
    run_command(_main)
