"""Any `nn.Module`, seen as a function of one flat vector of weights."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.func import functional_call

from boundlab.models.stochastic.gaussian import Gaussian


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
