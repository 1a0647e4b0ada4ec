"""A convolution and the 2x2 max-pool after it as one layer, whose backward pass is pooled.c."""

import copy
import ctypes
from collections import OrderedDict
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d

from boundlab.models.compiler import compiled
from boundlab.models.pnn.network import Network

_SOURCE = Path(__file__).with_name("pooled.c")
_FLOATS = 96  # that it takes at once from a line of a patch


def with_pooled_convolutions(network: Network) -> Network:
    """Return a chain on a CPU with those of its layers joined that can be. It shares all else."""
    module, weights = network.module, network.initial.mean
    if type(module) is not nn.Sequential or not weights.is_cpu or weights.dtype != torch.float32:
        return network
    layers = OrderedDict(module.named_children())
    pairs = [(first, second) for first, second in pairwise(layers) if _joins(layers[first], layers[second])]
    if not (pairs and len(layers) == len(module) and compiled(_SOURCE)):
        return network
    for first, second in pairs:
        layers[first], layers[second] = _Pooled(layers[first]), nn.Identity()
    joined = copy.copy(network)
    joined.module = nn.Sequential(layers)
    return joined


def _joins(first: nn.Module, second: nn.Module) -> bool:
    if type(first) is not nn.Conv2d or first.in_channels * first.kernel_size[0] % _FLOATS:
        return False
    plain = nn.Conv2d(first.in_channels, first.out_channels, first.kernel_size[0], device="meta")
    return (repr(first), repr(second)) == (repr(plain), repr(nn.MaxPool2d(2)))


class _Pooled(nn.Module):
    def __init__(self, convolution: nn.Module) -> None:
        super().__init__()
        self.weight, self.bias = convolution.weight, convolution.bias

    def forward(self, x: Tensor) -> Tensor:
        return _Function.apply(x, self.weight, self.bias)


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        pooled, winners = max_pool2d(conv2d(x, weight, bias), 2, return_indices=True)
        context.save_for_backward(x, weight, winners)
        return pooled.contiguous()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        x, weight, winners = (each.permute(0, 2, 3, 1).contiguous() for each in context.saved_tensors)
        gradient = gradients[0].contiguous()
        at_x, at_weight, library = torch.zeros_like(x), torch.zeros_like(weight), compiled(_SOURCE)
        assert library
        library.pooled_backward(
            *map(ctypes.c_int64, (*x.shape, *weight.shape[:2])),
            *(ctypes.c_void_p(each.data_ptr()) for each in (x, weight, gradient, winners, at_x, at_weight)),
        )
        return at_x.permute(0, 3, 1, 2), at_weight.permute(0, 3, 1, 2), gradient.sum((0, 2, 3))
