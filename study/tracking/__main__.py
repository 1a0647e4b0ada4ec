"""Make a folder's store ready for the MLflow UI, after a move or an upgrade: python -m study.tracking OUT"""

import logging
import sys
from pathlib import Path

from boundlab.models.errors import InputError
from study.storage.output_dir import check_format
from study.tracking.client import Tracker, has_store

if __name__ == "__main__":
    try:
        if len(sys.argv) != 2 or not has_store(out := Path(sys.argv[1])):
            raise InputError("name an output folder that holds an mlflow.db: python -m study.tracking OUT")
        check_format(out)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("study").setLevel(logging.INFO)
        Tracker(out)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
