"""One study through every fault, with real processes. sabotage/sitecustomize.py lets them strike."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from study.results import load_runs
from study.storage.stage_cache import StageCache
from study.tracking.client import Tracker

STUDY = """
data: [t.csv]
grid: {width: 8, prior_epochs: 2, epochs: 2, draws: 1000, batch_size: 50,
       prior_scale: [0.01, 0.1], lr: [0.001, 0.002, 0.003, 0.004]}
"""


@pytest.fixture
def start(table, tmp_path, monkeypatch):
    """Start the study with some faults, as the leader of a process group, as a shell would."""
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text(STUDY)
    monkeypatch.setenv("SABOTAGE", str(tmp_path))
    monkeypatch.setenv("BOUNDLAB_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("sabotage")), prepend=os.pathsep)
    started = []

    def begin(*faults, cluster="local"):
        for fault in faults:
            (tmp_path / fault).touch()
        started.append(
            subprocess.Popen(
                [sys.executable, "-m", "study.grid", "s.yaml", f"--cluster={cluster}"],
                cwd=tmp_path,
                env=os.environ | {"SPT_NOENV": "1"},  # or Ray's process titles overwrite the environment
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield begin
    for process in started:
        process.kill()


@pytest.fixture
def ends(tmp_path, wait_until):
    """Check how a driver ends, and that nothing it started outlives it."""

    def check(process, status):
        printed = process.communicate(timeout=900)[0]
        assert process.returncode == status, printed
        assert "Traceback" not in printed, printed
        wait_until(lambda: not descendants(tmp_path))
        return printed

    return check


def descendants(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] * (process.environ().get("SABOTAGE") == str(folder))
    return found


def assert_whole(folder, undisturbed):
    out, stored = folder / "runs", (folder / "stored").read_text().split()
    assert sorted(stored) == sorted(StageCache(out).keys())  # none was computed twice
    runs, tracker = load_runs("s", out), Tracker(out)
    assert sorted(runs[["kl", "certificate"]].to_numpy().tolist()) == undisturbed(folder / "s.yaml")
    assert len(tracker.runs(tracker.find_study("s"))) == len(runs)


def test_the_same_command_finishes_after_every_fault(
    start, ends, planned, undisturbed, wait_until, tmp_path, monkeypatch
):
    ends(start("UPDATE alembic_version", cluster="none"), -signal.SIGKILL)  # while MLflow makes its tables
    ends(start("kill in stage write"), -signal.SIGKILL)

    # Every write to /dev/full fails as on a full disk. The prior is stored, and no posterior can be.
    store, runs = StageCache(tmp_path / "runs"), planned(tmp_path / "s.yaml")[2]
    traps = [store.path(run.keys[1]).with_name(f".{run.keys[1]}.safetensors.partial") for run in runs]
    for trap in traps:
        trap.parent.mkdir(parents=True, exist_ok=True)
        trap.symlink_to("/dev/full")
    assert "No space left on device. Free some space" in ends(start(cluster="none"), 2)
    for trap in traps:
        trap.unlink(missing_ok=True)

    driver = start("hold")
    wait_until((tmp_path / "holding").exists, driver)
    assert any(process.name() == "raylet" for process in descendants(tmp_path))
    second = start()
    assert "another command is writing" in second.communicate()[0]
    assert second.returncode == 2
    os.killpg(driver.pid, signal.SIGINT)
    assert "Interrupted" in ends(driver, 130)
    (tmp_path / "hold").unlink()

    monkeypatch.setenv("BOUNDLAB_HANG_SECONDS", "10")
    last_lines = ends(start("kill worker", "stop worker", "little memory", "raise"), 0).splitlines()[-2:]
    assert last_lines == [
        "2 runs failed. The same command tries 2 of them again.",
        "  2 failed: RuntimeError: one bad run",
    ]
    assert not (tmp_path / "stop worker").exists()
    (tmp_path / "raise").unlink()

    ends(start("INSERT INTO metrics", cluster="none"), -signal.SIGKILL)
    assert "8 runs finished, 0 failed" in ends(start(cluster="none"), 0)
    assert_whole(tmp_path, undisturbed)


@pytest.mark.clusters
def test_a_gpu_that_breaks_gets_no_more_work_and_fails_no_run(
    start, ends, undisturbed, tmp_path, monkeypatch
):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2, "GPU": 2}')
    printed = ends(start("break gpu"), 0)
    assert "8 runs finished, 0 failed" in printed
    assert list(tmp_path.glob("gpu ? is broken"))
    assert_whole(tmp_path, undisturbed)
