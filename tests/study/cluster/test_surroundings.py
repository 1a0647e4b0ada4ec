"""Broken GPUs, and what a batch system brings: long folders, no locks, and SIGTERM."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from study.cluster.capacity import Capacity
from study.cluster.devices import Device, probe
from study.cluster.dispatch import Dispatcher
from study.cluster.trial import Worker
from study.cluster.versions import installed
from study.errors import InputError
from study.results import load_runs
from study.storage.output_dir import claim
from study.storage.stage_cache import StageCache

OWN = """
import os, pathlib, sys, time
def home(run):
    return {"at_home": float(os.environ["HOME"] == os.environ["OWN_HOME"])}
def held(loss, kl, n, delta):
    while "ray.tune" in sys.modules and pathlib.Path(os.environ["OWN_HOME"], "hold").exists():
        time.sleep(0.1)
    return loss + kl / n
"""


def dispatcher(*nodes, patience=60):
    return Dispatcher(lambda: pytest.fail("it was given work"), None, lambda: Capacity(nodes), patience)


def greet(dispatcher, trial, device):
    dispatcher.new_trial(trial)
    dispatcher.greet(trial, Worker(None, trial, "10.0.0.7", 1, installed(), device))


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_a_gpu_that_torch_cannot_use_is_named(capsys):
    greet(dispatcher({"CPU": 1, "GPU": 1}), "a", device := probe(has_gpu=True))
    assert device.name == "cpu" and "10.0.0.7 cannot be used: its" in capsys.readouterr().err


def test_a_broken_gpu_gets_no_work_and_the_last_one_ends_the_study():
    greet(two := dispatcher({"CPU": 2, "GPU": 2}), "a", Device("cuda", "ECC error"))
    assert two.offer("a")
    with pytest.raises(InputError, match="no GPU works: ECC error"):
        greet(two, "b", Device("cuda", "ECC error"))


def test_a_cluster_with_no_room_for_a_trial_says_so():
    with pytest.raises(InputError, match="has a CPU for a trial"):
        dispatcher({"CPU": 0}, patience=-1).end_hangs()


def test_a_folder_with_no_locks_is_used_with_a_warning(tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with claim(tmp_path):
        assert "cannot be locked" in capsys.readouterr().err


def test_the_slurm_script_resumes_after_sigterm_in_a_long_tmpdir(table, tmp_path, wait_until):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "own.py").write_text(OWN)
    grid = "width: 4, prior_epochs: 1, epochs: 1, draws: 1, objective: 'own.py:held', lr: [0.01, 0.02]"
    (tmp_path / "s.yaml").write_text(f"{{data: [t.csv], metrics: 'own.py:home', grid: {{{grid}}}}}")
    for name in ("x" * 80, "hold"):
        (tmp_path / name).mkdir()
    homes = dict.fromkeys(["HOME", "OWN_HOME"], str(tmp_path))
    env = (
        os.environ
        | homes
        | {
            "TMPDIR": str(tmp_path / ("x" * 80)),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
    )
    script = ["bash", Path(__file__).parents[3] / "docs" / "study.sbatch", "s.yaml"]
    job = subprocess.Popen(script, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: list(StageCache(tmp_path / "runs").keys()), job)
    job.send_signal(signal.SIGTERM)
    assert "the same command resumes" in job.communicate(timeout=300)[1] and job.returncode == 143
    (tmp_path / "hold").rmdir()
    assert "Stages computed: 2 posterior" in subprocess.check_output(script, cwd=tmp_path, env=env, text=True)
    assert load_runs("s", tmp_path / "runs")["at_home"].tolist() == [1, 1]  # where MLflow looks for a login
