"""The rival for networks: our architectures, built from bayesian-torch's layers."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from bayesian_torch.layers import Conv2dReparameterization, LinearReparameterization
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from boundlab.models.pnn.network import Gaussian, Network


class _Summing:
    """Its layers return the KL's mean over the weights, and a bound needs the sum."""

    def kl_div(self, mean: Tensor, *others: Tensor) -> Tensor:
        return super().kl_div(mean, *others) * mean.numel()


class _Linear(_Summing, LinearReparameterization):
    pass


class _Convolution(_Summing, Conv2dReparameterization):
    pass


class Bayesian(nn.Module):
    """A chain whose posterior starts at its prior, `start`."""

    def __init__(self, network: Network, start: Gaussian) -> None:
        super().__init__()
        mean, scale = network.named(start.mean), network.named(start.scale)
        self.layers = nn.ModuleList()
        for name, plain in network.module.named_children():
            if isinstance(plain, nn.Linear):
                layer = _Linear(plain.in_features, plain.out_features)
            elif isinstance(plain, nn.Conv2d):
                layer = _Convolution(plain.in_channels, plain.out_channels, plain.kernel_size[0])
            else:
                layer = copy.deepcopy(plain)
            for part, _ in plain.named_parameters():
                centre, spread = mean[f"{name}.{part}"], scale[f"{name}.{part}"]
                own = "kernel" if centre.dim() > 2 else part
                getattr(layer, f"mu_{own}").data.copy_(centre)
                getattr(layer, f"rho_{own}").data.copy_(spread.expm1().log())
                getattr(layer, f"prior_{part}_mu").copy_(centre)
                getattr(layer, f"prior_{part}_sigma").copy_(spread)
            self.layers.append(layer)
        self.to(network.device).eval()

    def forward(self, x: Tensor, with_kl: bool) -> tuple[Tensor, Tensor]:
        kl = x.new_zeros(())
        for layer in self.layers:
            if not isinstance(layer, _Summing):
                x = layer(x)
            elif with_kl:
                x, part = layer(x)
                kl = kl + part
            else:
                x = layer(x, return_kl=False)
        return x, kl

    def mean(self) -> Tensor:
        """Return the means in our flat order."""
        return torch.cat(
            [value.detach().flatten() for name, value in self.named_parameters() if "mu_" in name]
        )


@contextmanager
def given_noise(noise: Tensor) -> Iterator[None]:
    """Make the layers draw these numbers, so that their step can be compared with ours."""

    class Feed(TorchFunctionMode):
        used = 0

        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is not Tensor.normal_:
                return function(*args, **(kwargs or {}))
            start, self.used = self.used, self.used + args[0].numel()
            return args[0].copy_(noise[start : self.used].view_as(args[0]))

    with Feed():
        yield
