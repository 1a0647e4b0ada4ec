"""Any `nn.Module`, seen as a function of one flat vector of weights, and a distribution over those."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.func import functional_call

from boundlab.bounds.gaussian import gaussian_kl


class DivergedError(ArithmeticError):
    """A run's weights or outputs are no longer finite, so it has no certificate."""


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Independent Gaussians over a network's flat parameters. With scale 0 it is one plain network.

    `buffers` is the state that is not random, such as BatchNorm's statistics. Only a prior may learn it.
    """

    mean: Tensor
    scale: Tensor
    buffers: dict[str, Tensor] = field(default_factory=dict)

    def with_scale(self, scale: float) -> Self:
        """Return the same mean, with one scale for every weight."""
        return replace(self, scale=torch.full_like(self.mean, scale))

    def tensors(self) -> dict[str, Tensor]:
        """Return what is stored of it, beside the buffers."""
        return {"mean": self.mean, "scale": self.scale}

    def deviations(self) -> Tensor:
        """Return each weight's standard deviation."""
        return self.scale

    def draw(self, source: torch.Generator | None) -> Tensor:
        """Draw all the weights."""
        return torch.normal(self.mean, self.scale, generator=source)

    def kl(self, prior: "Gaussian") -> float:
        """Return KL(self || prior), in float64 and over every parameter."""
        if type(prior) is not Gaussian:
            raise ValueError("a prior's weights must be independent")
        if self.buffers.keys() != prior.buffers.keys() or not all(
            torch.equal(value, prior.buffers[name]) for name, value in self.buffers.items()
        ):
            raise ValueError("the KL is infinite: state that is not random differs from the prior's")
        kl = gaussian_kl(self.mean, self.scale, prior.mean, prior.scale)
        if not kl.isfinite():
            raise DivergedError("the KL is not finite")
        return float(kl)


class Network:
    """A private copy of a module that maps a batch of rows to logits.

    The flat vector holds the parameters that require a gradient. The others keep the module's values in
    prior and posterior alike, so they add nothing to the KL.
    """

    def __init__(self, module: nn.Module, device: torch.device | str = "cpu") -> None:
        self.module = copy.deepcopy(module).to(device).eval()
        learnt = {name: value for name, value in self.module.named_parameters() if value.requires_grad}
        if not learnt:
            raise ValueError("the module has no parameter that requires a gradient")
        self.shapes = {name: value.shape for name, value in learnt.items()}
        mean = torch.cat([value.detach().flatten() for value in learnt.values()])
        self.initial = Gaussian(mean, torch.zeros_like(mean), dict(self.module.named_buffers()))
        self.size = len(mean)
        self.device = mean.device
        self._recurrent = mean.is_cuda and any(isinstance(part, nn.RNNBase) for part in module.modules())

    def named(self, flat: Tensor) -> dict[str, Tensor]:
        """View the last axis of `flat` as the module's parameters. Padding at its end is left out."""
        sizes = [shape.numel() for shape in self.shapes.values()]
        *parts, _padding = flat.split([*sizes, flat.shape[-1] - self.size], -1)
        return {
            name: part.view(flat.shape[:-1] + shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def __call__(self, weights: dict[str, Tensor], buffers: dict[str, Tensor], x: Tensor) -> Tensor:
        """Return the logits of the rows `x`, of shape (rows, classes)."""
        # cuDNN's recurrent layers have no backward pass in the mode in which a posterior learns.
        with _without_cudnn() if self._recurrent else nullcontext():
            return functional_call(self.module, (weights, buffers), (x,))


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """Torch's own `cudnn.flags` would also turn TF32 back on."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before
