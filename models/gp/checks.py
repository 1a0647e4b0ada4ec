"""Clear errors for a device or a kernel that cannot be used."""

import torch
from gpytorch.kernels import Kernel
from torch import Tensor

from boundlab.models.gp.kernels import named_kernel
from boundlab.models.gp.methods import KERNELS
from boundlab.models.gp.prior import Prior

_SAMPLE = 256


def checked_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device is {name!r}, but torch finds no such CUDA device: use device='cpu'")
    return device


def checked_kernel(kernel: object, columns: int) -> Kernel:
    if kernel is None or (isinstance(kernel, str) and kernel in KERNELS):
        return named_kernel(kernel or KERNELS[0], columns)
    if not isinstance(kernel, Kernel):
        raise ValueError(
            f"kernel must be a gpytorch.kernels.Kernel or None, or one of auto, {', '.join(KERNELS)}, "
            f"not {kernel!r:.60}"
        )
    return kernel


@torch.no_grad()
def check_covariance(prior: Prior, x: Tensor) -> None:
    """Try the kernel on a sample of rows. Every bound assumes that it is positive semi-definite."""
    sample = x[:_SAMPLE]
    try:
        block = prior.kernel(sample).to_dense()
    except (RuntimeError, IndexError) as error:
        raise ValueError(f"the kernel cannot take rows of {x.shape[1]} columns: {error}") from error
    if block.shape != (len(sample), len(sample)):
        raise ValueError("the kernel must have one output and no batch_shape")
    if not (prior.covariance(sample, sample) if prior.is_proved else block).isfinite().all():
        raise ValueError("the kernel gives NaN or infinity on these rows: check its parameters")
    if prior.is_proved:  # It is known to be, and GPyTorch's own distances may cancel.
        return
    eigenvalues = torch.linalg.eigvalsh(block)
    if eigenvalues[0] < -1e-6 * eigenvalues.abs().max():
        raise ValueError("the kernel is not positive semi-definite on these rows, so no bound would hold")
