"""What every command shares: its exit statuses."""

import os
import sys
from collections.abc import Callable
from typing import NoReturn

from study.cli.notes import show_notes
from study.errors import InputError


def run_command(main: Callable[[], int], *, resumes: bool = False) -> NoReturn:
    """Exit with the status that `main` returns, 2 for bad input, or 130 for Ctrl-C."""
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
        status = 130
    except BrokenPipeError:  # as in `... --csv | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    sys.exit(status)
