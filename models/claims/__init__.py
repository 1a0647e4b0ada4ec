"""Claims about a model: what is measured, on which rows, and with what bound.

A `Measure` turns rows into numbers, `judge` bounds those within one budget, and a `Claim` words the result.
"""

from boundlab.models.claims import kinds  # noqa: F401 (defining a measure makes it known)
from boundlab.models.claims.claim import About, Claim
from boundlab.models.claims.measure import Measure, Scored

__all__ = ["About", "Claim", "Measure", "Scored"]
