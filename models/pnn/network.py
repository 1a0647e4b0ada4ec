"""Any `nn.Module`, seen as a function of one flat vector of weights."""

import copy

import torch
from torch import Tensor, nn
from torch.func import functional_call

from models.stochastic.gaussian import Gaussian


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
        return functional_call(self.module, (weights, buffers), (x,))
