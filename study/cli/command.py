"""What every command shares: its parser, its remarks on standard error, and its exit statuses."""

import argparse
import errno
import gc
import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from boundlab.models.errors import InputError
from boundlab.models.files import path_of
from study.cluster.batch_systems import interrupt_on_sigterm, was_terminated

_YOUNG_OBJECTS = 100_000  # At Python's 700, collecting among torch's and MLflow's imports takes a second.
_RESERVED = ExitStack()


class Parser(argparse.ArgumentParser):
    """The parser of `boundlab VERB`. It takes no abbreviation, and no option replaces an earlier use."""

    def __init__(self, verb: str, description: str) -> None:
        super().__init__(f"boundlab {verb}", description=description, allow_abbrev=False)
        for name in (None, "store"):
            self.register("action", name, _StoreOnce)
        self.register("type", Path, path_of)  # a shell leaves the ~ of --out=~/runs


class _StoreOnce(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        first = vars(namespace).setdefault("_given", {}).setdefault(self.dest, values)
        if first is not values and first != values:
            raise argparse.ArgumentError(self, f"it is given twice, as '{first}' and '{values}'. Keep one.")
        setattr(namespace, self.dest, values)


class _ToStandardError(logging.Handler):
    """This process goes through a remote head's steps again, and does not repeat what the head has said."""

    def __init__(self) -> None:
        super().__init__()
        self._heard: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "relayed", False):
            self._heard.add(record.getMessage())
        elif record.name.startswith("boundlab") and record.getMessage() in self._heard:
            self._heard.remove(record.getMessage())
            return
        print(record.getMessage(), file=sys.stderr)  # as it is now: a progress bar redirects it


_HANDLER = _ToStandardError()


def show_notes() -> None:
    """Print, from now on, the remarks that library code logs under `study`, and those on encoders."""
    for log in map(logging.getLogger, ("study", "boundlab.models.tabular")):
        log.addHandler(_HANDLER)
        log.setLevel(logging.INFO)
        log.propagate = False


def reserve_out(bundle: Path | None) -> None:
    """Keep other commands from making this bundle until ours ends, or stop if one is at it."""
    from study.storage.output_dir import reserve

    if bundle:
        _RESERVED.enter_context(reserve(bundle))


def _drop_output() -> None:
    """Or Python would try again to write what is left, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
        _drop_output()
        status = 141
    except MemoryError:
        print("error: out of memory. Take fewer rows or columns, or a larger machine.", file=sys.stderr)
        status = 2
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        _drop_output()
        what = error.filename or "the output"
        print(f"error: cannot write all of {what}: {error.strerror}. Free some space.", file=sys.stderr)
        status = 2
    finally:
        _RESERVED.close()
    gc.freeze()  # or the exit spends as long again on them
    sys.exit(status)
