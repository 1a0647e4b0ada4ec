"""What a verification is given, and what it finds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from boundlab.models.bundle import SUMMARY

UNCHECKED_CLAIMS = (
    "that no model had seen the rows that were scored, and that the claims were chosen beforehand",
    "that the rows, or their groups, are independent draws from the distribution that you care about",
)


class Table(Protocol):
    """The table that a bundle was made from."""

    @property
    def inputs(self) -> pd.DataFrame: ...
    @property
    def target(self) -> pd.Series: ...


@dataclass
class Findings:
    """What a verification found, as clauses. A claim that is `restated` holds only in its new words."""

    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    restated: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check(self, claim: str, *objections: str | bool | None) -> bool:
        """Record the claim as passed, or else the objections that are texts. Say whether it passed."""
        reasons = [objection for objection in objections if isinstance(objection, str)]
        (self.failed if reasons else self.passed).extend(reasons or [claim])
        return not reasons


def disagreements(found: Mapping[str, Any], stated: Mapping[str, Any], file: str = SUMMARY) -> Iterator[str]:
    """Object to each key of a summary that is not as it is computed again."""
    for name in found:
        if name in stated and name != "warnings" and not _alike(found[name], stated[name]):
            yield f"{file} states {name} that the evidence does not give"


def same_arrays(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Say whether two sets of arrays are equal."""
    return first.keys() == second.keys() and all(
        np.array_equal(first[name], second[name], equal_nan=True) for name in first
    )


def _alike(found: Any, stated: Any) -> bool:
    """Compare what is stated. What is found may have more keys, which a later release has added."""
    if isinstance(found, dict) and isinstance(stated, dict):
        return all(key in found and _alike(found[key], stated[key]) for key in stated)
    if isinstance(found, list) and isinstance(stated, list):
        return len(found) == len(stated) and all(map(_alike, found, stated))
    if isinstance(found, float) and isinstance(stated, int | float):
        return math.isclose(found, stated, rel_tol=1e-6, abs_tol=1e-300)
    return found == stated
