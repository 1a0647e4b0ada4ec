"""fused.c: K times vectors, and its gradient, for a scaled stationary kernel on a CPU."""

import ctypes
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import torch
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel
from torch import Tensor
from torch.nn.functional import pad

from boundlab.models.compiler import compiled

_STEP, _MOST_COLUMNS = 32, 64  # as in fused.c
_LEAST_ROWS = 1000  # below, building the library costs more than it saves


class _Kernel(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("kind", "columns", "rows", "stride")),
        *((name, ctypes.c_void_p) for name in ("xt", "stretch")),
    )


class Fused:
    """K - noise I at the kernel's present parameters."""

    def __init__(self, library: ctypes.CDLL, kernel: Any, x: Tensor) -> None:
        self._library, self._kernel, self._rows = library, kernel, len(x)
        nu = getattr(kernel.base_kernel, "nu", None)
        self._stretch = (math.sqrt(2 * (nu or 0.5)) / kernel.base_kernel.lengthscale.detach()).ravel()
        self._stretch = self._stretch.expand(x.shape[1]).contiguous()
        # An odd number of steps keeps the columns from sharing the cache's sets.
        self._padding = (math.ceil(len(x) / _STEP) | 1) * _STEP - len(x)
        self._xt = pad(x.T, (0, self._padding)).contiguous()
        sizes = math.ceil(nu or 0), x.shape[1], len(x), self._xt.shape[1]
        self._struct = _Kernel(*sizes, self._xt.data_ptr(), self._stretch.data_ptr())

    @classmethod
    def of(cls, kernel: Any, x: Tensor) -> Self | None:
        """Return it if the kernel and the rows suit it, and this machine can build it."""
        suits = type(kernel) is ScaleKernel and type(kernel.base_kernel) in (MaternKernel, RBFKernel)
        if not (suits and kernel.active_dims is None and x.device.type == "cpu" and type(x) is Tensor):
            return None
        if len(x) < _LEAST_ROWS or x.shape[1] > _MOST_COLUMNS:
            return None
        library = compiled(Path(__file__).with_suffix(".c"))
        return cls(library, kernel, x) if library else None

    def multiply(self, vector: Tensor) -> Tensor:
        """Return the product."""
        return (
            self._kernel.outputscale.detach()
            * self._call("multiply", self._xt.shape[1], vector)[: self._rows]
        )

    def multiply_many(self, vectors: Tensor) -> Tensor:
        """Return the product with a matrix."""
        wide, count = ctypes.c_int64.in_dll(self._library, "panel_width").value, vectors.shape[1]
        padded = pad(vectors.detach(), (0, -count % wide, 0, self._padding))
        panels, out = torch.stack(padded.split(wide, 1)).contiguous(), padded.new_zeros(padded.shape)
        self._in_threads("multiply_many", lambda _: (panels, out), out.shape[1])
        return self._kernel.outputscale.detach() * out[: self._rows, :count]

    def bilinear(self, left: Tensor, right: Tensor) -> Tensor:
        """Return a scalar that has the gradient of left'K right in the kernel's parameters."""
        found, scale = self._call("differentiate", len(self._xt) + 1, left, right), self._kernel.outputscale
        return (
            scale.detach() * (found[:-1] * self._kernel.base_kernel.lengthscale.log()).sum()
            + scale * found[-1]
        )

    def _call(self, name: str, size: int, *vectors: Tensor) -> Tensor:
        padded = [pad(v.detach(), (0, self._padding)).contiguous() for v in vectors]
        parts = self._xt.new_zeros(torch.get_num_threads(), size)
        self._in_threads(name, lambda thread: (*padded, parts[thread]))
        return parts.sum(0)

    def _in_threads(self, name: str, arrays: Callable[[int], Sequence[Tensor]], *sizes: int) -> None:
        threads = torch.get_num_threads()

        def work(thread: int) -> None:
            numbers = map(ctypes.c_int64, (thread, threads, *sizes))
            addresses = (ctypes.c_void_p(array.data_ptr()) for array in arrays(thread))
            getattr(self._library, name)(ctypes.byref(self._struct), *numbers, *addresses)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, range(threads)))
