"""What training minimises: a loss on the rows and, for a distribution, a charge for its KL."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from boundlab.bounds.quadratic import quadratic_bound, quadratic_tangent


class Rows(NamedTuple):
    """Inputs and their class numbers."""

    x: Tensor
    y: Tensor


class Minibatch(NamedTuple):
    """A minibatch. After mixup each row has a second label, `other`, with weight 1 - `share`."""

    x: Tensor
    y: Tensor
    other: Tensor | None = None
    share: float = 1.0

    def cross_entropy(self, logits: Tensor, p_min: float = 0.0) -> Tensor:
        """Return each run's mean loss, from logits of shape (runs, classes, rows).

        With `p_min`, probabilities count as at least that and the loss is scaled into [0, 1].
        """
        log_p = logits.log_softmax(1)

        def loss(labels: Tensor) -> Tensor:
            picked = log_p.gather(1, labels.expand(len(logits), 1, -1))[:, 0]
            if p_min:
                return picked.clamp(min=math.log(p_min)).mean(1) / math.log(p_min)
            return -picked.mean(1)

        if self.other is None:
            return loss(self.y)
        return self.share * loss(self.y) + (1 - self.share) * loss(self.other)


@dataclass(frozen=True)
class Quadratic:
    """f_quad: the PAC-Bayes-quadratic bound on the bounded cross-entropy."""

    delta: float = 0.025
    p_min: float = 1e-5

    def __call__(self, batch: Minibatch, logits: Tensor, kl: Tensor, rows: int) -> Tensor:
        return quadratic_bound(batch.cross_entropy(logits, self.p_min), kl, rows, self.delta)

    def tangent(self, loss: float, kl: float, rows: int) -> tuple[float, float, float]:
        """Return the value, and its derivatives in the loss and in the KL."""
        return quadratic_tangent(loss, kl, rows, self.delta)


@dataclass(frozen=True)
class BayesByBackprop:
    """f_bbb: the cross-entropy plus KL / rows (Blundell et al., 2015)."""

    p_min: ClassVar[float] = 0.0

    def __call__(self, batch: Minibatch, logits: Tensor, kl: Tensor, rows: int) -> Tensor:
        return batch.cross_entropy(logits) + kl / rows

    def tangent(self, loss: float, kl: float, rows: int) -> tuple[float, float, float]:
        """Return the value, and its derivatives in the loss and in the KL."""
        return loss + kl / rows, 1.0, 1 / rows


@dataclass(frozen=True)
class Function:
    """Any f(loss, kl, n, delta) of the bounded cross-entropy. It gets one run's numbers at a time."""

    function: Callable[[Tensor, Tensor, int, float], Tensor]
    delta: float = 0.025
    p_min: float = 1e-5

    def __call__(self, batch: Minibatch, logits: Tensor, kl: Tensor, rows: int) -> Tensor:
        runs = zip(batch.cross_entropy(logits, self.p_min), kl.expand(len(logits)), strict=True)
        # The zeros give both a gradient, whether or not the function uses them.
        return torch.stack([self.function(*run, rows, self.delta).reshape(()) + 0 * sum(run) for run in runs])

    def tangent(self, loss: float, kl: float, rows: int) -> tuple[float, float, float]:
        """Return the value, and its derivatives in the loss and in the KL."""
        given = [torch.tensor(number, requires_grad=True) for number in (loss, kl)]
        with torch.enable_grad():
            value = self.function(given[0], given[1], rows, self.delta)
        at_loss, at_kl = torch.autograd.grad(value, given, materialize_grads=True)
        return value.item(), at_loss.item(), at_kl.item()


Objective = Quadratic | BayesByBackprop | Function
