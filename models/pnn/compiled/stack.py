"""The stacks, for a dense network on a CPU. Their runs step in turn, each while it is in the cache."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from boundlab.models.pnn.compiled.workspace import Layout, RunStruct, Workspace, addresses, library
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Minibatch, Objective
from boundlab.models.pnn.passes import is_dense
from boundlab.models.pnn.schedule import Descent


def compiles(network: Network) -> bool:
    """Say whether the compiled stacks take this network here."""
    module = network.module
    if network.device.type != "cpu" or network.initial.mean.dtype != torch.float32 or not is_dense(module):
        return False
    kinds = [type(layer) for layer in module.children()]
    chain = [kind for kind in kinds if kind is not nn.Dropout]
    alternates = chain == [nn.Linear, nn.ReLU] * (len(chain) // 2) + [nn.Linear]
    return alternates and kinds[-1] is nn.Linear and library() is not None


class _Compiled:
    def __init__(self, network: Network) -> None:
        built = library()
        assert built
        self.network, self._library, self._layout = network, built, Layout(network, built.lanes())
        self._workspace: Workspace | None = None
        after_each: list[list[nn.Dropout]] = []  # dropout commutes with a ReLU
        for layer in network.module.children():
            if isinstance(layer, nn.Linear):
                after_each.append([])
            elif isinstance(layer, nn.Dropout):
                after_each[-1].append(layer)
        self._dropouts = after_each[:-1]

    def _load(self, batch: Minibatch) -> Workspace:
        if self._workspace is None or len(batch.y) > self._workspace.most_rows:
            self._workspace = Workspace(self._layout, batch, self._library)
        self._workspace.load(batch, self._dropouts)
        return self._workspace


class CompiledPointStack(_Compiled):
    """Takes what `PointStack` takes, but not Adam, and gives the same but for rounding."""

    def __init__(self, network: Network, starts: Sequence[Gaussian], descents: Sequence[Descent]) -> None:
        super().__init__(network)
        self._means = [self._layout.packed(start.mean, 0) for start in starts]
        self._velocities = [torch.zeros_like(mean) for mean in self._means]
        self._runs = [
            RunStruct(mean=m.data_ptr(), mean_velocity=v.data_ptr(), lr=descent.lr, momentum=descent.momentum)
            for m, v, descent in zip(self._means, self._velocities, descents, strict=True)
        ]

    def step(self, batch: Minibatch) -> dict[str, Tensor]:
        """Take a step, and return what each run measured before it."""
        shared = self._load(batch).shared
        for run in self._runs:
            self._library.point_step(shared, run)
        return {"objective": torch.tensor([run.loss for run in self._runs])}

    def snapshot(self) -> list[Gaussian]:
        """Return a copy of each run's weights."""
        return [Gaussian(self._layout.unpacked(mean), torch.zeros(self.network.size)) for mean in self._means]


class CompiledStack(_Compiled):
    """Takes what `GaussianStack` takes, but not Adam, and gives the same but for rounding."""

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
        super().__init__(network)
        self._descents, self._objective, self._rows, self._source = descents, objective, rows, noise
        layout = self._layout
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
            RunStruct(*addresses(state), descent.lr, descent.momentum)
            for state, descent in zip(self._states, descents, strict=True)
        ]
        self._noise = torch.zeros(network.size + 1)  # the last one is for the padding

    def step(self, batch: Minibatch) -> dict[str, Tensor]:
        """Take a step, and return what each run measured before it."""
        workspace = self._load(batch)
        shared, built, objective = workspace.shared, self._library, self._objective
        self._noise[:-1].normal_(generator=self._source)
        torch.index_select(self._noise, 0, self._layout.sources, out=workspace.noise)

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
        self._workspace = Workspace(self._layout, first, self._library)
        for own, state in zip(self._states, states, strict=True):
            own[:4, self._layout.places] = state
