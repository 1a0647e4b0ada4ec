"""Rows that may not be independent: the one guard behind every claim.

`guard` looks for copies, groups and an order in time, and returns the `Design` that keeps a bound true.
"""

from boundlab.models.guard.choosing import guard
from boundlab.models.guard.design import Design
from boundlab.models.guard.sampling import Sampling

__all__ = ["Design", "Sampling", "guard"]
