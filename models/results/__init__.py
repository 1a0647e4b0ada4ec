"""What `certify`, `audit` and `regress` return: a class for each kind of bundle. None imports torch."""

from boundlab.models.results.result import Result

__all__ = ["Result"]
