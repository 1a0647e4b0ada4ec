"""What every command shares: its exit statuses, and the check that it imports our packages."""

import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from study.cli.notes import show_notes
from study.errors import InputError


def run_command(main: Callable[[], int], *, resumes: bool = False) -> NoReturn:
    """Exit with the status that `main` returns, 2 for bad input, or 130 for Ctrl-C."""
    try:
        _refuse_shadows()
        show_notes()
        status = main()
        sys.stdout.flush()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        kept = " Finished work is kept, and the same command resumes." if resumes else ""
        print(f"Interrupted.{kept}", file=sys.stderr)
        status = 130
    except BrokenPipeError:  # as in `... --csv | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    sys.exit(status)


def _refuse_shadows() -> None:
    home = Path(__file__).resolve().parents[2]
    for name in ("bounds", "models"):
        spec = find_spec(name)
        if spec is None:
            continue
        found = Path(spec.origin or next(iter(spec.submodule_search_locations or [name]))).resolve()
        if found != home / name / "__init__.py":
            raise InputError(
                f"{found} hides Boundlab's own package {name!r}. Rename it, run from another folder, "
                "or use `python -P -m ...`, which keeps the working folder off the import path."
            )
