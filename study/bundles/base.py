"""What every kind of bundle has: a description of its table, findings, and one error for bad content."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from boundlab.models.bundle import BundleError
from boundlab.models.tabular.fingerprint import json_labels
from boundlab.models.tabular.splits import Positions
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
    return (
        asdict(dataset.description)
        | target
        | {"options": dataset.options.stated, "notes": list(dataset.notes)}
    )


def labels_of(dataset: Dataset) -> tuple[Positions, list[Any]]:
    """Return each row's class number, and the labels in that order as the user wrote them."""
    numbers, classes = pd.factorize(dataset.target.to_numpy(), sort=True)
    return numbers, json_labels(classes)


def describe_classes(dataset: Dataset) -> dict[str, Any]:
    """Say which table a classifier's bundle is about."""
    return describe_data(dataset) | {"labels": labels_of(dataset)[1]}


def check_labels(listed: list[Any], classes: list[Any], findings: Findings) -> bool:
    """Check a bundle's labels against its table's. Parquet's 7 is CSV's 007."""
    stated, found = (
        [str(int(x)) if isinstance(x, str) and x.isdecimal() else str(x).removesuffix(".0") for x in each]
        for each in (listed, classes)
    )
    return findings.check(
        f"its {len(classes):,} labels are the table's, in order",
        stated == found or f"data.json lists the labels {listed[:20]}, but the table has {classes[:20]}",
    )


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
