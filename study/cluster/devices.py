"""What a machine computes with: its packages' versions, and a GPU if it can use the one that it was given."""

import platform
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import NamedTuple

_PACKAGES = ("ray", "torch", "gpytorch", "numpy", "scipy", "pandas", "pyarrow", "pydantic", "optuna")


class Device(NamedTuple):
    """`name` is "cpu" or "cuda". `trouble` says why its GPU is not used."""

    name: str
    trouble: str | None = None
    label: str = ""


def device_label(name: str) -> str:
    """Return what a record says of the device on which this process computes."""
    if name == "cpu":
        return name
    import torch

    return f"{name} ({torch.cuda.get_device_name()})"


def probe(*, has_gpu: bool) -> Device:
    """Run a kernel. Ray and `is_available` count GPUs by the driver, whatever torch can do on them."""
    import torch

    if not has_gpu:
        return Device("cpu")
    if not torch.cuda.is_available():
        built = torch.version.cuda
        return Device(
            "cpu", f"its driver cannot run CUDA {built}" if built else "its torch is built without CUDA"
        )
    try:
        square = torch.ones(8, 8, device="cuda")
        if (square @ square).sum().item() != 512:
            return Device("cpu", "it computes wrongly")
        return Device("cuda", None, device_label("cuda"))
    except RuntimeError as error:
        return Device("cpu", str(error).strip().partition("\n")[0])


@cache
def version_of(package: str) -> str:
    """Return the version of a package, or of "python"."""
    try:
        return platform.python_version() if package == "python" else metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def installed() -> dict[str, str]:
    """Return this machine's versions, without the part that names a build, such as +cpu."""
    versions = {package: version_of(package).partition("+")[0] for package in _PACKAGES}
    return {"Python": version_of("python").rpartition(".")[0]} | versions


def mismatch(machine: str, versions: Mapping[str, str]) -> str | None:
    """Word how another machine's versions differ from this one's, if they do."""
    differences = [
        f"{name} is {versions.get(name)} there and {ours} here"
        for name, ours in installed().items()
        if versions.get(name) != ours
    ]
    return f"Versions differ on {machine}: {'; '.join(differences)}." if differences else None
