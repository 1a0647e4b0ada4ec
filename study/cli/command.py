"""What every command shares: its exit statuses."""

import gc
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from study.cli.notes import show_notes
from study.cluster.termination import interrupt_on_sigterm, was_terminated
from study.errors import InputError

_YOUNG_OBJECTS = 100_000  # At Python's 700, collecting among torch's and MLflow's imports takes a second.


def run_command(main: Callable[[], int], *, resumes: bool = False) -> NoReturn:
    """Exit with the status that `main` returns, 2 for bad input, 130 for Ctrl-C or 143 for SIGTERM."""
    gc.set_threshold(_YOUNG_OBJECTS)
    if resumes:
        interrupt_on_sigterm()
    try:
        show_notes()
        status = main()
        sys.stdout.flush()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        kept = " Finished work is kept, and the same command resumes." if resumes else ""
        print(f"Interrupted.{kept}", file=sys.stderr)
        status = 143 if was_terminated() else 130
    except BrokenPipeError:  # as in `... --csv | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    gc.freeze()  # or the exit spends as long again on them
    sys.exit(status)
