"""What a verification is given, and what it finds."""

from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd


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
