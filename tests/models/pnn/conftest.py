import pytest
import torch
from torch import nn

from boundlab.models.pnn.architectures import cnn4, fcn, initialise
from boundlab.models.pnn.objectives import Rows

INPUTS, CLASSES = 36, 3


class Reused(nn.Module):
    """Applies one dense layer twice."""

    def __init__(self):
        super().__init__()
        self.first, self.again, self.last = nn.Linear(INPUTS, 2), nn.Linear(2, 2), nn.Linear(2, CLASSES)

    def forward(self, x):
        return self.last(self.again(self.again(self.first(x))))


class Tied(Reused):
    """Also reads a dense layer's weights outside that layer."""

    def forward(self, x):
        return self.last(self.again(self.first(x)) @ self.again.weight)


class OverASequence(Reused):
    """Applies a dense layer to each of several positions."""

    def forward(self, x):
        return self.last(self.again(self.first(x)[:, None].expand(-1, 4, -1)).sum(1))


class Branching(Reused):
    """Looks at its values, which `vmap` cannot follow."""

    def forward(self, x):
        hidden = self.again(self.first(x))
        return self.last(hidden if x.abs().sum() > 0 else -hidden)


def _frozen():
    module = fcn(INPUTS, CLASSES, width=8)
    module[0].requires_grad_(False)
    return module


def _convolution():
    layers = [nn.Unflatten(1, (1, 6, 6)), nn.Conv2d(1, 2, 2), nn.AvgPool2d(5), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(2, CLASSES))


MODULES = {
    "fcn": lambda: fcn(INPUTS, CLASSES, width=8, dropout=0.2),
    "cnn4": lambda: cnn4((1, 6, 6), CLASSES, dropout=0.2),
    "batchnorm": lambda: nn.Sequential(
        nn.Linear(INPUTS, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, CLASSES)
    ),
    "frozen": _frozen,
    "convolution": _convolution,
    "reused": Reused,
    "tied": Tied,
    "sequence": OverASequence,
    "branching": Branching,
}


@pytest.fixture
def module():
    return lambda name: initialise(MODULES[name](), seed=0)


@pytest.fixture
def rows():
    x = torch.randn(101, INPUTS, generator=torch.Generator().manual_seed(0))
    return Rows(x, x[:, :CLASSES].argmax(1))
