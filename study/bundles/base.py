"""What every kind of bundle has: a description of its table, findings, and one error for bad content."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from models.bundle import BundleError
from study.data.dataset import Dataset
from study.errors import InputError


@dataclass
class Findings:
    """What a verification found, as clauses."""

    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def check(self, claim: str, *objections: str | bool | None) -> bool:
        """Record the claim as passed, or else the objections that are texts. Say whether it passed."""
        reasons = [objection for objection in objections if isinstance(objection, str)]
        (self.failed if reasons else self.passed).extend(reasons or [claim])
        return not reasons


def describe_data(dataset: Dataset) -> dict[str, Any]:
    """Say which table a bundle is about, and how to read it again."""
    target = {"target": dataset.target.name, "target_position": dataset.target_position}
    return asdict(dataset.description) | target


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever malformed content makes go wrong into a BundleError."""
    try:
        yield
    except (BundleError, InputError):
        raise
    except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise BundleError(f"its content is malformed: {reason}") from None
