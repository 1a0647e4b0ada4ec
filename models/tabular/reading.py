"""How a table's cells became values. A model keeps it, and reads new rows in the same way."""

import shlex
from dataclasses import dataclass, field
from typing import Literal

from pydantic import ConfigDict


@dataclass(frozen=True)
class Reading:
    """What the values alone no longer show.

    Attributes:
        types: The types that the user stated.
        units: What stood beside a column's numbers, such as $ or kg.
        marks: What a point or a comma meant in the numbers, where that was not a decimal point.
        orders: The columns whose dates were read day-first or month-first.
        layout: All of the input columns, if the user dropped some.
        mixed: The columns of text that would be of this kind, number or date, but for some stray cells. The
            rows that a model learns from decide, so that no other row shapes it.
        encoder: The pretrained encoders that the user chose: auto, none, or names between commas. With None,
            images are as under auto, and text as under none.
    """

    __pydantic_config__ = ConfigDict(strict=True, extra="forbid")

    types: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    marks: dict[str, Literal["decimal", "thousands"]] = field(default_factory=dict)
    orders: dict[str, str] = field(default_factory=dict)
    layout: list[str] = field(default_factory=list)
    mixed: dict[str, str] = field(default_factory=dict)
    encoder: str | None = field(default=None, repr=False)  # stored keys hash the repr

    def with_unit(self, column: str) -> str:
        """Return a column's name, as an axis has it. A percentage has become a share."""
        return f"{column} ({unit})" if (unit := self.units.get(column, "%")) != "%" else column


def type_flag(column: object, kind: str) -> str:
    """Return the option that gives a column a type."""
    return f"--type {shlex.quote(f'{column}={kind}')}"
