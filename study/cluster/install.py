"""Give a node a Python with Boundlab's dependencies, as ~/.boundlab/python, and its `ray` in ~/.boundlab/bin.

`ray up` runs this file with the node's own python3, from 3.8 on, so it uses the standard library alone. It
takes an environment that has the right versions if there is one, and otherwise installs into ~/.boundlab/env.
BOUNDLAB_PYTHON is the first to try, and BOUNDLAB_VERSIONS holds NAME==VERSION pins that replace ours.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
HOME = Path.home() / ".boundlab"
_CHECK = """
import re, sys, tomllib
from importlib.metadata import version
for requirement in tomllib.load(open(sys.argv[1], "rb"))["project"]["dependencies"]:
    version(re.match(r"[\\w.-]+", requirement)[0])
for name, wanted in (pin.split("==") for pin in sys.argv[2:]):
    assert wanted == ("%d.%d" % sys.version_info[:2] if name == "Python" else version(name).split("+")[0])
"""


def main() -> None:
    """Set the node up, or exit with the reason why not."""
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", (SOURCE / "constraints.txt").read_text(), re.MULTILINE))
    given = dict(pin.split("==") for pin in os.environ.get("BOUNDLAB_VERSIONS", "").split())
    wanted = given or {name: pins[name] for name in ("ray", "torch")}
    ray = shutil.which("ray")
    candidates = [
        os.environ.get("BOUNDLAB_PYTHON"),
        HOME / "env/bin/python",
        ray and Path(ray).with_name("python"),
    ]
    check = ["-c", _CHECK, str(SOURCE / "pyproject.toml"), *map("==".join, wanted.items())]
    python = next((str(c) for c in [*candidates, sys.executable] if c and _succeeds([str(c), *check])), None)
    python = python or _install({**pins, **wanted})
    _script(HOME / "python", [python])
    _script(HOME / "bin/ray", [python, "-P", "-m", "ray.scripts.scripts"])
    if not ray:  # `ray down` calls it by its bare name
        with (Path.home() / ".bashrc").open("a") as file:
            file.write('\nexport PATH="$PATH:$HOME/.boundlab/bin"  # for `ray down`; added by Boundlab\n')
    print(f"Boundlab uses {python}")


def _install(pins: dict[str, str]) -> str:
    version = pins.pop("Python", "")
    check = f"import sys; v = sys.version_info; assert v >= (3, 11) and {version!r} in ('', '%d.%d' % v[:2])"
    bases = [f"python{version}", "python3", "python3.11", "python3.12", "python3.13"]
    base = next((base for base in bases if _succeeds([base, "-c", check])), None)
    if base is None:
        sys.exit(
            f"Version mismatch: {os.uname()[1]} has no Python {version or '3.11 or later'}, which Ray "
            f"runs on. Its python3 is {sys.version.split()[0]}. Install that version there."
        )
    constraints, python = HOME / "constraints.txt", str(HOME / "env/bin/python")
    constraints.write_text("".join(f"{name}=={pin}\n" for name, pin in pins.items()))
    pip = [python, "-m", "pip", "install", "--quiet", "--constraint", str(constraints), str(SOURCE)]
    if subprocess.call([base, "-m", "venv", "--clear", str(HOME / "env")]) or subprocess.call(pip):
        sys.exit(
            f"Cannot install Boundlab on {os.uname()[1]}. It needs Python's venv module, and pip's index."
        )
    return python


def _succeeds(command: list[str]) -> bool:
    return bool(shutil.which(command[0])) and subprocess.call(command, stderr=subprocess.DEVNULL) == 0


def _script(path: Path, command: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")  # nodes may share a home folder
    partial.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    partial.chmod(0o755)
    partial.replace(path)


if __name__ == "__main__":
    main()
