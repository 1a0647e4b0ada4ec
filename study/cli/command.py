"""What every command shares: its parser, its remarks on standard error, and its exit statuses."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from study.cluster.batch_systems import interrupt_on_sigterm, was_terminated
from study.errors import InputError

_YOUNG_OBJECTS = 100_000  # At Python's 700, collecting among torch's and MLflow's imports takes a second.


class Parser(argparse.ArgumentParser):
    """The parser of `boundlab VERB`. It takes no abbreviation, and no option replaces an earlier use."""

    def __init__(self, verb: str, description: str) -> None:
        super().__init__(f"boundlab {verb}", description=description, allow_abbrev=False)
        for name in (None, "store"):
            self.register("action", name, _StoreOnce)


class _StoreOnce(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        first = vars(namespace).setdefault("_given", {}).setdefault(self.dest, values)
        if first is not values and first != values:
            raise argparse.ArgumentError(self, f"it is given twice, as '{first}' and '{values}'. Keep one.")
        setattr(namespace, self.dest, values)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # as it is now: a progress bar redirects it


_HANDLER = _ToStandardError()


def show_notes() -> None:
    """Print, from now on, the remarks that library code logs under `study`."""
    log = logging.getLogger("study")
    log.addHandler(_HANDLER)
    log.setLevel(logging.INFO)
    log.propagate = False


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
