"""What is not random in a user's network. The first stage stores it, and all that follows uses that copy.

The user's code may read files, such as a backbone's weights, and those can change while its key does not.
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from boundlab.models.pnn.network import Network
from boundlab.models.pnn.own_module import clause
from boundlab.models.pnn.sampling import Sampler
from boundlab.models.serialization import Stored
from boundlab.models.serialization.graph import trace
from study.families import Output
from study.families.pnn.outputs import gaussian_of


def record(network: Network, x: Tensor) -> Output:
    """Return the network as data, so that exporting needs no code, or else its frozen weights alone."""
    try:
        if not Sampler(network, x[0]).vectorised:
            raise ValueError("what it does depends on the values in a row")
        graph = trace(network.module, x)
    except Exception as error:  # it still trains
        frozen = {f"frozen.{name}": value.numpy() for name, value in _frozen(network).items()}
        return Output(arrays=frozen, notes={"no_graph": clause(error)})
    fixed = {
        slot: t for slot, t in graph.tensors.items() if graph.layout["names"][slot] not in network.shapes
    }
    return Output(
        arrays={f"graph.{slot}": tensor.numpy() for slot, tensor in fixed.items()},
        notes={"graph": graph.layout | {"learnt": list(network.shapes)}},
    )


def frozen_arrays(first: Output) -> dict[str, NDArray[Any]]:
    """Return the arrays that `record` added to a first stage."""
    return {name: value for name, value in first.arrays.items() if name.startswith(("frozen.", "graph."))}


def stored_network(first: Output) -> Stored:
    """Return the recorded network. Buffers, such as BatchNorm's, are as the prior left them."""
    layout, arrays = first.notes["graph"], first.arrays
    slots = {slot: name for slot, name in layout["names"].items() if f"graph.{slot}" in arrays}
    fixed = {slot: arrays.get(f"buffers.{name}", arrays[f"graph.{slot}"]) for slot, name in slots.items()}
    return Stored("random-graph", layout, {slot: torch.tensor(value) for slot, value in fixed.items()})


def restore(network: Network, first: Output, x: Tensor) -> None:
    """Put the recorded weights into a new build, and refuse one that still computes something else."""
    slots = {name: slot for slot, name in first.notes.get("graph", {}).get("names", {}).items()}
    for name, value in _frozen(network).items():
        stored = first.arrays.get(f"graph.{slots[name]}" if name in slots else f"frozen.{name}")
        if stored is not None:
            value.copy_(torch.tensor(stored))
    if not slots:
        return
    prior, recorded = gaussian_of(first), Network(stored_network(first).zeroed())
    with torch.no_grad():
        then = recorded(recorded.named(prior.mean), {}, x)
        now = torch.cat([network(network.named(prior.mean), prior.buffers, row[None]) for row in x])
    if not torch.allclose(now, then, rtol=1e-3, atol=1e-3 * float(then.abs().max())):
        raise ValueError(
            "the network no longer computes what its stored prior did, so something that it reads has "
            "changed. Restore that, or edit the network's code, which makes it a new prior"
        )


def _frozen(network: Network) -> dict[str, Tensor]:
    return {name: value for name, value in network.module.named_parameters() if not value.requires_grad}
