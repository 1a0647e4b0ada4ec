"""What cluster.yaml cannot say itself, filled in when `ray up` reads it: who you are, and what you run."""

import atexit
import getpass
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from study.cluster.devices import installed
from study.cluster.finding import is_loopback
from study.cluster.ray_internals import LocalNodeProvider, prepare_config
from study.cluster.session import PACKAGES

_ROOT = PACKAGES[0].parent
_SOURCES = [
    *PACKAGES,
    *(path.resolve() for path in sorted(PACKAGES[0].iterdir()) if path.is_symlink()),  # in a checkout
    *(_ROOT / name for name in ("pyproject.toml", "constraints.txt", "README.md", "LICENSE")),
]
# Ray has already merged the common set-up commands into the head's and the workers'.
_REPLACED = ("available_node_types", "head_node_type", "setup_commands")
_COMMANDS = [f"{node}_{kind}_commands" for node in ("head", "worker") for kind in ("setup", "start_ray")]


class Machines(LocalNodeProvider):
    """Turns the file into one for Ray's own `local` provider, which does all the rest."""

    @staticmethod
    def fillout_available_node_types_resources(cluster_config: dict[str, Any]) -> dict[str, Any]:
        config = {key: value for key, value in cluster_config.items() if key not in _REPLACED}
        provider = {key: value for key, value in config["provider"].items() if key != "module"}
        config["provider"] = {"worker_ips": [], **provider, "type": "local"}
        config["auth"] = {"ssh_user": getpass.getuser(), **(config["auth"] or {})}
        return prepare_config(config | {"max_workers": len(config["provider"]["worker_ips"])})

    @staticmethod
    def bootstrap_config(cluster_config: dict[str, Any]) -> dict[str, Any]:
        config, provider = cluster_config, cluster_config["provider"]
        environment = {
            "BOUNDLAB_HEAD": provider["head_ip"],
            "BOUNDLAB_PYTHON": sys.executable,
            "BOUNDLAB_VERSIONS": " ".join(f"{name}=={version}" for name, version in installed().items()),
        }
        if is_loopback(provider["head_ip"]):
            if provider["worker_ips"]:
                raise click.ClickException(
                    "Workers cannot reach a head_ip on loopback. Give its network address."
                )
            environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps every port on loopback
        exports = "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in environment.items())
        for key in _COMMANDS:
            config[key] = [f"{exports}; {command}" for command in config[key]]
        mounts = {f"~/.boundlab/source/{path.name}": str(path) for path in _SOURCES if path.exists()}
        config["file_mounts"] = mounts | config["file_mounts"]
        atexit.register(_forget, provider)
        return config


def _forget(provider: dict[str, Any]) -> None:
    """Ray caches the result among temporary files, where the next user or checkout would find it."""
    if cache := provider.get("_config_cache_path"):
        Path(cache).unlink(missing_ok=True)
