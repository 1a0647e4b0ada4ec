"""The layer whose weights are random in a certified classifier."""

import torch
from torch import Tensor, nn


class Vote(nn.Module):
    """Logits = sum of weight x a member's log-probabilities, + bias. Rows have shape (members, classes)."""

    def __init__(self, *, members: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(members))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, x: Tensor) -> Tensor:
        return self.weight @ x + self.bias
