"""Boundlab as others get it: built and installed with no network, and used from a project of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
FOLDERS = ("boundlab", "bounds", "dashboards", "models", "study")
PROJECT = {
    "bounds.py": "WIDTH = 8",
    "models/__init__.py": "",
    "models/net.py": """
import os, sys
from torch import nn
from bounds import WIDTH

def build(inputs, classes):  # it runs in the command, and on Ray's workers
    files = [vars(module).get("__file__") or "" for module in set(sys.modules.values()) if module]
    ours = [file for file in files if file.startswith(os.environ["PYTHONPATH"].split(os.pathsep)[-1])]
    assert ours and len(ours) == len(set(ours)), "a module is imported under two names"
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, classes))
""",
    "s.yaml": "{data: [t.csv], grid: {architecture: 'models.net:build', prior_epochs: 2, epochs: 1}}",
    "script.py": """
import runpy, sys
import bounds, models.net
import boundlab.bounds
from study.results import load_runs

sys.argv = "boundlab certify t.csv --out m --trials 1 --model models/net.py:build --cluster none".split()
try:
    runpy.run_module("study", run_name="__main__")
except SystemExit as end:
    assert end.code == 0
assert boundlab.load("m").predict([{"a": 3, "b": 3, "c": 0, "kind": "red"}])[0] in ("yes", "no")
assert load_runs("s")["status"].tolist() == ["finished"]
import models.net
assert bounds.WIDTH == 8 and models.net.build(3, 2) and boundlab.bounds.binary_kl(0.5, 0.5) == 0
print(boundlab.__file__)
""",
}


def call(*words, cwd, **environment):
    done = subprocess.run(words, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, target):
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--no-cache-dir"
    call(sys.executable, "-m", "pip", "install", *offline, "--target", target, source, cwd=target.parent)
    return target


def contents(site):
    files = (path for name in ("boundlab", "study") for path in (site / name).rglob("*") if path.is_file())
    return {str(path.relative_to(site)): path.read_bytes() for path in files if path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in FOLDERS:
        shutil.copytree(
            ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for words in ("init", "add .", "-c user.name=t -c user.email=t@example.org commit --no-gpg-sign -m all"):
        call("git", *words.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def site(clone, tmp_path_factory):
    """Where a wheel is installed that was built from the sdist."""
    folder = tmp_path_factory.mktemp("built")
    code = "import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])"
    call(sys.executable, "-c", code, folder, cwd=clone)
    return install(next(folder.glob("*.tar.gz")), folder / "site")


def test_a_wheel_and_a_git_url_install_every_file_under_two_names(site, clone, tmp_path):
    expected = {
        str(
            Path("" if name in ("boundlab", "study") else "boundlab", path.relative_to(clone))
        ): path.read_bytes()
        for name in FOLDERS
        for path in (clone / name).rglob("*")
        if path.is_file()
    }
    assert {".c", ".h", ".css", ".yaml"} <= {Path(name).suffix for name in expected}
    for each in (site, install(f"git+{clone.as_uri()}", tmp_path / "site")):
        assert {path.name for path in each.iterdir() if path.suffix != ".dist-info"} == {
            "bin",
            "boundlab",
            "study",
        }
        assert contents(each) == expected


def test_a_project_with_its_own_models_and_bounds_can_use_it(site, table, tmp_path):
    (tmp_path / "models").mkdir()
    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text)
    table.to_csv(tmp_path / "t.csv", index=False)
    there = {"cwd": tmp_path, "PYTHONPATH": str(site)}
    assert "1 runs finished" in call(sys.executable, "-m", "study.grid", "s.yaml", "--cluster=local", **there)
    assert call(sys.executable, "script.py", **there).splitlines()[-1].startswith(str(site))


def test_ray_up_sets_a_node_up_from_an_installed_copy(site, tmp_path):
    code = f"""
import os, subprocess, sys, yaml
from ray.autoscaler.sdk import bootstrap_config

config = bootstrap_config(yaml.safe_load(open({str(ROOT / "cluster.yaml")!r})), no_config_cache=True)
os.makedirs(".boundlab/source")
for there, here in config["file_mounts"].items():
    assert not here.startswith({str(ROOT)!r})
    subprocess.run(["cp", "-r", here, os.path.expanduser(there)], check=True)
subprocess.run(config["head_setup_commands"][0], shell=True, check=True)
"""
    there = {"HOME": str(tmp_path), "PYTHONPATH": str(site), "PIP_NO_INDEX": "1"}
    assert f"Boundlab uses {sys.executable}" in call(sys.executable, "-c", code, cwd=tmp_path, **there)
