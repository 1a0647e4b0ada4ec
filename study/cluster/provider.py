"""What cluster.yaml cannot say itself, filled in when `ray up` reads it: who you are, and what you run."""

import atexit
import getpass
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import click

from study.cluster.devices import installed
from study.cluster.finding import is_loopback, is_up
from study.cluster.ray_internals import LocalNodeProvider, prepare_config
from study.cluster.session import PACKAGES
from study.cluster.ssh import ALWAYS, HOST_KEYS, options_of

_ROOT = PACKAGES[0].parent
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
        mounts = {f"~/.boundlab/source/{path.name}": str(path) for path in _sources()}
        config["file_mounts"] = mounts | config["file_mounts"]
        atexit.register(_forget, provider)
        if provider["worker_ips"] and is_up(config["cluster_name"], provider["head_ip"]):
            atexit.unregister(_stop_workers)  # `ray down` reads the file twice
            atexit.register(_stop_workers, config["cluster_name"], dict(provider), dict(config["auth"]))
        return config


def _sources() -> list[Path]:
    """Return the code, and the files from which a node installs what it needs."""
    if links := [path.resolve() for path in sorted(PACKAGES[0].iterdir()) if path.is_symlink()]:  # a checkout
        files = (_ROOT / name for name in ("pyproject.toml", "constraints.txt", "README.md", "LICENSE"))
        return [*PACKAGES, *links, *(path for path in files if path.exists())]
    folder = Path(tempfile.mkdtemp(prefix="boundlab"))
    atexit.register(shutil.rmtree, folder)
    needs = [line for line in metadata.requires("boundlab") or [] if "extra ==" not in line]
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "boundlab"\nversion = "{metadata.version("boundlab")}"\n'
        f"dependencies = {json.dumps(needs)}\n[tool.setuptools.packages.find]\n"
    )
    names = (re.split(r"[^\w.-]", line)[0] for line in needs)
    pins = (f"{name}=={metadata.version(name).partition('+')[0]}\n" for name in names)
    (folder / "constraints.txt").write_text("".join(pins))
    return [*PACKAGES, *folder.iterdir()]


def _stop_workers(name: str, provider: dict[str, Any], auth: dict[str, Any]) -> None:
    """If this command has taken the head down, stop the workers' Ray through it, as `ray down` does not."""
    if is_up(name, provider["head_ip"]):
        return
    user, head = auth["ssh_user"], provider.get("external_head_ip") or provider["head_ip"]
    key = "-i ~/ray_bootstrap_key.pem" if auth.get("ssh_private_key") else ""  # where `ray up` put it
    onward = f"ssh -n {key} {shlex.join([*ALWAYS, *HOST_KEYS])} --"
    stops = (
        f"{{ {onward} {shlex.quote(f'{user}@{ip}')} .boundlab/bin/ray stop >/dev/null || "
        f"echo Ray may still run on {shlex.quote(ip)}.; }} &"
        for ip in provider["worker_ips"]
    )
    script = " ".join([*stops, "wait"])
    subprocess.run(["ssh", "-n", *ALWAYS, *options_of(auth), "--", f"{user}@{head}", script], check=False)


def _forget(provider: dict[str, Any]) -> None:
    """Ray caches the result among temporary files, where the next user or checkout would find it."""
    if cache := provider.get("_config_cache_path"):
        Path(cache).unlink(missing_ok=True)
