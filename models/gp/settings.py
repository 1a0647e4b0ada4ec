"""What can be chosen about a fit, with `GPRegressor`'s defaults. Its docstring describes them."""

import math
from collections.abc import Callable, Sequence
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


def _number(kind: Any, allows: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda v: isinstance(v, kind) and not isinstance(v, bool) and math.isfinite(v) and allows(v)


def _one_of(*choices: Any) -> tuple[str, Callable[[Any], bool]]:
    return f"one of {', '.join(map(repr, choices))}", lambda value: value in choices


def _at_least(least: float, kind: Any = Real) -> tuple[str, Callable[[Any], bool]]:
    noun = "a whole number" if kind is Integral else "a finite number"
    return f"{noun} of at least {least}", _number(kind, lambda value: value >= least)


_OPTIONAL = ("noise_guard", "max_time", "cg_tolerance", "minutes", "coverage", "cap")
_ALLOWED = {
    "method": _one_of("auto", *METHODS),
    "start": _one_of("auto", "unit"),
    "cg_warm_start independent": _one_of(True, False),
    "n_inducing n_samples": _at_least(1, Integral),
    "n_neighbours max_iter max_cg_steps max_steps": _at_least(0, Integral),
    "tol max_time cg_tolerance minutes cap": _at_least(0),
    "noise": _at_least(NOISE_FLOOR),
    "memory_mib": _at_least(1),
    "mean": ("a finite number", _number(Real, lambda value: True)),
    "tolerance": ("a finite number above 0", _number(Real, lambda value: value > 0)),
    "noise_guard test_fraction": (
        "a finite number of at least 0 and below 1",
        _number(Real, lambda v: 0 <= v < 1),
    ),
    "tight_delta coverage confidence": ("between 0 and 1", _number(Real, lambda value: 0 < value < 1)),
}


def check_values(**values: Any) -> None:
    """Name the first value that is not allowed. A kernel and a device are tried on the rows instead."""
    for name, value in values.items():
        for names, (wanted, allows) in _ALLOWED.items():
            if name in names.split() and not ((value is None and name in _OPTIONAL) or allows(value)):
                raise InputError(f"{name} must be {wanted}, not {value!r}")
