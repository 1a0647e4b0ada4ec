"""step.c, and the memory that it works in: a network's padded weights, and a batch with its signals."""

import ctypes
import math
from collections.abc import Sequence
from ctypes import c_double, c_int64, c_void_p
from functools import reduce
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from boundlab.models.compiler import compiled
from boundlab.models.pnn.network import Network
from boundlab.models.pnn.objectives import Minibatch

_SPARSE_SHARE = 0.3  # of the entries. With fewer off the background, it pays to skip the rest.


class Sparse(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("starts", "places", "values")),
        *((name, c_int64) for name in ("height", "depth")),
    )


class Shared(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("layers", "size", "rows")),
        *((name, c_void_p) for name in ("widths", "x", "y", "other")),
        ("share", c_double),
        ("background", c_void_p),
        *((name, Sparse) for name in ("by_row", "by_input")),
        *((name, c_void_p) for name in ("noise", "weights", "gradient")),
        *((name, c_void_p) for name in ("signals", "errors", "turned", "masks")),
    )


class RunStruct(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("mean", "rho", "mean_velocity", "rho_velocity")),
        *((name, c_void_p) for name in ("anchor_mean", "anchor_precision")),
        *((name, c_double) for name in ("lr", "momentum", "kl", "loss")),
    )


def library() -> ctypes.CDLL | None:
    """Return the compiled step, or None if it cannot be built here."""
    if (built := compiled(Path(__file__).with_name("step.c"))) is None:
        return None
    shared, run = ctypes.POINTER(Shared), ctypes.POINTER(RunStruct)
    built.compress.argtypes = [shared]
    built.forward.argtypes = [shared, run, c_double]
    built.backward.argtypes = [shared, run, c_double, c_double]
    built.point_step.argtypes = [shared, run]
    return built


class Layout:
    """Where step.c keeps each flat weight: `places` points there, and `sources` back or past the end."""

    def __init__(self, network: Network, lanes: int) -> None:
        numbered = network.named(torch.arange(network.size))
        layers = [
            torch.cat([numbered[f"{name}.weight"].T, numbered[f"{name}.bias"][None]])
            for name, layer in network.module.named_children()
            if isinstance(layer, nn.Linear)
        ]
        padded = [pad(layer, (0, -layer.shape[1] % lanes), value=network.size) for layer in layers]
        self.lanes, self.strides = lanes, [layer.shape[1] for layer in padded]
        self.widths = [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]
        if [len(layer) - 1 for layer in layers] != self.widths[:-1]:
            raise ValueError("each layer needs as many inputs as the one before it has outputs")
        self.sources = torch.cat([layer.flatten() for layer in padded])
        self.places, self.size = self.sources.argsort()[: network.size], len(self.sources)

    def packed(self, flat: Tensor, padding: float) -> Tensor:
        return pad(flat, (0, 1), value=padding).index_select(0, self.sources)

    def unpacked(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self.places)


class Workspace:
    """The memory behind `shared`, for batches like the `first` and no larger."""

    def __init__(self, layout: Layout, first: Minibatch, built: ctypes.CDLL) -> None:
        x, band, self._widths, self._library = first.x, built.band(), layout.widths, built
        self.most_rows, inputs = x.shape
        self._owned: list[Tensor] = []
        scratch = torch.zeros(3, layout.size)
        self.noise, own = scratch[0], self._own

        def signals() -> int:
            return own(torch.tensor([own(torch.zeros(len(x) + 1, stride)) for stride in layout.strides]))

        def sparse(height: int, depth: int) -> Sparse:
            entries, parts = x.numel() + inputs, height * math.ceil(depth / band)
            starts, places = (torch.zeros(size, dtype=torch.int32) for size in (parts + 1, entries))
            return Sparse(own(starts), own(places), own(torch.zeros(entries)))

        turned = max(map(math.prod, zip(layout.strides, layout.widths[2:], strict=False)), default=0)
        self.shared = shared = Shared(len(layout.strides), layout.size // layout.lanes)
        shared.widths, shared.turned = own(torch.tensor(layout.widths)), own(torch.zeros(turned))
        shared.noise, shared.weights, shared.gradient = addresses(scratch)
        shared.signals, shared.errors = signals(), signals()
        self._masks = [torch.zeros(len(x), stride) for stride in layout.strides[:-1]]
        self._masked = torch.zeros(len(layout.strides), dtype=torch.int64)
        shared.masks = self._masked.data_ptr()
        background = x.median(0).values
        if (x != background).float().mean() < _SPARSE_SHARE and x.numel() < 2**30:
            shared.background = own(background)
            shared.by_row, shared.by_input = sparse(len(x), inputs), sparse(inputs, len(x))

    def load(self, batch: Minibatch, dropouts: Sequence[Sequence[nn.Dropout]]) -> None:
        """Show a batch to C, and draw each hidden layer's mask as the module itself would."""
        shared, widths = self.shared, self._widths
        other = batch.y if batch.other is None else batch.other
        x, *labels = self._batch = [tensor.contiguous() for tensor in (batch.x, batch.y, other)]
        for y in labels:  # C would read past the end where torch raises.
            if (x.dtype, y.dtype, x.shape) != (torch.float32, torch.int64, (*y.shape, widths[0])):
                raise ValueError(f"a batch needs {widths[0]} float32 inputs and an int64 label in each row")
            if y.min() < 0 or y.max() >= widths[-1]:
                raise ValueError(f"each row needs a label from 0 to {widths[-1] - 1}")
        shared.x, shared.y, shared.other = (tensor.data_ptr() for tensor in self._batch)
        shared.rows, shared.share = len(x), batch.share
        if shared.background:
            self._library.compress(shared)
        for layer, (mask, own) in enumerate(zip(self._masks, dropouts, strict=True)):
            factors = [
                drop(torch.ones(len(x), widths[layer + 1])) for drop in own if drop.training and drop.p
            ]
            if factors:
                mask[: len(x), : widths[layer + 1]] = reduce(torch.mul, factors)
            self._masked[layer] = mask.data_ptr() if factors else 0

    def _own(self, tensor: Tensor) -> int:
        self._owned.append(tensor)
        return tensor.data_ptr()


def addresses(rows: Tensor) -> list[int]:
    """Return where each row starts."""
    return [row.data_ptr() for row in rows]
