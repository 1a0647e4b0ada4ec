"""Broken GPUs, and what a batch system brings: long folders, no locks, and SIGTERM."""

import errno
import fcntl
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from boundlab.models.errors import InputError
from study.cluster import Lost, Task, connect
from study.cluster.capacity import Capacity
from study.cluster.devices import Device, installed, probe
from study.cluster.dispatch import Dispatcher
from study.cluster.finding import ray_folder
from study.cluster.nearby import in_process
from study.cluster.trial import Worker
from study.storage.output_dir import claim
from study.storage.stage_cache import StageCache


class Node:
    """A dispatcher on one node, whose trials all get a worker at once. `out` has each one's task."""

    def __init__(self, tasks, gpus, cpus=8, patience=60):
        self.capacity, self.gpus, self.out = Capacity([{"CPU": cpus, "GPU": len(gpus)}]), gpus, {}
        self.dispatcher = Dispatcher(
            lambda gpu: tasks.pop() if tasks else None, None, lambda: self.capacity, self.drop, patience
        )

    def drop(self):
        self.capacity = replace(self.capacity, gpus_per_trial=0)

    def start(self):
        trials = range(self.capacity.workers() + len(self.gpus))
        asked = {f"{n}": self.dispatcher.new_trial(f"{n}")["gpu"] for n in trials}
        for trial, gpu in sorted(asked.items(), key=lambda pair: pair[1]):
            assign = SimpleNamespace(remote=partial(self.out.__setitem__, (trial, gpu)))
            device = self.gpus.pop() if gpu else Device("cpu")
            worker = Worker(SimpleNamespace(assign=assign), "", "10.0.0.7", 1, installed(), device)
            self.dispatcher.greet(trial, worker)
            self.dispatcher.offer(trial)
        for trial in asked.keys() - {trial for trial, _ in self.out}:
            self.dispatcher.offer(trial)
        return sorted((gpu, task.gpu) for (_, gpu), [task] in self.out.items())


def test_eight_cpus_stay_at_work_beside_a_gpu_whether_or_not_it_is_usable(monkeypatch, capsys):
    monkeypatch.setattr("ray.put", lambda task: task)
    mixed = [Task("", gpu=not number % 4) for number in range(20)]
    good, broken = Device("cuda", label="cuda (A)"), Device("cpu", "ECC error")
    assert Node([*mixed], [good]).start() == [(0, False)] * 8 + [(1, True)]
    assert Node([*mixed], [good, broken]).start() == [(0, False)] * 8 + [(1, True)]
    assert "No GPU works" not in capsys.readouterr().err
    assert Node([*mixed], [broken]).start() == [(0, False)] * 6 + [(0, True)] * 2
    assert "10.0.0.7 cannot be used: ECC error.\nNo GPU works" in capsys.readouterr().err


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_a_gpu_that_torch_counts_and_has_no_kernels_for_is_left_alone(monkeypatch, capsys):
    def ones(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    assert "its " in probe(has_gpu=True).trouble
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    with in_process() as cluster:
        assert not cluster.capacity().gpu and "no kernel image" in capsys.readouterr().err


def test_a_cluster_with_no_room_for_a_trial_says_so():
    with pytest.raises(InputError, match="has a CPU for a trial"):
        Node([], [], cpus=0, patience=-1).dispatcher.end_hangs()


def test_a_task_that_hangs_in_this_process_is_lost_and_one_that_works_in_a_thread_is_not(monkeypatch):
    def spin(until):
        while time.monotonic() < until:
            pass

    def work(device):
        with ThreadPoolExecutor() as pool:
            return pool.submit(spin, time.monotonic() + 1.5).result()

    monkeypatch.setenv("BOUNDLAB_HANG_SECONDS", "1")
    monkeypatch.setattr("study.cluster.alarm.LEAST_SHARE", 0.2)  # in one second, the looks themselves count
    call = "operator:call"
    todo, results = [Task(call, (work,)), Task(call, (lambda device: time.sleep(15),))], []
    with in_process(0) as cluster:
        cluster.run(lambda gpu: todo.pop() if todo else None, lambda task, result: results.append(result))
    assert results == [Lost("it hung, using no CPU for 1 s"), None]


def test_a_ray_that_is_slow_to_start_is_a_message(monkeypatch):
    def init(*_, **__):
        raise Exception("The current node timed out during startup.")

    monkeypatch.setattr("ray.init", init)
    with pytest.raises(InputError, match=r"(?s)timed out.*--cluster none"), connect(None):
        pass


def test_on_macos_rays_folder_is_where_ray_says(monkeypatch):
    from ray._common.utils import get_default_ray_temp_dir

    monkeypatch.setenv("TMPDIR", "/var/folders/x")
    for platform in ("darwin", "linux"):
        monkeypatch.setattr(sys, "platform", platform)
        assert str(ray_folder()) == get_default_ray_temp_dir()


def test_a_folder_with_no_locks_is_used_with_a_warning(tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with claim(tmp_path):
        assert "cannot be locked" in capsys.readouterr().err


@pytest.mark.clusters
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
