"""What every command shares: its exit statuses."""

import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from study.cli.notes import show_notes
from study.errors import InputError


class _Terminated(BaseException):
    """SIGTERM, as a batch system sends at the end of a time slot.

    Unlike Ctrl-C, it leaves a remote head running.
    """


def _terminate(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # a second one must not cut the clearing up short
    raise _Terminated


def run_command(main: Callable[[], int], *, resumes: bool = False) -> NoReturn:
    """Exit with the status that `main` returns, 2 for bad input, 130 for Ctrl-C or 143 for SIGTERM."""
    if resumes:
        signal.signal(signal.SIGTERM, _terminate)
    try:
        show_notes()
        status = main()
        sys.stdout.flush()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    except (KeyboardInterrupt, _Terminated) as stop:
        kept = " Finished work is kept, and the same command resumes." if resumes else ""
        print(f"Interrupted.{kept}", file=sys.stderr)
        status = 143 if isinstance(stop, _Terminated) else 130
    except BrokenPipeError:  # as in `... --csv | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    sys.exit(status)
