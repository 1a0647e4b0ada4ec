"""Float32 that is really float32, whatever the process has asked of torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off TF32, bfloat16 and autocast. They would certify another network than the one that is served.

    A GPU's convolutions use TF32 unless told otherwise.
    """
    backends: Any = torch.backends
    kernels = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    if device.type == "cpu":
        kernels = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    reduced = [
        (kernel, mode) for kernel in kernels if (mode := kernel.fp32_precision) not in ("ieee", "none")
    ]
    autocast = torch.is_autocast_enabled(device.type)
    try:
        torch.set_autocast_enabled(device.type, False)
        for kernel, _ in reduced:
            kernel.fp32_precision = "ieee"
        yield
    finally:
        torch.set_autocast_enabled(device.type, autocast)
        for kernel, mode in reduced:
            kernel.fp32_precision = mode
