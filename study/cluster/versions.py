"""The versions on which machines must agree."""

import platform
from collections.abc import Mapping
from functools import cache
from importlib import metadata

_PACKAGES = ("ray", "torch", "gpytorch", "numpy", "scipy", "pandas", "pyarrow", "pydantic", "optuna")


@cache
def installed() -> dict[str, str]:
    """Return this machine's versions, without the part that names a build, such as +cpu."""
    versions = {"Python": ".".join(platform.python_version_tuple()[:2])}
    for package in _PACKAGES:
        try:
            versions[package] = metadata.version(package).partition("+")[0]
        except metadata.PackageNotFoundError:
            versions[package] = "missing"
    return versions


def mismatch(machine: str, versions: Mapping[str, str]) -> str | None:
    """Word how another machine's versions differ from this one's, if they do."""
    differences = [
        f"{name} is {versions.get(name)} there and {ours} here"
        for name, ours in installed().items()
        if versions.get(name) != ours
    ]
    return f"Versions differ on {machine}: {'; '.join(differences)}." if differences else None
