"""What a user may choose when one table becomes one bundle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class FitOptions:
    """`out` is the bundle's folder, and `minutes` the time to aim for.

    `runs` holds MLflow's log of `command`.
    """

    out: Path
    test_fraction: float = 0.0
    minutes: float = 5.0
    seed: int = 0
    runs: Path | None = Path("runs")
    command: str = ""


@dataclass(frozen=True)
class CertifyOptions:
    """As `FitOptions`, but nothing is written without `out` and `runs`. See `boundlab certify --help`."""

    out: Path | None = None
    test_fraction: float = 0.0
    minutes: float = 5.0
    seed: int = 0
    runs: Path | None = None
    command: str = ""
    trials: int | None = None
    predictor: str | None = None
    model: Any = None
    preprocess: Any = None
    cluster: str | None = "none"
