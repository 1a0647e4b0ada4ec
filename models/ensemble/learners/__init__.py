"""The kinds of member. A learner turns rows and settings into a stored network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from boundlab.models.pnn.objectives import Rows
from boundlab.models.sampler import Space
from boundlab.models.serialization import Stored


@dataclass(frozen=True)
class OwnModel:
    """The user's module, the operations that one row costs it, and its traced graph."""

    module: nn.Module
    flops: float
    graph: Stored


@dataclass(frozen=True)
class Problem:
    """What a learner knows beside its rows. `centre` and `spread` undo the standardising of the inputs.

    `cuts` are the places at which the search's rows may be parted, where they come in groups. `linear` lets a
    linear model be a member. `origins` has each input's, as `Input` names them, if any is an encoder.
    """

    inputs: int
    classes: int
    image_shape: tuple[int, int, int] | None = None
    own: OwnModel | None = None
    centre: Sequence[float] = ()
    spread: Sequence[float] = ()
    cuts: Sequence[int] = ()
    linear: bool = False
    origins: Sequence[str] = ()

    @property
    def views(self) -> tuple[str, ...]:
        """What a member may read of a text that has both an encoder's features and word counts."""
        return ("all", "encoder", "words") if "words" in self.origins else ()

    @property
    def is_embedded(self) -> bool:
        """Whether an encoder and word counts give all inputs. Trees are slow and weak on those."""
        return bool(self.origins) and all(self.origins)

    def read_by(self, settings: "Settings") -> list[int]:
        """Return the places of the inputs that a member reads."""
        unread = {"encoder": "words", "words": "encoder"}.get(settings.get("reads"))
        return [place for place, origin in enumerate(self.origins or [""] * self.inputs) if origin != unread]


@dataclass(frozen=True)
class Lesson:
    """One fit. An `effort` below 1 shortens it in proportion, so that it fits the time."""

    problem: Problem
    rows: Rows
    effort: float
    seed: int


Settings = Any


@dataclass(frozen=True)
class Learner:
    """One kind of member.

    Attributes:
        space: Its settings. It is empty where the kind does not suit the problem.
        starts: Settings that are tried before the search proposes any.
        seconds: An estimate of a fit at full effort on one laptop core, given the number of rows.
        varies: Whether fits with other seeds differ enough to be worth a vote each.
    """

    space: Callable[[Problem], Space]
    starts: Callable[[Problem], list[dict[str, Any]]]
    seconds: Callable[[Settings, Problem, int], float]
    fit: Callable[[Settings, Lesson], Stored]
    varies: bool = True
