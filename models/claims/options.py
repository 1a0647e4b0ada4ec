"""What a user may claim, require and check."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from decimal import Decimal
from typing import Any, Self

from boundlab.models.claims import kinds
from boundlab.models.claims.measure import Measure, Side, Terms
from boundlab.models.errors import InputError

_CAN_BE_REQUIRED = (kinds.Recall, kinds.Precision, kinds.FalsePositiveRate, kinds.Error)
_NUMBER = r"[-+]?(?:[0-9]*\.?[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"


@dataclass(frozen=True)
class Requirement:
    """A measure, and the `level` that its bound on one `side` must reach."""

    measure: Measure
    side: Side
    level: float
    text: str

    @classmethod
    def parse(cls, text: str, terms: Terms) -> Self:
        """Read such as recall:LABEL>=0.8, precision:LABEL>=80% or mae<=1500."""
        if not (parts := re.fullmatch(rf"(.*)([<>])=\s*({_NUMBER})\s*(%?)\s*", text, re.DOTALL)):
            raise InputError(
                f"{text!r} is not allowed. Write 'recall:LABEL>=0.8' or 'error<=0.05', in quotes."
            )
        measure, level = Measure.parse(parts[1], terms), float(Decimal(parts[3]) / (100 if parts[4] else 1))
        if not (span := measure.span())[0] < level < span[1]:
            raise InputError(
                f"the level in {text!r} must lie between {span[0]:g} and {span[1]:g}: no rows can prove "
                "perfection."
            )
        return cls(measure, "upper" if parts[2] == "<" else "lower", level, text)

    @property
    def mistakes(self) -> float:
        """The largest rate of mistakes that it allows."""
        low, level, high = (Decimal(repr(float(x))) for x in sorted([*self.measure.span(), self.level]))
        return float((level - low if self.side == "upper" else high - level) / (high - low))

    def allows(self, value: float | None) -> bool:
        """Say whether a bound, or an estimate, reaches the level."""
        return value is not None and (value <= self.level if self.side == "upper" else value >= self.level)


@dataclass(frozen=True)
class ClaimOptions:
    """What the user asked for, as they wrote it. `by`, `gap`, `group` and `time` name columns.

    Attributes:
        attempt: Its number in the ledger of this table.
    """

    claims: Sequence[str] = ()
    require: Sequence[str] | None = ()
    by: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    confidence: float = 0.965
    independent: bool = False
    checks: Sequence[str] = ()
    gap: Sequence[str] = ()
    costs: Sequence[str] = ()
    cap: float | None = None
    range: Sequence[float] | None = None
    attempt: int = 1

    def __post_init__(self) -> None:
        for name in ("claims", "require", "by", "checks", "gap", "costs"):
            given = getattr(self, name)
            object.__setattr__(
                self, name, [*dict.fromkeys([given] if isinstance(given, str) else given or ())]
            )
        if self.range is not None:
            object.__setattr__(self, "range", _range(self.range))
        if not 0 < self.confidence < 1:
            raise InputError(f"confidence must be between 0 and 1, not {self.confidence!r}.")

    @classmethod
    def among(cls, parameters: Mapping[str, Any]) -> Self:
        """Take its own from an estimator's parameters."""
        return cls(**{each.name: parameters[each.name] for each in fields(cls) if each.name in parameters})

    def to_json(self) -> dict[str, Any]:
        """Return it as a summary keeps it, where a single requirement is a text."""
        required: Sequence[str | None] = self.require or [None]
        return asdict(self) | {"require": required if len(required) > 1 else required[0]}

    @property
    def reading(self) -> dict[str, Any]:
        """What the user says of the rows, for the guard."""
        return {"group": self.group, "time": self.time, "independent": self.independent}

    @property
    def beside_requirements(self) -> bool:
        """Whether the user asks for any claim that is not required."""
        return bool(self.claims or self.by or self.checks or self.gap or self.costs)

    @property
    def any(self) -> bool:
        """Whether more than the overall error is asked for."""
        return bool(self.beside_requirements or self.require or self.group or self.time)

    @property
    def names_claims(self) -> bool:
        """Whether it says what to claim, and does not leave that to the default."""
        return bool(self.claims or self.require or self.checks or self.costs or self.cap is not None)

    def check_quantities(self, *others: type[Measure]) -> None:
        """Refuse what is about neither a predicted quantity nor one of the `others`."""
        names = (re.split("[:<>]", str(text))[0].strip() for text in (*self.claims, *self.checks))
        named = {Measure.known.get(name, Measure) for name in names} - {*others}
        unfit = any((kind.target, kind.reads) != ("quantity", "answer") for kind in named)
        if unfit or self.require or self.costs or not self.names_claims:
            raise InputError(
                "the model predicts a quantity. Give --claim 'mae' with --cap, the largest error that "
                "matters, or --claim 'within:X'. Its intervals come from a fit with --coverage."
            )

    def columns(self, names: Sequence[Any]) -> list[Any]:
        """Return those of a table's columns that the options name, in any letter case."""
        named = [column_and_bins(text, names)[0] for text in (*self.by, *self.gap)]
        wanted = {name.strip().casefold() for name in (*named, self.group, self.time) if name}
        return [name for name in names if str(name).casefold() in wanted]

    def terms(self, labels: Sequence[Any] | None) -> Terms:
        """Return what the measures need beside their own text."""
        return Terms(labels, self.cap, self.range, self.costs)

    def requirements(self, labels: Sequence[Any] | None) -> list[Requirement]:
        """Return the requirements, with those first that a threshold is picked for."""
        found = [Requirement.parse(text, self.terms(labels)) for text in self.require or ()]
        for each in found:
            if not isinstance(each.measure, _CAN_BE_REQUIRED) or each.side not in each.measure.sides:
                raise InputError(
                    f"no threshold is picked for {each.text!r}. Require 'recall:LABEL>=0.8', "
                    "'precision:LABEL>=0.8', 'fpr:LABEL<=0.1' or 'error<=0.05', in quotes, or test it with "
                    "--check instead."
                )
        return sorted(found, key=lambda each: (_CAN_BE_REQUIRED.index(type(each.measure)), each.mistakes))

    def requirement(self, labels: Sequence[Any] | None) -> Requirement | None:
        """Return the one that says what the threshold does: it gives its label, or with none it abstains."""
        return next(iter(self.requirements(labels)), None)

    def limits(self, labels: Sequence[Any] | None) -> list[Requirement]:
        """Return the requirements and then the checks."""
        return self.requirements(labels) + [Requirement.parse(t, self.terms(labels)) for t in self.checks]

    def wanted(self, labels: Sequence[Any] | None) -> list[Measure]:
        """Return all measures that are claimed, with the requirements' own first."""
        usual = (
            ["cost"] if self.costs else ["mae"] if self.cap is not None else [] if self.checks else ["error"]
        )
        claimed = [Measure.parse(text, self.terms(labels)) for text in self.claims or usual]
        required = [each.measure for each in self.requirements(labels)]
        found = list(dict.fromkeys([*required, *claimed, *(each.measure for each in self.limits(labels))]))
        if len({measure.target for measure in found} - {None}) > 1:
            raise InputError("some of the claims need classes as the target, and others a quantity. Choose.")
        for flag, given, kind in (
            ("--cost", self.costs, kinds.Cost),
            ("--cap", self.cap, kinds.AbsoluteError),
            ("--range", self.range, kinds.Mean),
        ):
            if given and not any(isinstance(measure, kind) for measure in found):
                raise InputError(f"{flag} is for the claim {kind.usage}. Add that, or drop it.")
        return found


def column_and_bins(text: str, columns: Iterable[str] = ()) -> tuple[str, list[float]]:
    """Read COLUMN, or COLUMN:18,40,65 unless one of the `columns` is called just that."""
    name, _, edges = text.rpartition(":")
    try:
        return (text, []) if text in columns or not name else (name, sorted({*map(float, edges.split(","))}))
    except ValueError:
        return text, []


def _range(given: str | Sequence[float]) -> list[float]:
    try:
        low, high = map(float, given.split(":") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise InputError(f"--range needs the least and the greatest value, as in 0:10, not {given!r}.")
    return [low, high]
