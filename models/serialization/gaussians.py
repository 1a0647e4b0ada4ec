"""A Gaussian for each class, which reaches further along a few directions of its own."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

_SHARPNESS = 20  # the vote rescales it
_LEAST_DISTANCE = 1e-3


class Gaussians(nn.Module):
    """The inputs that it `reads`, less their `mean`, are multiplied by `whitening`.

    With d that point less a class's centre and V its `directions`, the distance is |d|^2 - |Vd|^2. The logit
    falls with its logarithm, as in Student's distribution, so that a wild row is not sure of any class.
    """

    reads: Tensor
    mean: Tensor
    whitening: Tensor
    centres: Tensor
    directions: Tensor
    base: Tensor

    def __init__(self, *, shapes: Mapping[str, Sequence[int]]) -> None:
        super().__init__()
        for name in ("reads", "mean", "whitening", "centres", "directions", "base"):
            self.register_buffer(name, torch.empty(shapes[name]))

    def forward(self, x: Tensor) -> Tensor:
        points = (x.index_select(1, self.reads) - self.mean) @ self.whitening
        along = torch.einsum("rf,cdf->rcd", points, self.directions)
        along -= torch.einsum("cf,cdf->cd", self.centres, self.directions)
        whole = (
            points.square().sum(1, keepdim=True) - 2 * points @ self.centres.T + self.centres.square().sum(1)
        )
        return self.base - _SHARPNESS * (whole - along.square().sum(2)).clamp(min=_LEAST_DISTANCE).log()
