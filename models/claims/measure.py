"""What a claim can be about. Every measure is a ratio E a / E b of two numbers that each row gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from boundlab.bounds.certificate import round_down, round_up
from boundlab.models.errors import InputError, unknown
from boundlab.models.tabular.columns import label_codes

Codes = NDArray[np.int64]
Floats = NDArray[np.float64]
Side = Literal["lower", "upper"]

NO_ANSWER, WRONG, STRANGE = -1, -2, -3
"""What a model that abstains says, what one says that gives none of the labels, and a label that it lacks."""


@dataclass(frozen=True, eq=False)
class Scored:
    """Some rows, as a measure sees them.

    Attributes:
        truth, said: The target and the model's answer: places among the labels, or quantities.
        values: The scores and columns that measures read, under each measure's `key`.
        groups: A number for each row's group, if they come in groups.
        sizes: The rows of each group, also those that `take` has left out.
    """

    truth: NDArray[Any]
    said: NDArray[Any]
    values: Mapping[str, Floats] = field(default_factory=dict)
    groups: Codes | None = None
    sizes: Codes | None = None

    def take(self, places: Codes) -> Self:
        """Keep some of the rows."""
        values = {key: each[places] for key, each in self.values.items()}
        groups = None if self.groups is None else self.groups[places]
        return replace(self, truth=self.truth[places], said=self.said[places], values=values, groups=groups)


@dataclass(frozen=True)
class Terms:
    """What the user stated beside the claims. Without `labels`, a measure can be worded but not counted."""

    labels: Sequence[Any] | None = None
    cap: float | None = None
    range: Sequence[float] | None = None
    costs: Sequence[str] = ()


@dataclass(frozen=True)
class Measure:
    """A kind of claim. Defining a subclass with a `usage` lets users ask for it.

    Attributes:
        usage: How it is written, such as recall:LABEL. What follows the colon is its `argument`.
        sides: The bounds that a user wants of it.
        reads: The model's `answer`, its `score` for the label, the half width of its `interval`, or the
            `column` that the argument names.
        target: Whether it needs `classes` or a `quantity` as the target, if either.
        is_share: Whether it is printed as a percentage.
        is_paired: Whether its b is the same for any model, which makes two models' difference tighter.
        wording: Its sentence, with {bound} ("at most 5%"), {rows}, {target} and {argument}.
    """

    usage: ClassVar[str] = ""
    title: ClassVar[str] = ""
    sides: ClassVar[tuple[Side, ...]] = ("upper",)
    reads: ClassVar[Literal["answer", "score", "interval", "column"]] = "answer"
    target: ClassVar[Literal["classes", "quantity"] | None] = "classes"
    is_share: ClassVar[bool] = True
    is_paired: ClassVar[bool] = False
    wording: ClassVar[str] = ""
    known: ClassVar[dict[str, type["Measure"]]] = {}

    argument: str = ""
    terms: Terms = field(default=Terms(), compare=False)

    def __init_subclass__(cls) -> None:
        if vars(cls).get("usage"):
            Measure.known[cls.usage.partition(":")[0]] = cls

    @staticmethod
    def parse(text: str, terms: Terms) -> "Measure":
        """Read a claim as the user writes it."""
        name, colon, argument = (part.strip() for part in text.partition(":"))
        if (kind := Measure.known.get(name)) is None:
            raise InputError(unknown("claim", name, [each.usage for each in Measure.known.values()]))
        if (":" in kind.usage) != bool(argument) or (colon and not argument):
            raise InputError(f"the claim {text!r} is not allowed. Write {kind.usage}.")
        if kind.usage.endswith(":LABEL") and terms.labels is not None:
            argument = str(terms.labels[find_label(argument, terms.labels)])
        found = kind(argument, terms)
        found.span()  # which refuses a claim whose terms are missing
        return found

    def shares(self, rows: Scored) -> tuple[ArrayLike, ArrayLike]:
        """Return each row's a and b, with 0 <= a <= b <= 1. b is its weight in the claim, often 0 or 1."""
        raise NotImplementedError

    def span(self) -> tuple[float, float]:
        """Return what the ratios 0 and 1 stand for, in the user's units."""
        return 0, 1

    def units(self, rows: Scored) -> tuple[Floats, Floats]:
        """Return a and b of each independent unit. A group has its sums over the number of its rows."""
        a, b = (np.broadcast_to(np.asarray(each, float), len(rows.truth)) for each in self.shares(rows))
        if rows.groups is None or rows.sizes is None:
            return a, b
        sizes = rows.sizes.clip(min=1)
        tops, bottoms = (np.bincount(rows.groups, each, len(sizes)) / sizes for each in (a, b))
        return np.minimum(tops, bottoms), bottoms

    def estimate(self, rows: Scored, a: Floats, b: Floats) -> float:
        """Return the ratio as these rows have it, given their units."""
        return float(a.sum() / b.sum())

    def conditions(self) -> str:
        """Return the terms that its sentence must keep."""
        return ""

    @property
    def text(self) -> str:
        """Undo `parse`."""
        return self.usage.partition(":")[0] + (f":{self.argument}" if self.argument else "")

    @property
    def key(self) -> str:
        """The name of what it reads among the rows' `values`."""
        return f"{self.reads}:{self.argument}"

    @property
    def label(self) -> int | None:
        """The place of its label, if it is about one."""
        labels = self.terms.labels if self.usage.endswith(":LABEL") else None
        return None if labels is None else [str(label) for label in labels].index(self.argument)

    def show(self, value: float, side: Side | None = None) -> str:
        """Print a value. A bound is rounded to its safe side."""
        places = 4 if self.is_share or not value else max(0, 3 - math.floor(math.log10(abs(value))))
        rounded = {"upper": round_up, "lower": round_down, None: round}[side](value, places)  # type: ignore[operator]
        return f"{rounded:.2%}" if self.is_share else f"{rounded:,.{places}f}"


def find_label(text: object, labels: Sequence[Any]) -> int:
    """Return the place of the label that the user means."""
    if text in (spelt := [str(label) for label in labels]):
        return spelt.index(str(text))
    if (place := int(label_codes(pd.Series([text], dtype=object), labels)[0])) < 0:
        raise InputError(unknown("label", text, map(str, labels)))
    return place
