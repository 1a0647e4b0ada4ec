"""What every encoder does, and how the encoders are found."""

import importlib
import pkgutil
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple, Self

import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from boundlab.models.tabular import encoders
from boundlab.models.tabular.columns import LOST_IN_CSV
from boundlab.models.tabular.pretrained.checkpoint import Checkpoint, Modality, chosen
from boundlab.models.tabular.reading import Reading

MOST_DEVIATIONS = 1e4
"""Keeps a wild value within float32, where it would otherwise become infinite."""


class Input(NamedTuple):
    """One of a model's inputs: its name and, if it is a time, the days that one unit of it stands for.

    Its `origin` is "encoder" for a pretrained network's feature, and "words" for a word's count.
    """

    name: str
    days: float = 0
    origin: str = ""


@dataclass(frozen=True)
class Task:
    """What a table is encoded for.

    Attributes:
        classes: Whether the target holds labels, and not a quantity.
        pooled: Whether the columns are pixels, and so share one mean and deviation.
        gaps: The words that must mean what a missing value does.
    """

    reading: Reading = field(default_factory=Reading)
    classes: bool = False
    pooled: bool = False
    gaps: frozenset[str] = LOST_IN_CSV

    @cached_property
    def chosen(self) -> Callable[[str, Modality], Checkpoint | None]:
        """Finds a pretrained encoder, or says that there is none, once for all of the table's columns."""
        return cache(chosen)


class Encoder(BaseModel):
    """Turns `columns` of one kind into numbers. Its fields are all that it learnt, and are stored as JSON.

    `accepts` and `fit` see only rows that the model may learn from. `encode` must take any row, a missing
    value included, and give it the same finite numbers whatever other rows come with it.
    """

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    kind: ClassVar[str]
    """Its name in `--type`, in `describe` and in a bundle."""
    rank: ClassVar[int] = 10
    """A higher rank is offered a column first, and its inputs come later."""
    joint: ClassVar[bool] = False
    """Whether one encoder takes all the columns of its kind. Otherwise each has its own."""
    finding: ClassVar[str] = ""
    """What the user hears of such columns, if more than the name of their kind."""

    columns: list[str]

    @property
    def cells(self) -> str:
        """The kind as which its columns are read."""
        return self.kind

    @classmethod
    def accepts(cls, column: pd.Series, task: Task) -> bool:
        """Say whether a column is of this kind, where the user stated none."""
        return False

    @classmethod
    def fit(cls, table: pd.DataFrame, task: Task) -> Self:
        """Learn from a table that has only its columns."""
        return cls(columns=list(table.columns))

    @classmethod
    def findings(cls, table: pd.DataFrame) -> dict[str, list[str]]:
        """Return what the user should hear about the columns of this kind, with the columns concerned."""
        return {cls.finding or f"Read as {cls.kind}": list(table.columns)}

    @abstractmethod
    def encode(self, table: pd.DataFrame) -> NDArray[Any]:
        """Return a row of numbers for each row of a table that has its columns, among others."""

    def unscaled(self, table: pd.DataFrame) -> NDArray[Any]:
        """Encode the rows for a model that standardises its inputs itself."""
        return self.encode(table)

    def identity(self, table: pd.DataFrame) -> NDArray[Any]:
        """Return numbers by which a row is known again. They are the same to the last bit on any machine."""
        return self.encode(table)

    def unseen(self, table: pd.DataFrame) -> tuple[pd.Series, str] | None:
        """Return any cells that it takes for missing though they are not, and a sentence on what it knows."""
        return None

    @cached_property
    def inputs(self) -> list[Input]:
        """What it makes of a row."""
        return [Input(self.columns[0])] * self.encode(pd.DataFrame(None, [0], self.columns)).shape[1]


def encoder_kinds() -> dict[str, type[Encoder]]:
    """Return every kind of encoder by its name, the highest rank first."""
    _import_all()
    found = Encoder.__subclasses__()
    found += [each for base in found for each in base.__subclasses__()]
    return {each.kind: each for each in sorted(found, key=lambda each: -each.rank) if "kind" in vars(each)}


@cache
def _import_all() -> None:
    for module in pkgutil.iter_modules(encoders.__path__, f"{encoders.__name__}."):
        importlib.import_module(module.name)
