"""Learning a linear head's narrowed posterior, by descending its expected error itself.

Given a row, the logits are independent Gaussians of one variance, apart from a term that they share. So the
chance of an error is an integral over one number, and training draws no weights.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from boundlab.models.pnn.narrowed import Narrowed, as_flat, as_matrix
from boundlab.models.pnn.network import Gaussian, Network
from boundlab.models.pnn.objectives import Minibatch, Objective, Rows
from boundlab.models.pnn.randomness import seeded
from boundlab.models.pnn.schedule import Descent, Schedule

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_ROWS_FOR_A_DIRECTION = 10  # of those that find the subspace
_ROWS_AT_ONCE = 4096
_TURNS = 4
_LEAST_LOG_SCALE = -4.5  # float32 still tells 1 - scale^2 from 1


def expected_errors(logits: Tensor, variance: Tensor, labels: Tensor) -> Tensor:
    """Return each row's chance of an error, if its logits get independent noise of that variance."""
    margins = (logits.gather(1, labels[:, None]) - logits) / variance.sqrt()[:, None]
    beaten = torch.special.ndtr(logits.new_tensor(_NODES)[:, None, None] + margins.T).clamp(min=1e-6)
    own = torch.arange(logits.shape[1], device=labels.device)[:, None] == labels
    return 1 - logits.new_tensor(_WEIGHTS / _WEIGHTS.sum()) @ beaten.masked_fill(own, 1).log().sum(1).exp()


class Subspace:
    """The `basis` of the directions in which some rows vary most, and each row's `place` in it.

    A row's length changes no answer, so `place` is that of the row at length 1, with `rest` left outside.
    """

    def __init__(self, rows: Rows, directions: int, seed: int) -> None:
        self.rows = rows
        self.lengths = (torch.linalg.vector_norm(rows.x, dim=1, keepdim=True).square() + 1).sqrt()
        some = slice(_ROWS_FOR_A_DIRECTION * directions)  # the rows are in random order
        sample = pad(rows.x[some], (0, 1), value=1) / self.lengths[some]
        with seeded(seed, "directions", sample.device):
            self.basis = torch.svd_lowrank(sample, min(directions, *sample.shape), niter=1)[2].T
        self.place = self.times(self.basis)
        self.rest = (1 - self.place.square().sum(1)).clamp(min=0)

    def times(self, matrix: Tensor) -> Tensor:
        """Multiply each row, with its 1 for the bias, by each of a matrix's."""
        return torch.addmm(matrix[:, -1], self.rows.x, matrix[:, :-1].T).div_(self.lengths)


class HeadStack:
    """One run, whose batches hold row numbers. Its rate falls to 0, and it counts in the prior's scale.

    It learns a mean and a scale for each direction. A few times it turns the directions within the subspace,
    to the eigenvectors of the error's gradient in the covariance, which the best covariance shares.
    """

    def __init__(
        self,
        network: Network,
        space: Subspace,
        prior: Gaussian,
        descent: Descent,
        objective: Objective,
        schedule: Schedule,
    ) -> None:
        self.network, self._space, self._prior = network, space, prior
        self._descent, self._objective = descent, objective
        self._classes = network.size // space.basis.shape[1]
        self._start = space.times(as_matrix(prior.mean / prior.scale, self._classes))
        self._basis, self._place = space.basis, space.place
        self._shift = space.basis.new_zeros(self._classes, len(space.basis)).requires_grad_()
        self._log_scale = space.basis.new_zeros(len(space.basis)).requires_grad_()
        self._step, self._steps = 0, schedule.epochs * math.ceil(len(space.rest) / schedule.batch_size)
        self._turns = {self._steps * turn // (_TURNS + 2) for turn in range(1, _TURNS + 1)} - {0}
        self._optimiser = self._new_optimiser()

    def step(self, batch: Minibatch) -> dict[str, Tensor]:
        """Take a step, and return what was measured before it."""
        if self._step in self._turns and self._shift.isfinite().all():
            self._turn()
        self._optimiser.param_groups[0]["lr"] = self._descent.lr * (1 - self._step / self._steps)
        self._step += 1
        loss = expected_errors(*self._moments(batch.x), batch.y).mean().clamp(min=0)
        narrowing = ((2 * self._log_scale).expm1() / 2 - self._log_scale).sum()
        kl = self._shift.square().sum() / 2 + (self._classes - 1) * narrowing
        value, at_loss, at_kl = self._objective.tangent(loss.item(), kl.item(), len(self._place))
        self._optimiser.zero_grad()
        (at_loss * loss + at_kl * kl).backward()
        self._optimiser.step()
        self._log_scale.detach().clamp_(_LEAST_LOG_SCALE, 0)
        return {"objective": kl.new_tensor([value]), "kl": kl.detach()[None]}

    @torch.no_grad()
    def snapshot(self) -> list[Gaussian]:
        """Return the run's weights."""
        mean = self._prior.mean + self._prior.scale * as_flat(self._shift @ self._basis)
        taken = (-(2 * self._log_scale).expm1()).sqrt()
        return [Narrowed(mean, self._prior.scale, narrowing=taken[:, None] * self._basis)]

    def _moments(self, rows: Tensor | slice) -> tuple[Tensor, Tensor]:
        place = self._place[rows]
        variance = self._space.rest[rows] + place.square() @ (2 * self._log_scale).exp()
        return self._start[rows] + place @ self._shift.T, variance

    def _turn(self) -> None:
        gradient = self._basis.new_zeros(len(self._basis), len(self._basis))
        for start in range(0, len(self._place), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            logits, variance = self._moments(rows)
            errors = expected_errors(logits.detach(), variance, self._space.rows.y[rows])
            weights = torch.autograd.grad(errors.sum(), variance)[0]
            matter = weights.abs() > 1e-3 * weights.abs().mean()  # most rows are far from any boundary
            gradient.addmm_(self._place[rows][matter].T * weights[matter], self._place[rows][matter])
        turn = torch.linalg.eigh(gradient.double())[1].to(gradient.dtype)
        self._basis, self._place = turn.T @ self._basis, self._place @ turn
        with torch.no_grad():
            self._shift.copy_(self._shift @ turn)
            self._log_scale.copy_(-((-2 * self._log_scale).exp() @ turn.square()).log() / 2).clamp_(max=0)
        self._optimiser = self._new_optimiser()

    def _new_optimiser(self) -> torch.optim.Optimizer:
        learnt, descent = [self._shift, self._log_scale], self._descent
        if descent.adam:
            return torch.optim.Adam(learnt, descent.lr, (descent.momentum, 0.999))
        return torch.optim.SGD(learnt, descent.lr, descent.momentum)
