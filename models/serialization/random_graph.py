"""A traced module whose weights are to be drawn, as a bundle's random network."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from boundlab.models.serialization.graph import Graph


class RandomGraph(Graph):
    """`learnt` names the tensors that are random, in the order of the flat weights. The others are stored."""

    def __init__(self, *, learnt: Sequence[str], **layout: Any) -> None:
        super().__init__(**layout)
        slots = {name: slot for slot, name in layout["names"].items()}
        for slot in map(slots.__getitem__, learnt):
            del self._buffers[slot]
            self.register_parameter(slot, nn.Parameter(torch.empty(layout["shapes"][slot])))
        self._steps = _with_dense_layers(self._steps, self._result, self._parameters)

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([self._row(row) for row in x])


def _with_dense_layers(steps: list[Any], result: Any, weights: Mapping[str, Any]) -> list[Any]:
    """Undo the tracer's splitting of dense layers, so that the sampler can draw their pre-activations."""
    turned = {
        number: arguments[0]
        for number, (name, arguments, _) in enumerate(steps)
        if name == "permute.default" and arguments[1] == [1, 0] and arguments[0]["value"] in weights
    }
    for number, (name, arguments, keywords) in enumerate(steps):
        if name in ("addmm.default", "mm.default") and not keywords and arguments[-1]["value"] in turned:
            *bias, rows, weight = arguments
            steps[number] = ["linear", [rows, turned[weight["value"]], bias[0] if bias else None], {}]
    still_read = repr([steps, result])
    unread = {number for number in turned if repr({"value": number}) not in still_read}
    return [["getitem", [[None], 0], {}] if number in unread else step for number, step in enumerate(steps)]
