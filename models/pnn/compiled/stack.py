"""`GaussianStack` for a dense network on a CPU. Its runs step in turn, each while it is in the cache."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from models.pnn.compiled.library import RunStruct, Shared, Sparse, library
from models.pnn.network import Network
from models.pnn.objectives import Minibatch, Objective
from models.pnn.passes import is_dense
from models.pnn.schedule import Descent
from models.stochastic.gaussian import Gaussian

_SPARSE_SHARE = 0.3  # of the entries. With fewer off the background, it pays to skip the rest.


def compiles(network: Network, *, dropout: bool) -> bool:
    """Say whether `CompiledStack` takes this network here. `dropout` says whether that would be on."""
    module = network.module
    if network.device.type != "cpu" or network.initial.mean.dtype != torch.float32 or not is_dense(module):
        return False
    active = [
        type(layer) for layer in module.children() if type(layer) is not nn.Dropout or dropout * layer.p
    ]
    return active == [nn.Linear, nn.ReLU] * (len(active) // 2) + [nn.Linear] and library() is not None


class CompiledStack:
    """Takes what `GaussianStack` takes, but no mixed batch, and gives the same but for rounding."""

    def __init__(
        self,
        network: Network,
        starts: Sequence[Gaussian],
        descents: Sequence[Descent],
        *,
        anchors: Sequence[Gaussian],
        objective: Objective,
        rows: int,
        noise: torch.Generator,
    ) -> None:
        built = library()
        assert built
        self.network, self._library = network, built
        self._descents, self._objective, self._rows, self._source = descents, objective, rows, noise
        self._layout = layout = _Layout(network, built.lanes())
        self._states = [
            torch.stack(
                [
                    layout.packed(start.mean, 0),
                    layout.packed(start.scale, 1).expm1().log(),
                    *torch.zeros(2, layout.size),
                    layout.packed(anchor.mean, 0),
                    layout.packed(anchor.scale, 1).reciprocal(),
                ]
            )
            for start, anchor in zip(starts, anchors, strict=True)
        ]
        self._runs = [
            RunStruct(*_addresses(state), descent.lr, descent.momentum)
            for state, descent in zip(self._states, descents, strict=True)
        ]
        self._noise = torch.zeros(network.size + 1)  # the last one is for the padding
        self._workspace: _Workspace | None = None

    def step(self, batch: Minibatch) -> dict[str, Tensor]:
        """Take a step, and return what each run measured before it."""
        x, y, widths = batch.x.contiguous(), batch.y.contiguous(), self._layout.widths
        # C would read past the end where torch raises.
        if (x.dtype, y.dtype, x.shape) != (torch.float32, torch.int64, (*y.shape, widths[0])):
            raise ValueError(f"a batch needs {widths[0]} float32 inputs and an int64 label in each row")
        if batch.other is not None or y.min() < 0 or y.max() >= widths[-1]:
            raise ValueError(f"each row needs one label, from 0 to {widths[-1] - 1}")
        if self._workspace is None or len(y) > self._workspace.most_rows:
            self._workspace = _Workspace(self._layout, x, self._library.band())
        shared, built, objective = self._workspace.shared, self._library, self._objective
        shared.rows, shared.x, shared.y = len(y), x.data_ptr(), y.data_ptr()
        if shared.background:
            built.compress(shared)
        self._noise[:-1].normal_(generator=self._source)
        torch.index_select(self._noise, 0, self._layout.sources, out=self._workspace.noise)

        most, unit = (-math.log(objective.p_min),) * 2 if objective.p_min else (math.inf, 1)
        measured = []
        for run, descent in zip(self._runs, self._descents, strict=True):
            built.forward(shared, run, most)
            value, at_loss, at_kl = objective.tangent(run.loss / unit, descent.kl_weight * run.kl, self._rows)
            built.backward(shared, run, at_loss / unit, at_kl * descent.kl_weight)
            measured.append((value, run.kl))
        return dict(zip(("objective", "kl"), torch.tensor(measured).T, strict=True))

    def snapshot(self) -> list[Gaussian]:
        """Return a copy of each run's weights."""
        flat = self._layout.unpacked
        return [Gaussian(flat(mean), softplus(flat(rho))) for mean, rho, *_ in self._states]

    def state(self, run: int) -> Tensor:
        """Return what a run needs to go on: its means, rhos and their velocities."""
        return torch.stack([self._layout.unpacked(part) for part in self._states[run][:4]])

    def restore(self, states: Sequence[Tensor], steps: int, first: Minibatch) -> None:
        """Go on from these states. The `first` step's batch decides how the first layer rounds."""
        self._workspace = _Workspace(self._layout, first.x.contiguous(), self._library.band())
        for own, state in zip(self._states, states, strict=True):
            own[:4, self._layout.places] = state


class _Layout:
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


class _Workspace:
    """The memory behind `shared`, for batches like `x` and no larger."""

    def __init__(self, layout: _Layout, x: Tensor, band: int) -> None:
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
        shared.noise, shared.weights, shared.gradient = _addresses(scratch)
        shared.signals, shared.errors = signals(), signals()
        background = x.median(0).values
        if (x != background).float().mean() < _SPARSE_SHARE and x.numel() < 2**30:
            shared.background = own(background)
            shared.by_row, shared.by_input = sparse(len(x), inputs), sparse(inputs, len(x))

    def _own(self, tensor: Tensor) -> int:
        self._owned.append(tensor)
        return tensor.data_ptr()


def _addresses(rows: Tensor) -> list[int]:
    return [row.data_ptr() for row in rows]
