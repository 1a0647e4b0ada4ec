"""What a user may choose when one table becomes one bundle."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class FitOptions:
    """`out` is the bundle's folder, and `minutes` the time to aim for."""

    out: Path
    test_fraction: float = 0.0
    minutes: float = 5.0
    seed: int = 0


@dataclass(frozen=True)
class CertifyOptions(FitOptions):
    """`model` is FILE.py:FUNCTION. `runs` holds MLflow's log, which records `command`."""

    confidence: float = 0.965
    trials: int | None = None
    model: str | None = None
    runs: Path = Path("runs")
    command: str = ""


@dataclass(frozen=True)
class RegressOptions(FitOptions):
    """With no `method`, the number of rows chooses one."""

    method: str | None = None
