"""One stream of tasks on a real Ray of two nodes, the second with a logical GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytestmark = [pytest.mark.slow, pytest.mark.clusters]

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("stream"), tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    secluded = {"HOME": str(home), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    done = subprocess.run(
        [sys.executable, HERE / "driver.py", folder],
        env=os.environ | secluded | {"PYTHONPATH": f"{HERE}{os.pathsep}{os.environ['PYTHONPATH']}"},
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout.splitlines()[0])  # Ray and Tune must print nothing before it
    return results | {"deaths": len(list((folder / "died").iterdir()))}


def test_a_gpu_that_joins_and_cannot_be_used_leaves_its_tasks_to_every_cpu(stream):
    assert (stream["on a cpu"]["gpus"], stream["on a cpu"]["sum"]) == (0, 499500)
    assert stream["meet 0"]["gpus"] == stream["meet 1"]["gpus"] == int(torch.cuda.is_available())
    assert "2 nodes, 3 CPUs and 1 GPUs. Each large fit takes 0.5 GPU" in stream["cluster"]


def test_workers_stay_warm_while_the_stream_waits(stream):
    assert len({stream[f"warm {n}"]["pid"] for n in range(10)}) <= 3


def test_tune_does_not_spell_out_a_large_result_for_its_log(stream):
    assert stream["longest message"] < 100_000 < len(stream["bulk"])


def test_a_task_that_raises_loops_or_keeps_dying_is_lost_with_the_reason(stream):
    assert stream["raise"].startswith("AttributeError: 'NoneType'")
    assert stream["spin"] == "it was still running after 1 s"
    assert stream["die"].startswith("its worker died 2 times")
    assert stream["deaths"] == 2
