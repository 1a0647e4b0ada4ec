"""The errors of the platform."""

from boundlab.models.errors import InputError, unknown

__all__ = ["InputError", "LaterFormatError", "check_version", "unknown"]


class LaterFormatError(InputError):
    """Something was stored by a later release."""


def check_version(what: object, version: int, latest: int) -> None:
    """Refuse something that a later release stored."""
    if version > latest:
        raise LaterFormatError(f"{what} has format {version}, from a later Boundlab. Upgrade to read it.")
