"""The parts of a result's account."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Line = tuple[str, str, str]
"""A figure's name, its value, and a remark."""


@dataclass(frozen=True)
class Bar:
    """A rate, as it was measured and as it is bounded. `upper` says from which side."""

    name: str
    estimate: float | None
    bound: float
    upper: bool
    text: str
    count: str


@dataclass(frozen=True)
class Account:
    """`promise` leads, and the `claims` complete it.

    `findings` must be read, and `assumptions` say what it rests on.
    """

    title: str
    promise: str
    claims: Sequence[str] = ()
    findings: Sequence[str] = ()
    assumptions: Sequence[str] = ()
    warnings: Sequence[str] = ()
    figures: Sequence[Line] = ()
    footnote: str = ""
    bars: Sequence[Bar] = ()
    failed: bool = False


def data_lines(data: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Say which table a result is about, given a bundle's data.json."""
    labels = (
        [("Labels", ", ".join(map(str, data["labels"][:30])) + ", ..." * (len(data["labels"]) > 30))]
        if "labels" in data
        else []
    )
    others = f"{data['columns']:,} other column{'s' * (data['columns'] != 1)}"
    return [
        ("Table", f"{data['name']}, with {data['rows']:,} rows and {others}"),
        ("Target", str(data["target"])),
        *labels,
        ("Fingerprint", data["fingerprint"]),
    ]
