"""fused.c: K times vectors, and its gradient, for a sum of scaled stationary kernels on a CPU."""

import ctypes
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import torch
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel
from torch import Tensor
from torch.nn.functional import pad

from boundlab.models.compiler import compiled
from boundlab.models.gp.structure import terms_of

_STEP_BYTES, _MOST_TALL, _MOST_COLUMNS = 256, 8, 64  # as in fused.c
_LEAST_ROWS = 1000  # below, building the library costs more than it saves


class _Kernel(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("terms", "columns", "rows", "stride")),
        *((name, ctypes.c_void_p) for name in ("kinds", "scales", "stretch", "xt")),
    )


class Fused:
    """K - noise I at the kernel's present parameters. For rows in float32, it can only `multiply`."""

    def __init__(self, library: ctypes.CDLL, terms: list[Any], x: Tensor) -> None:
        self._library, self._terms, self._rows = library, terms, len(x)
        kinds, stretches = [], []
        for term in terms:
            nu = getattr(term.base_kernel, "nu", 0)
            kinds.append(math.ceil(nu))
            stretch = math.sqrt(2 * nu or 1) / term.base_kernel.lengthscale.detach()
            stretches.append(stretch.ravel().expand(x.shape[1]))
        # An odd number of steps keeps the columns from sharing the cache's sets.
        step = _STEP_BYTES // x.element_size()
        self._padding = (math.ceil(len(x) / step) | 1) * step - len(x)
        self._xt = pad(x.T, (0, self._padding)).contiguous()
        scales = x.new_tensor([term.outputscale.item() for term in terms])
        self._arrays = torch.tensor(kinds), scales, torch.cat(stretches).to(x), self._xt
        sizes = len(terms), x.shape[1], len(x), self._xt.shape[1]
        self._struct = ctypes.pointer(_Kernel(*sizes, *(array.data_ptr() for array in self._arrays)))

    @classmethod
    def of(cls, kernel: Any, x: Tensor) -> Self | None:
        """Return it if the kernel and the rows suit it, and this machine can build it."""
        terms = terms_of(kernel)
        suits = all(map(_is_stationary, terms)) and x.shape[1] <= _MOST_COLUMNS
        return cls(library, terms, x) if suits and (library := _library(x, len(x))) else None

    def multiply(self, vector: Tensor) -> Tensor:
        """Return the product."""
        return self._call("multiply", self._xt.shape[1], [vector])[: self._rows]

    def multiply_many(self, vectors: Tensor) -> Tensor:
        """Return the product with a matrix."""
        panels = _in_panels(self._library, vectors, self._padding)
        out = panels.new_zeros(panels.shape[1], len(panels) * panels.shape[2])
        _in_threads(self._library.multiply_many, [out.shape[1]], lambda _: (self._struct, panels, out))
        return out[: self._rows, : vectors.shape[1]].contiguous()

    def bilinear(self, left: Tensor, right: Tensor) -> Iterator[Tensor]:
        """Yield scalars whose sum has the gradient of left'K right in the kernel's parameters."""
        for place, term in enumerate(self._terms):
            found = self._call("differentiate", len(self._xt) + 1, [left, right], place)
            in_lengths = (found[:-1] * term.base_kernel.lengthscale.log()).sum()
            yield term.outputscale.detach() * in_lengths + term.outputscale * found[-1]

    def _call(self, name: str, size: int, vectors: list[Tensor], *numbers: int) -> Tensor:
        padded = [pad(v.detach().to(self._xt), (0, self._padding)).contiguous() for v in vectors]
        parts = self._xt.new_zeros(torch.get_num_threads(), size, dtype=torch.float64)
        _in_threads(getattr(self._library, name), numbers, lambda t: (self._struct, *padded, parts[t]))
        return parts.sum(0)


class Panels:
    """A copy of a matrix B, laid out for the compiled product, in a problem of so many rows.

    On AMD's processors torch's own product leaves out AVX-512.
    """

    def __init__(self, matrix: Tensor, rows: int) -> None:
        self._library, self._columns = _library(matrix, rows), matrix.shape[1]
        self._matrix = _in_panels(self._library, matrix) if self._library else matrix.clone()

    def times(self, left: Tensor) -> Tensor:
        """Return left B."""
        if not self._library:
            return left @ self._matrix
        left, (count, length, wide) = left if left.stride(1) == 1 else left.contiguous(), self._matrix.shape
        out = left.new_zeros(len(left) + _MOST_TALL, count * wide)
        sizes = count * wide, len(left), length, left.stride(0)
        _in_threads(self._library.multiply_stored, sizes, lambda _: (left, self._matrix, out))
        return out[: len(left), : self._columns]


def _library(x: Tensor, rows: int) -> ctypes.CDLL | None:
    suits = x.device.type == "cpu" and type(x) is Tensor and rows >= _LEAST_ROWS
    flags = ["-DSINGLE"] if x.dtype == torch.float32 else []
    return compiled(Path(__file__).with_suffix(".c"), *flags) if suits else None


def _in_panels(library: ctypes.CDLL, matrix: Tensor, padding: int = 0) -> Tensor:
    wide = ctypes.c_int64.in_dll(library, "panel_width").value
    panels = matrix.new_zeros(math.ceil(matrix.shape[1] / wide), len(matrix) + padding, wide)
    for panel, part in zip(panels, matrix.detach().split(wide, 1), strict=True):
        panel[: len(part), : part.shape[1]] = part
    return panels


def _in_threads(function: Any, numbers: Sequence[int], arrays: Callable[[int], Sequence[Any]]) -> None:
    threads = torch.get_num_threads()

    def work(thread: int) -> None:
        places = (ctypes.c_void_p(a.data_ptr()) if isinstance(a, Tensor) else a for a in arrays(thread))
        function(*map(ctypes.c_int64, (thread, threads, *numbers)), *places)

    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(work, range(1, threads))
        work(0)
        list(others)


def _is_stationary(term: Any) -> bool:
    is_scaled = type(term) is ScaleKernel and term.active_dims is None
    return is_scaled and type(term.base_kernel) in (MaternKernel, RBFKernel)
