"""The Gaussian process's hyperparameters: a GPyTorch kernel, a constant mean and the noise variance."""

import math

import gpytorch
import torch
from gpytorch.kernels import Kernel, MaternKernel, ScaleKernel
from torch import Tensor, nn

from boundlab.models.gp.matern import Distances, matern32, matern32_error
from boundlab.models.gp.structure import Structure, terms_of

_TOLERANCE = 1e-13
_JUMP = 0.1  # A kernel that falls by this share at once tests rows for equality, which is exact.


class Prior(nn.Module):
    """Evaluates the kernel on dense blocks of rows, which may have a leading batch dimension."""

    def __init__(self, kernel: Kernel, noise: float, mean: float) -> None:
        super().__init__()
        self.kernel = kernel.double()
        self.log_noise = nn.Parameter(torch.tensor(math.log(noise), dtype=torch.float64))
        self.mean = nn.Parameter(torch.tensor(mean, dtype=torch.float64))
        self.is_matern32 = (
            type(kernel) is ScaleKernel
            and type(kernel.base_kernel) is MaternKernel
            and kernel.base_kernel.nu == 1.5
            and kernel.active_dims is None
        )
        self._structure = Structure.of(kernel)
        self.is_proved = self._structure is not None

    @property
    def noise(self) -> Tensor:
        return self.log_noise.exp()

    def parts(self) -> list["Prior"]:
        """Return each term of a sum of Matern kernels, as each has near rows of its own, or else itself."""
        parts = [Prior(term, self.noise.item(), 0.0) for term in terms_of(self.kernel)]
        return parts if len(parts) > 1 and all(part.is_matern32 for part in parts) else [self]

    def _matern(self) -> tuple[Tensor, Tensor, float]:
        """Return the scales, and a tolerance that costs the bracket little and stays below any jitter."""
        outputscale = self.kernel.outputscale
        tolerance = min(max(1e-13, 1e-8 * (self.noise / outputscale).item()), 5e-12)
        return self.kernel.base_kernel.lengthscale, outputscale, tolerance

    def covariance(self, a: Tensor, b: Tensor) -> Tensor:
        """Return k(a_i, b_j), without noise."""
        if self.is_matern32:
            return matern32(a, b, *self._matern())
        if self._structure:
            return self._structure.covariance(a, b, _TOLERANCE)
        with gpytorch.settings.lazily_evaluate_kernels(False):
            return self.kernel(a, b).to_dense()

    @torch.no_grad()
    def multiply(self, factor: float) -> bool:
        """Multiply the kernel and the noise, if each of its terms has a scale that is free to go there."""
        terms = terms_of(self.kernel)
        if not all(type(term) is ScaleKernel and term.raw_outputscale.requires_grad for term in terms):
            return False
        raws = {t: t.raw_outputscale_constraint.inverse_transform(factor * t.outputscale) for t in terms}
        if not all(raw.isfinite() and t.raw_outputscale_constraint.check_raw(raw) for t, raw in raws.items()):
            return False
        for term, raw in raws.items():
            term.raw_outputscale.copy_(raw)
        self.log_noise.add_(math.log(factor))
        return True

    def noisy_covariance(self, x: Tensor) -> Tensor:
        """Return the covariance of the targets at the rows x."""
        identity = torch.eye(x.shape[-2], dtype=x.dtype, device=x.device)
        return torch.addcmul(self.covariance(x, x), identity, self.noise)

    def variances(self, x: Tensor) -> Tensor:
        """Return k(x_i, x_i), without noise."""
        if self.is_matern32:
            return self.kernel.outputscale.expand(len(x))
        if self._structure:
            return self._structure.variances(x)
        return torch.cat([self.covariance(rows, rows).diagonal() for rows in x.split(128)])

    @torch.no_grad()
    def remoteness(self, a: Tensor, b: Tensor) -> Tensor:
        """Return numbers that rank the rows b, for each a_i, from most to least informative about it."""
        if self.is_matern32:
            return Distances(a, b, 1 / self.kernel.base_kernel.lengthscale).squared(tolerance=1e-7)
        return -self.covariance(a, b).abs() / (self.variances(b) + self.noise).sqrt()

    def displacement(self, x: Tensor) -> Tensor | float:
        """Bound how far the two roundings in standardising x moved K's square root, over the noise's."""
        if not self.is_matern32:
            return self._structure.displacement(x) / self.noise.sqrt() if self._structure else 0.0
        lengthscale, outputscale, _ = self._matern()
        return torch.finfo(x.dtype).eps * (x / lengthscale).norm() * (3 * outputscale / self.noise).sqrt()

    def entry_errors(self, x: Tensor) -> Tensor:
        """Return the rounding error of each row's entries: a bound if `is_proved`, else a measurement."""
        if self._structure and not self.is_matern32:
            return self._structure.entry_errors(x, _TOLERANCE).expand(len(x))
        return matern32_error(x, *self._matern()).expand(len(x)) if self.is_matern32 else self._probe(x)

    @torch.no_grad()
    def _probe(self, x: Tensor) -> Tensor:
        """GPyTorch's distances come from |a|^2 + |b|^2 - 2 a'b, which loses most where a = b. So compare
        k(x_i, x_i) in a block with its plain value. A row can be lucky, so the mean error is added to each.
        """
        probes = []
        for rows in x.split(64):
            # GPyTorch takes one route for a block on the diagonal, and another for a block off it.
            twice = rows.repeat(2, 1)
            on_diagonal = self.covariance(twice, twice).diagonal(len(rows))
            probes.append(torch.stack([on_diagonal, self.covariance(rows, twice).diagonal()]))
        errors = (torch.cat(probes, dim=1) - self.variances(x)).abs().amax(0)
        # GPyTorch centres each block anew, so every row can be lucky here alone.
        errors = errors.maximum(self._fall_within_rounding(x))
        return errors + errors.mean()

    def _fall_within_rounding(self, x: Tensor) -> Tensor:
        """Return how far the kernel falls over the distance that rounding can put between equal rows."""
        nudged = x + 2 * math.sqrt(torch.finfo(x.dtype).eps) * (x - x.mean(0)).abs()
        pairs = zip(x.split(64), nudged.split(64), strict=True)
        level = (self.variances(x) + self.variances(nudged)) / 2
        fall = (level - torch.cat([self.covariance(a, b).diagonal() for a, b in pairs])).abs()
        return fall.where(fall < _JUMP * level, 0)
