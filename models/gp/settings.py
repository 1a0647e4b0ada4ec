"""What can be chosen about a fit, with `GPRegressor`'s defaults. Its docstring describes them."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundlab.models.claims.options import ClaimOptions
from boundlab.models.errors import InputError
from boundlab.models.gp.methods import METHODS, NOISE_FLOOR

if TYPE_CHECKING:
    from gpytorch.kernels import Kernel

# A test point is conditioned once, not at every step, so it can afford more neighbours.
_TEST_NEIGHBOURS_PER_NEIGHBOUR = 4


@dataclass(eq=False, repr=False)
class FitSettings:
    """How a Gaussian process is fitted to rows of numbers."""

    method: str = "auto"
    _: KW_ONLY
    kernel: "Kernel | str | None" = None
    noise: float = 1.0
    mean: float = 0.0
    noise_guard: float | None = None
    n_inducing: int = 256
    n_neighbours: int = 32
    max_iter: int = 500
    max_time: float | None = None
    tol: float = 1e-4
    cg_tolerance: float | None = None
    max_cg_steps: int = 100
    cg_warm_start: bool = True
    memory_mib: float = 1024
    device: str = "cpu"
    random_state: Any = 0
    start: str = "auto"
    tight_delta: float = 1e-6


@dataclass(eq=False, repr=False, kw_only=True)
class RegressOptions(FitSettings):
    """How a table is read and cut too, and what is promised of it."""

    coverage: float | None = None
    claims: Sequence[str] = ()
    cap: float | None = None
    by: Sequence[str] = ()
    gap: Sequence[str] = ()
    checks: Sequence[str] = ()
    confidence: float = 0.965
    group: str | None = None
    time: str | None = None
    independent: bool = False
    test_fraction: float = 0.0
    minutes: float | None = None
    runs: str | Path | None = None


def claims_of(options: RegressOptions) -> ClaimOptions:
    """Return what is to be claimed beside any coverage, and refuse what a regression cannot claim."""
    names = ("claims", "cap", "by", "gap", "checks", "confidence", "group", "time", "independent")
    asked = ClaimOptions(**{name: getattr(options, name) for name in names})
    if asked.names_claims or asked.by or asked.gap:
        asked.check_quantities()
        asked.wanted(None)
    return asked if asked.cap is None else replace(asked, cap=float(asked.cap))


def neighbours_at_test(settings: FitSettings) -> int:
    """Count the training rows on which a new row's variance is conditioned."""
    return _TEST_NEIGHBOURS_PER_NEIGHBOUR * settings.n_neighbours * (settings.method == "neighbour")


# For each number: its kind, its least value, and the value that it stays below.
_RANGES = {
    "n_inducing": (Integral, 1, math.inf),
    **dict.fromkeys(("n_neighbours", "max_iter", "max_cg_steps"), (Integral, 0, math.inf)),
    **dict.fromkeys(("tol", "max_time", "cg_tolerance", "minutes", "cap"), (Real, 0, math.inf)),
    **dict.fromkeys(("noise_guard", "test_fraction"), (Real, 0, 1)),
    "noise": (Real, NOISE_FLOOR, math.inf),
    "mean": (Real, -math.inf, math.inf),
    "memory_mib": (Real, 1, math.inf),
}
_OPTIONAL = ("noise_guard", "max_time", "cg_tolerance", "minutes", "coverage", "cap")
_CHOICES = {
    "method": ("auto", *METHODS),
    "start": ("auto", "unit"),
    **dict.fromkeys(("cg_warm_start", "independent"), (True, False)),
}


def check_settings(settings: FitSettings) -> None:
    """Name the first setting that is not allowed. A kernel and a device are tried on the rows instead."""
    for name, value in vars(settings).items():
        if (value is not None or name not in _OPTIONAL) and (wanted := _unless_allowed(name, value)):
            raise InputError(f"{name} must be {wanted}, not {value!r}")


def _unless_allowed(name: str, value: Any) -> str | None:
    if name in _CHOICES and value not in _CHOICES[name]:
        return f"one of {', '.join(map(repr, _CHOICES[name]))}"
    if name in ("tight_delta", "coverage", "confidence") and not (
        isinstance(value, Real) and 0 < float(value) < 1
    ):
        return "between 0 and 1"
    if name not in _RANGES:
        return None
    kind, least, limit = _RANGES[name]
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if is_number and math.isfinite(value) and least <= value < limit:
        return None
    noun = "a whole number" if kind is Integral else "a finite number"
    return (
        noun + (f" of at least {least}" if least > -math.inf else "") + (" and below 1" if limit == 1 else "")
    )
