"""The errors of the platform."""

from boundlab.models.errors import InputError, unknown
from boundlab.models.files import LaterFormatError, check_version

__all__ = ["InputError", "LaterFormatError", "check_version", "unknown"]
