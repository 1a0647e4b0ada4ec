"""The checked settings of one fit."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from boundlab.models.gp.methods import METHODS
from boundlab.models.gp.prior import NOISE_FLOOR

# A test point is conditioned once, not at every step, so it can afford more neighbours.
_TEST_NEIGHBOURS_PER_NEIGHBOUR = 4


@dataclass(frozen=True)
class FitSettings:
    """`GPRegressor`'s numeric parameters, which its docstring describes, and its resolved method."""

    method: str
    noise: float
    mean: float
    noise_guard: float | None
    n_inducing: int
    n_neighbours: int
    max_iter: int
    max_time: float | None
    tol: float
    cg_tolerance: float | None
    max_cg_steps: int
    cg_warm_start: bool
    memory_mib: float

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"method must be 'auto' or one of {', '.join(METHODS)}, not {self.method!r}")
        for name, least in (("n_inducing", 1), ("n_neighbours", 0), ("max_iter", 0), ("max_cg_steps", 0)):
            self._check(name, Integral, least)
        self._check("noise", Real, NOISE_FLOOR)
        self._check("mean", Real, -math.inf)
        self._check("tol", Real, 0)
        self._check("memory_mib", Real, 1)
        for name in ("noise_guard", "max_time", "cg_tolerance"):
            if getattr(self, name) is not None:
                self._check(name, Real, 0)
        if self.noise_guard is not None and self.noise_guard >= 1:
            raise ValueError(f"noise_guard is a share of the rows, below 1, not {self.noise_guard!r}")
        if self.cg_warm_start not in (True, False):
            raise ValueError(f"cg_warm_start must be True or False, not {self.cg_warm_start!r}")

    @property
    def test_neighbours(self) -> int:
        return _TEST_NEIGHBOURS_PER_NEIGHBOUR * self.n_neighbours * (self.method == "neighbour")

    def _check(self, name: str, kind: type, least: float) -> None:
        value = getattr(self, name)
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        if not (is_number and math.isfinite(value) and value >= least):
            noun = "a whole number" if kind is Integral else "a finite number"
            limit = f" of at least {least}" if least > -math.inf else ""
            raise ValueError(f"{name} must be {noun}{limit}, not {value!r}")
