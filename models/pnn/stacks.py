"""One step of SGD for many runs at once. `reference` has the same steps for one run, written plainly.

Row i of every tensor belongs to run i, and no operation crosses rows, so one run's NaN stays its own.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Minibatch, Objective
from boundlab.models.pnn.passes import LANES, stacked_forward
from boundlab.models.pnn.schedule import Descent

_BETA2 = 0.999


class PointStack:
    """Plain networks that learn by cross-entropy."""

    def __init__(self, network: Network, starts: Sequence[Gaussian], descents: Sequence[Descent]) -> None:
        self.network = network
        self._forward = stacked_forward(network)
        self._mean = _padded([start.mean for start in starts], 0)
        self._velocity = torch.zeros_like(self._mean)
        self._buffers = {name: torch.stack([s.buffers[name] for s in starts]) for name in starts[0].buffers}
        self._lr = self._mean.new_tensor([[descent.lr] for descent in descents])
        self._momentum = self._mean.new_tensor([[descent.momentum] for descent in descents])
        self._adam, self._steps = descents[0].adam, 0
        self._squares: dict[str, Tensor] = {}

    def step(self, batch: Minibatch) -> dict[str, Tensor]:
        """Take a step, and return what each run measured before it."""
        logits, backward = self._forward(self._mean, self._buffers, batch.x)
        logits = logits.detach().requires_grad_()
        loss = batch.cross_entropy(logits)
        self._descend(
            "mean", self._mean, self._velocity, backward(torch.autograd.grad(loss.sum(), logits)[0])
        )
        return {"objective": loss.detach()}

    def snapshot(self) -> list[Gaussian]:
        """Return a copy of each run's weights."""
        size = self.network.size
        return [
            Gaussian(
                mean[:size].clone(),
                self._scale(run)[:size],
                {name: value[run].clone() for name, value in self._buffers.items()},
            )
            for run, mean in enumerate(self._mean)
        ]

    def _scale(self, run: int) -> Tensor:
        return torch.zeros_like(self._mean[run])

    def _descend(self, name: str, value: Tensor, velocity: Tensor, gradient: Tensor) -> None:
        if not self._adam:
            torch.addcmul(gradient, velocity, self._momentum, out=velocity)
            value.addcmul_(velocity, self._lr, value=-1)
            return
        self._steps += name == "mean"
        gradient[:, self.network.size :] = 0  # Adam would blow the padding's rounding errors up to full steps
        squares = self._squares.setdefault(name, torch.zeros_like(value))
        velocity.mul_(self._momentum).addcmul_(gradient, 1 - self._momentum)
        squares.mul_(_BETA2).addcmul_(gradient, gradient, value=1 - _BETA2)
        spread = (squares / (1 - _BETA2**self._steps)).sqrt_().add_(1e-8)
        rate = self._lr / (1 - self._momentum.double() ** self._steps).to(value.dtype)
        value.addcmul_(torch.div(velocity, spread, out=spread), rate, value=-1)


class GaussianStack(PointStack):
    """Distributions that learn by a pathwise gradient, with scale = softplus(rho).

    Each step draws one noise vector for all runs. The KL's gradient is in closed form.
    """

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
        super().__init__(network, starts, descents)
        self._objective, self._rows, self._source = objective, rows, noise
        self._kl_weight = self._mean.new_tensor([descent.kl_weight for descent in descents])
        self._rho = _padded([start.scale for start in starts], 1).expm1().log()
        self._rho_velocity = torch.zeros_like(self._rho)
        self._anchor_mean = _padded([anchor.mean for anchor in anchors], 0)
        self._anchor_scale = _padded([anchor.scale for anchor in anchors], 1)
        self._noise = torch.zeros_like(self._mean[0])
        # Allocating these at each step would cost as much as the arithmetic.
        self._scratch = [torch.empty_like(self._mean) for _ in range(5)]

    def step(self, batch: Minibatch) -> dict[str, Tensor]:
        slope, scale, shift, ratio, weights = self._scratch
        torch.sigmoid(self._rho, out=slope)  # d scale / d rho
        torch.neg(slope, out=scale).log1p_().neg_()  # softplus, for the price of one logarithm
        torch.sub(self._mean, self._anchor_mean, out=shift).div_(self._anchor_scale)
        torch.div(scale, self._anchor_scale, out=ratio)
        # Twice the KL sums shift^2 + ratio^2 - 1 - 2 ln ratio. In powers of ratio - 1, float32 is enough.
        excess = torch.sub(ratio, 1, out=weights)
        squares = torch.linalg.vector_norm(shift, dim=1) ** 2 + torch.linalg.vector_norm(excess, dim=1) ** 2
        kl = (squares / 2 + excess.sum(1) - excess.log1p_().sum(1)).requires_grad_()

        self._noise[: self.network.size].normal_(generator=self._source)
        torch.addcmul(self._mean, scale, self._noise, out=weights)
        logits, backward = self._forward(weights, self._buffers, batch.x)
        logits = logits.detach().requires_grad_()
        value = self._objective(batch, logits, self._kl_weight * kl, self._rows)
        at_logits, at_kl = torch.autograd.grad(value.sum(), (logits, kl))
        gradient, at_kl = backward(at_logits), at_kl[:, None]

        at_mean = torch.addcmul(gradient, shift.div_(self._anchor_scale), at_kl, out=shift)
        self._descend("mean", self._mean, self._velocity, at_mean)
        at_scale = ratio.div_(self._anchor_scale).sub_(scale.reciprocal_()).mul_(at_kl)
        self._descend(
            "rho", self._rho, self._rho_velocity, at_scale.addcmul_(gradient, self._noise).mul_(slope)
        )
        return {"objective": value.detach(), "kl": kl.detach()}

    def state(self, run: int) -> Tensor:
        """Return what a run needs to go on: its means, rhos, their velocities, and Adam's squares."""
        return torch.stack([part[run, : self.network.size] for part in self._state()])

    def restore(self, states: Sequence[Tensor], steps: int, first: Minibatch) -> None:
        """Go on from the states that this many steps left. `first` was the first step's batch."""
        self._steps = steps
        self._squares = {name: torch.zeros_like(self._mean) for name in ("mean", "rho") if self._adam}
        for part, rows in zip(self._state(), torch.stack(list(states), 1), strict=True):
            part[:, : self.network.size] = rows

    def _state(self) -> list[Tensor]:
        return [self._mean, self._rho, self._velocity, self._rho_velocity, *self._squares.values()]

    def _scale(self, run: int) -> Tensor:
        return softplus(self._rho[run])


def _padded(vectors: Sequence[Tensor], value: float) -> Tensor:
    # A remainder after the last whole SIMD register would go through scalar code, which rounds differently.
    return pad(torch.stack(list(vectors)), (0, -len(vectors[0]) % LANES), value=value)
