"""What the search chooses among: a kind of member, and its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from boundlab.models.streams import stream_seed


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, whole if both are. A range that excludes 0 is searched in logarithms."""

    low: float
    high: float

    @property
    def whole(self) -> bool:
        """Whether it holds whole numbers only."""
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def logarithmic(self) -> bool:
        """Whether ratios matter, not differences."""
        return self.low > 0


Space = Mapping[str, Range | tuple[Any, ...]]
"""Each setting's range, or its few choices."""


@dataclass(frozen=True)
class Recipe:
    """How to learn one member."""

    kind: str
    settings: Mapping[str, Any]


class Proposer(Protocol):
    """Suggests recipes. It hears each trial's loss in the order of the trials, and None for a failure."""

    def propose(self, fixed: Recipe | None) -> Recipe:
        """Start the next trial, with `fixed` if it is given."""

    def hear(self, number: int, loss: float | None) -> None:
        """Learn how a trial ended."""


class Mutations:
    """Proposes one of the best recipes so far, with a third of its settings drawn afresh."""

    def __init__(self, spaces: Mapping[str, Space], seed: int) -> None:
        self._spaces, self._source = spaces, np.random.default_rng(stream_seed(seed, "proposals"))
        self._recipes: list[Recipe] = []
        self._losses: dict[int, float] = {}

    def propose(self, fixed: Recipe | None) -> Recipe:
        self._recipes.append(fixed or self._mutant())
        return self._recipes[-1]

    def hear(self, number: int, loss: float | None) -> None:
        if loss is not None:
            self._losses[number] = loss

    def _mutant(self) -> Recipe:
        best = sorted(self._losses, key=self._losses.__getitem__)[:4] or [0]
        parent = self._recipes[self._source.choice(best)]
        space = self._spaces[parent.kind]
        names = self._source.permutation(list(space))[: math.ceil(len(space) / 3)].tolist()
        return Recipe(parent.kind, {**parent.settings, **{name: self._draw(space[name]) for name in names}})

    def _draw(self, values: Range | tuple[Any, ...]) -> Any:
        if isinstance(values, tuple):
            return values[self._source.integers(len(values))]
        share, low, high = self._source.random(), values.low, values.high
        value = low * (high / low) ** share if values.logarithmic else low + (high - low) * share
        return round(value) if values.whole else value
