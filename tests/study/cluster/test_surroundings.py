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
from study.cluster.devices import Device, installed, probe
from study.cluster.dispatch import Dispatcher
from study.cluster.trial import Worker
from study.errors import InputError
from study.storage.output_dir import claim
from study.storage.stage_cache import StageCache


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


def test_the_slurm_script_ends_cleanly_on_sigterm_in_a_long_tmpdir(table, tmp_path, wait_until):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text("{data: [t.csv], grid: {width: 4, prior_epochs: 1, epochs: 1000000}}")
    (long := tmp_path / ("x" * 80)).mkdir()
    env = os.environ | {"TMPDIR": str(long), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = [
        "taskset",
        "-c",
        str(min(os.sched_getaffinity(0))),
        "bash",
        Path(__file__).parents[3] / "docs" / "study.sbatch",
        "s.yaml",
    ]
    job = subprocess.Popen(script, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: list(StageCache(tmp_path / "runs").keys()), job)
    job.send_signal(signal.SIGTERM)
    said = job.communicate(timeout=300)[1]
    assert "with 1 CPUs" in said and "the same command resumes" in said and job.returncode == 143
