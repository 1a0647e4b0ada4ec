import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from study.cluster.capacity import Capacity, startable_nodes
from study.cluster.devices import installed, mismatch
from study.engine.plan import Batch
from study.engine.worker import work

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(("share", "gpu", "workers"), [(1, 1, 3), (0.5, 0.5, 5), (0.4, 0.4, 5), (0, 0, 0)])
def test_a_worker_takes_its_share_of_one_gpu_and_every_cpu_has_its_own(share, gpu, workers):
    capacity = Capacity([{"CPU": 2}, {"CPU": 8, "GPU": 1}, {"CPU": 3, "GPU": 2}], gpus_per_trial=share)
    assert (capacity.gpu, capacity.workers(gpu=True), capacity.workers()) == (gpu, workers, 13)


def test_the_aws_example_fits_rays_schema_and_makes_trials_ask_for_gpus_before_there_are_any(
    tmp_path, monkeypatch
):
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "docs" / "aws.yaml").read_bytes()))
    validate_config(config)
    assert all((ROOT / source).exists() for source in config["file_mounts"].values())
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))  # as `ray up` leaves it
    monkeypatch.setenv("HOME", str(tmp_path))
    capacity = Capacity([{}], startable_nodes())
    assert (capacity.gpu, capacity.workers(), capacity.most_workers(gpu=True)) == (1, 0, 8)


def test_a_version_mismatch_is_named():
    assert mismatch("box", installed()) is None
    assert "box: torch is 1.0 there and 2." in mismatch("box", installed() | {"torch": "1.0"})


def test_a_gpu_certifies_as_the_cpu_does(table, planned, tmp_path, cuda):
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "s.yaml").write_text(
        "{data: [t.csv], grid: {width: 8, prior_epochs: 50, epochs: 3, batch_size: 50, lr: [0.001, 0.01]}}"
    )
    study, dataset, runs = planned(tmp_path / "s.yaml")
    errors = []
    for device in ("cpu", "cuda"):
        delivery = work(study.family, Batch(tuple(runs), range(3), 0), dataset, {}, device)
        assert not delivery.error
        metrics = [delivery.outputs[run.keys[-1]].metrics for run in runs]
        errors.append([run["errors"] / run["draws"] for run in metrics])
    np.testing.assert_allclose(*errors, atol=0.04)  # the devices may draw different random numbers
