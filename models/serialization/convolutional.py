"""A small convolutional network for images of any size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_WIDEST = 8  # times the first layer's channels


class Convolution(NamedTuple):
    """One layer. `pixels` counts the places of its output."""

    inputs: int
    outputs: int
    kernel: int
    stride: int
    pixels: int


def convolutions(image_shape: Sequence[int], width: int) -> list[Convolution]:
    """Plan the layers: halve the image and double the channels, until at most 4 pixels a side are left."""
    channels, *sides = image_shape
    layers: list[Convolution] = []
    while not layers or max(sides) > 4:
        stride = 2 if layers or max(sides) > 16 else 1
        sides = [math.ceil(side / stride) for side in sides]
        outputs = min(2 * channels, _WIDEST * width) if layers else width
        kernel = 5 if stride == 2 and not layers else 3
        layers.append(Convolution(channels, outputs, kernel, stride, math.prod(sides)))
        if max(sides) > 4:
            layers.append(Convolution(outputs, outputs, 3, 1, math.prod(sides)))
        channels = outputs
    return layers


class Convolutional(nn.Module):
    """Convolutions with BatchNorm, then one dense layer. Rows are flat, in (channel, row, column) order."""

    def __init__(self, *, image_shape: Sequence[int], width: int, classes: int) -> None:
        super().__init__()
        self._shape = tuple(image_shape)
        plan = convolutions(image_shape, width)
        self.layers = nn.Sequential()
        for c in plan:
            convolution = nn.Conv2d(c.inputs, c.outputs, c.kernel, c.stride, c.kernel // 2, bias=False)
            self.layers.extend([convolution, nn.BatchNorm2d(c.outputs), nn.ReLU(inplace=True)])
        self.layers.extend([nn.Flatten(), nn.Linear(plan[-1].outputs * plan[-1].pixels, classes)])

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x.unflatten(1, self._shape).contiguous(memory_format=torch.channels_last))
