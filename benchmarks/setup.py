"""Where and how a benchmark runs."""

import platform
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from boundlab.models.errors import InputError
from study.cluster import usable_cpus

_PACKAGES = ("torch", "ray", "mlflow", "bayesian-torch", "gpytorch", "gpboost")


@dataclass(frozen=True)
class Setup:
    """`work` is a folder for what the suites write. With `quick`, the figures mean nothing."""

    data: Path | None
    work: Path
    device: str
    quick: bool
    tables: tuple[str, ...] = ()
    against: Path | None = None

    def describe(self) -> str:
        """Name the hardware and the versions."""
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        hardware = f"{usable_cpus()} cores of {model[1] if model else platform.machine()}"
        if self.device == "cuda":
            if not (gpu := _gpu_name()):
                raise InputError("the gpu suite and --device cuda need a GPU, and torch finds none.")
            hardware += f", and {gpu}"
        versions = ", ".join(f"{name} {version(name) or 'not installed'}" for name in _PACKAGES)
        return f"{hardware}; {versions}." + " Quick: the figures mean nothing." * self.quick


def version(package: str) -> str | None:
    """Return a package's version, if it is installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _gpu_name() -> str | None:
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None
