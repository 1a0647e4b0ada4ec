"""What every method provides: a value to maximise, and a bracket and a posterior when that is over."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from boundlab.bounds.gp.likelihood import rounding_allowance
from boundlab.models.gp.blockwise import MemoryBudget
from boundlab.models.gp.methods import is_sampled
from boundlab.models.gp.posterior import Posterior
from boundlab.models.gp.prior import Prior
from boundlab.models.gp.settings import FitSettings


@dataclass(frozen=True)
class Problem:
    """Standardised rows in a random order, and the prior that is being fitted to them.

    Attributes:
        witness: An earlier conclusion's, whose choices are then taken instead of made.
        late: Says when conjugate gradients must make do with the solution that they have.
        penalty: Nats that training takes from its objective. They are no part of the bracket.
        groups: Each row's group, if training should predict a row from the other groups alone.
        widening: What the kernel and the noise are multiplied by when training is over.
    """

    prior: Prior
    x: Tensor
    y: Tensor
    settings: FitSettings
    witness: Mapping[str, Tensor] = field(default_factory=dict)
    late: Callable[[], bool] = bool  # these give False and 0, and unlike lambdas can be pickled
    penalty: Callable[[], Tensor | float] = float
    groups: Tensor | None = None
    widening: float = 1.0

    @property
    def is_sampled(self) -> bool:
        """Whether it has so many rows that only a sample is scored. The "unit" start takes them all."""
        return self.settings.start == "auto" and is_sampled(self.settings.method, len(self.x))

    @property
    def is_conditional(self) -> bool:
        """Whether Vecchia's likelihood alone sets the hyperparameters, and the method only brackets."""
        return self.is_sampled or self.groups is not None

    def units(self, last: int) -> int:
        """Count the independent ones among so many rows at the end."""
        return min(last, len(self.x)) if self.groups is None else len(self.groups[-last:].unique())

    @property
    def budget(self) -> MemoryBudget:
        return MemoryBudget(self.settings.memory_mib, self.x.device)

    def allowance(self, solution: Tensor, quadratic: Tensor | float = 0.0) -> Tensor:
        """Return the nats by which an end of the bracket, with this quadratic term, moves outwards."""
        prior, x = self.prior, self.x
        rounding = rounding_allowance(
            prior.variances(x), prior.noise, solution.detach(), prior.entry_errors(x)
        )
        moved = prior.displacement(x)  # K is within a factor (1 + moved)^2 of that of the unrounded rows.
        return rounding + moved * (1 + moved / 2) * (len(x) + torch.as_tensor(quadratic).abs())


@dataclass(frozen=True)
class Conclusion:
    """lower <= LML <= upper in nats, with the exact value or an estimate where the method has one.

    `witness` holds the tensors from which the bracket and the posterior can be built again, and `allowance`
    is about how far each end was moved outwards for rounding.
    """

    lower: float
    upper: float
    posterior: Posterior
    allowance: float
    witness: Mapping[str, Tensor] = field(default_factory=dict)
    exact: float = math.nan
    estimate: float = math.nan
    cg_slack: float = 0.0


class Objective(ABC):
    """`cg_steps` counts the conjugate-gradient steps of all calls since it was last set to zero."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.cg_steps = 0

    @abstractmethod
    def __call__(self) -> Tensor:
        """Return the differentiable objective at the present parameters, in nats."""

    @abstractmethod
    def conclude(self) -> Conclusion:
        """Return the bracket and posterior at the present parameters, leaving training as it was."""

    def parameters(self) -> list[Tensor]:
        return [p for p in self.problem.prior.parameters() if p.requires_grad]

    def refresh(self, worthwhile: float) -> bool:
        """Redo any discrete choices if that gains more than `worthwhile` nats, and say whether it did."""
        return False
