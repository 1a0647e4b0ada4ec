"""A sum of decision trees, as arrays of nodes."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

_WALKS_AT_ONCE = 2**16
_LEVELS_AT_ONCE = 4  # between two looks for the walks that have reached a leaf


class Trees(nn.Module):
    """A row goes from each root to `child[node, x[feature] > threshold]`, until a node is its own child.

    Its leaves' values, laid end to end, are dealt in turn to the `scored` classes and added to `base`. With
    `logarithm` the sums are probabilities, and otherwise logits.
    """

    roots: Tensor
    feature: Tensor
    threshold: Tensor
    child: Tensor
    value: Tensor
    scored: Tensor
    base: Tensor

    def __init__(self, *, shapes: Mapping[str, Sequence[int]], logarithm: bool) -> None:
        super().__init__()
        self._logarithm = logarithm
        for name in ("roots", "feature", "threshold", "child", "value", "scored", "base"):
            self.register_buffer(name, torch.empty(shapes[name]))

    def forward(self, x: Tensor) -> Tensor:
        sums = []
        for block in x.split(max(1, _WALKS_AT_ONCE // len(self.roots))):
            values = self.value.index_select(0, self._leaves(block))
            sums.append(values.view(len(block), -1, len(self.scored)).sum(1))
        scores = self.base.repeat(len(x), 1).index_add_(1, self.scored, torch.cat(sums))
        return scores.log() if self._logarithm else scores

    def _leaves(self, x: Tensor) -> Tensor:
        node, cells, children = self.roots.repeat(len(x)), x.flatten(), self.child.flatten()
        leaves, walk = node.clone(), torch.arange(len(node), device=x.device)
        start = (walk // len(self.roots) * x.shape[1]).to(node.dtype)
        while len(node):
            first = node
            for _ in range(_LEVELS_AT_ONCE):
                cell = cells.index_select(0, self.feature.index_select(0, node).add_(start))
                right = cell > self.threshold.index_select(0, node)
                before, node = node, children.index_select(0, (2 * node).add_(right))
            leaves.index_copy_(0, walk, node)
            # A child comes after its parent, so this ends even if the arrays were edited into a circle.
            going = ((node != before) & (node > first)).nonzero()[:, 0]
            node, walk, start = (part.index_select(0, going) for part in (node, walk, start))
        return leaves
