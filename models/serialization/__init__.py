"""Networks as data: a kind, a layout in JSON, and tensors. That is how bundles and workers pass them.

A released layout must keep computing the same function. For another one, add a kind.
"""

import pkgutil
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn

_KINDS = {
    "cnn4": "boundlab.models.pnn.architectures:cnn4",
    "convolutional": "boundlab.models.serialization.convolutional:Convolutional",
    "dense": "boundlab.models.serialization.dense:Dense",
    "fcn": "boundlab.models.pnn.architectures:fcn",
    "gaussians": "boundlab.models.serialization.gaussians:Gaussians",
    "graph": "boundlab.models.serialization.graph:Graph",
    "linear": "boundlab.models.pnn.architectures:linear",
    "random-graph": "boundlab.models.serialization.graph:RandomGraph",
    "trees": "boundlab.models.serialization.trees:Trees",
    "vote": "boundlab.models.serialization.dense:Vote",
}


@dataclass(frozen=True, eq=False)
class Stored:
    """A network from rows to logits. `layout` holds the arguments that build it."""

    kind: str
    layout: dict[str, Any]
    tensors: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, kind: str, layout: dict[str, Any], module: nn.Module) -> Self:
        """Keep the module's present weights."""
        return cls(
            kind, layout, {name: value.cpu().contiguous() for name, value in module.state_dict().items()}
        )

    def blank(self) -> nn.Module:
        """Return the module with no memory behind its tensors."""
        with torch.device("meta"):
            return pkgutil.resolve_name(_KINDS[self.kind])(**self.layout).eval()

    def build(self) -> nn.Module:
        """Return the module, frozen at the stored weights."""
        module = self.blank().requires_grad_(False)
        module.load_state_dict(self.tensors, assign=True)
        return module

    def zeroed(self) -> nn.Module:
        """Return the module with its stored buffers, and zeros for the weights that are to be drawn."""
        module = self.blank().to_empty(device="cpu")
        for value in module.parameters():
            nn.init.zeros_(value)
        for name, _ in list(module.named_buffers()):
            module.register_buffer(name, self.tensors[name])
        return module
