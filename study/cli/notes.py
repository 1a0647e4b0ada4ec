"""Library code logs its remarks under `study`. Commands show them on standard error."""

import logging
import sys


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # as it is now: a progress bar redirects it


_HANDLER = _ToStandardError()


def show_notes() -> None:
    """Print the remarks from now on."""
    log = logging.getLogger("study")
    log.addHandler(_HANDLER)
    log.setLevel(logging.INFO)
    log.propagate = False
