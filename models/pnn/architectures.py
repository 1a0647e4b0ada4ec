"""A bare head, and the networks of Pérez-Ortiz et al. (2021). All take flat rows and return logits."""

import torch
from torch import nn

from boundlab.models.pnn.randomness import generator


def linear(inputs: int, classes: int) -> nn.Module:
    """Return one dense layer. It has no symmetry to break, so its weights start at 0."""
    layer = nn.Linear(inputs, classes)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return nn.Sequential(layer)


def fcn(inputs: int, classes: int, *, width: int = 100, depth: int = 2, dropout: float = 0) -> nn.Module:
    """Return a fully connected network with `depth` hidden layers."""
    layers: list[nn.Module] = []
    for fan_in in [inputs] + [width] * (depth - 1):
        layers += [nn.Linear(fan_in, width), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(width, classes))


def cnn4(image_shape: tuple[int, int, int], classes: int, *, dropout: float = 0) -> nn.Module:
    """Return two 3x3 convolutions, a 2x2 max-pool and two dense layers, for (channels, height, width)."""
    channels, height, width = image_shape
    return nn.Sequential(
        nn.Unflatten(1, image_shape),
        nn.Conv2d(channels, 32, 3),
        nn.ReLU(inplace=True),
        nn.Dropout2d(dropout),
        nn.Conv2d(32, 64, 3),
        nn.MaxPool2d(2),  # commutes with the ReLU, which then has a quarter of the work
        nn.ReLU(),
        nn.Dropout2d(dropout),
        nn.Flatten(),
        nn.Linear(64 * ((height - 4) // 2) * ((width - 4) // 2), 128),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(128, classes),
    )


def initialise(module: nn.Module, seed: int) -> nn.Module:
    """Draw weights from N(0, 1 / fan-in), cut at two deviations, and zero the biases."""
    source = generator(seed, "initial weights", torch.device("cpu"))
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            std = layer.weight[0].numel() ** -0.5
            nn.init.trunc_normal_(layer.weight, std=std, a=-2 * std, b=2 * std, generator=source)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return module
