"""What a user may claim, and require."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import pandas as pd

from boundlab.models.errors import InputError, unknown
from boundlab.models.tabular.columns import label_codes

_KINDS = ("error", "recall", "precision")


@dataclass(frozen=True)
class Claim:
    """A rate to bound. `label` is a place among the labels."""

    kind: str
    label: int | None = None

    @classmethod
    def parse(cls, text: str, labels: Sequence[Any]) -> Self:
        """Read error, recall:LABEL or precision:LABEL."""
        kind, colon, label = (part.strip() for part in text.partition(":"))
        if kind not in _KINDS:
            raise InputError(unknown("claim", kind, ["error", "recall:LABEL", "precision:LABEL"]))
        if (kind == "error") == bool(colon):
            raise InputError(
                f"the claim {text!r} is not allowed. Write error, recall:LABEL or precision:LABEL."
            )
        return cls(kind, find_label(label, labels) if colon else None)

    def text(self, labels: Sequence[Any]) -> str:
        """Undo `parse`."""
        return self.kind if self.label is None else f"{self.kind}:{labels[self.label]}"


@dataclass(frozen=True)
class Requirement:
    """A claim, and the `level` that its bound must reach."""

    claim: Claim
    level: float

    @classmethod
    def parse(cls, text: str, labels: Sequence[Any]) -> Self:
        """Read recall:LABEL>=0.8, precision:LABEL>=80% or error<=0.05."""
        parts = re.fullmatch(r"(.*)([<>])=\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", text, re.DOTALL)
        claim = Claim.parse(parts[1], labels) if parts else None
        if not (parts and claim) or (parts[2] == "<") != (claim.kind == "error"):
            raise InputError(
                f"the requirement {text!r} is not allowed. Write 'recall:LABEL>=0.8', 'precision:LABEL>=0.8' "
                "or 'error<=0.05', in quotes."
            )
        if not 0 < (level := float(Decimal(parts[3]) / (100 if parts[4] else 1))) < 1:
            raise InputError(f"the level in {text!r} must lie between 0 and 1: no rows can prove perfection.")
        return cls(claim, level)

    @property
    def mistakes(self) -> float:
        """The largest rate of mistakes that it allows."""
        return self.level if self.claim.kind == "error" else float(1 - Decimal(repr(self.level)))


@dataclass(frozen=True)
class ClaimOptions:
    """What the user asked for, as they wrote it. `by`, `group` and `time` name columns."""

    claims: Sequence[str] = ()
    require: str | None = None
    by: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    confidence: float = 0.965

    def __post_init__(self) -> None:
        for name in ("claims", "by"):
            value = getattr(self, name)
            object.__setattr__(
                self, name, [*dict.fromkeys([value] if isinstance(value, str) else value or ())]
            )
        if not 0 < self.confidence < 1:
            raise InputError(f"confidence must be between 0 and 1, not {self.confidence!r}.")
        if self.group and self.time:
            raise InputError("--group and --time cut the rows in different ways. Choose one.")

    @property
    def delta(self) -> float:
        """The chance allowed for any claim to be wrong."""
        return float(1 - Decimal(repr(float(self.confidence))))

    @property
    def any(self) -> bool:
        """Whether more than the overall error is asked for."""
        return bool(self.claims or self.require or self.by or self.group or self.time)

    def requirement(self, labels: Sequence[Any]) -> Requirement | None:
        """Return the requirement, if there is one."""
        return Requirement.parse(self.require, labels) if self.require else None

    def wanted(self, labels: Sequence[Any]) -> list[Claim]:
        """Return the claims, with the requirement's own first."""
        required = [requirement.claim] if (requirement := self.requirement(labels)) else []
        return list(
            dict.fromkeys([*required, *(Claim.parse(text, labels) for text in self.claims or ["error"])])
        )


def find_label(text: object, labels: Sequence[Any]) -> int:
    """Return the place of the label that the user means."""
    if (place := int(label_codes(pd.Series([text], dtype=object), labels)[0])) < 0:
        raise InputError(unknown("label", text, map(str, labels)))
    return place
