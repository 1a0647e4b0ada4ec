"""The dense layers of a certified classifier: a member behind a fixed encoding, and the vote."""

import torch
from torch import Tensor, nn


class Dense(nn.Module):
    """Each of the `pieces` rises from 0 to 1 along a stretch of one column (Gorishniy et al., 2022).

    `features` says what the layers get: `bins` the pieces, `ranks` each column's pieces summed to its rank,
    and `standard` the inputs, softly clipped.
    """

    column: Tensor
    low: Tensor
    length: Tensor
    mass: Tensor
    offset: Tensor

    def __init__(
        self,
        *,
        inputs: int,
        features: str,
        pieces: int,
        width: int,
        depth: int,
        classes: int,
        dropout: float = 0,
        input_dropout: float = 0,
    ) -> None:
        super().__init__()
        self._features = features if pieces else "standard"
        self.register_buffer("column", torch.zeros(pieces, dtype=torch.int64))
        for name, size in {"low": pieces, "length": pieces, "mass": pieces, "offset": inputs}.items():
            self.register_buffer(name, torch.zeros(size))
        sizes = [pieces if self._features == "bins" else inputs, *[width] * depth]
        layers: list[nn.Module] = [_Dropout(input_dropout)]
        for fan_in in sizes[:-1]:
            layers += [nn.Linear(fan_in, width), nn.ReLU(), _Dropout(dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(sizes[-1], classes))

    def encode(self, x: Tensor) -> Tensor:
        """Return what the first layer gets."""
        if self._features == "standard":
            return x / (1 + (x / 4).square()).sqrt()
        pieces = x.index_select(1, self.column).sub_(self.low).div_(self.length).clamp_(0, 1)
        if self._features == "bins":
            return pieces.sub_(0.5)
        return 3 * self.offset.repeat(len(x), 1).index_add_(1, self.column, pieces.mul_(self.mass))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(self.encode(x))


class _Dropout(nn.Dropout):
    """Dropout that takes eight masks from each random number: on a CPU, drawing them is most of a step."""

    def forward(self, x: Tensor) -> Tensor:
        dropped = round(256 * self.p)
        if not (self.training and dropped):
            return x
        bits = torch.empty(x.numel() // 8 + 1, dtype=torch.int64, device=x.device).random_(-(2**63), None)
        kept = bits.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype).sub_(dropped - 1).clamp_(0, 1)
        return x * kept.mul_(256 / (256 - dropped))


class Vote(nn.Module):
    """Logits = sum of weight x a member's log-probabilities, + bias. Rows have shape (members, classes)."""

    def __init__(self, *, members: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(members))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, x: Tensor) -> Tensor:
        return self.weight @ x + self.bias
