"""SIGTERM, which a batch system sends at the end of a time slot, as a Ctrl-C that can be told apart."""

import signal


def interrupt_on_sigterm() -> None:
    """Raise KeyboardInterrupt for it, as Ray's waits let no other exception through."""

    def interrupt(number: int, frame: object) -> None:
        signal.signal(number, _ignore)  # a second one must not cut the clearing up short
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)


def was_terminated() -> bool:
    """Say whether it has come."""
    return signal.getsignal(signal.SIGTERM) is _ignore


def _ignore(number: int, frame: object) -> None:
    pass
