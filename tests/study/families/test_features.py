"""Studies on fixed features, with a linear head and no row set aside."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_digits

import boundlab
import study
from boundlab.bounds import holdout_bound
from boundlab.models.bundle import Bundle
from study.bundles.verify import verify
from study.fit.export import export

DIGITS = load_digits(as_frame=True)


def test_data_free_pays_for_its_features_and_its_run_is_served_and_verified(tmp_path):
    out = tmp_path / "runs"
    runs = study.run("data-free", scale="smoke", out=out, cluster="none").sort_values("certificate")
    run = runs.iloc[0]
    assert (run.priors_tried, run.n_cert, run.n_train) == (2, 1438, 1438)
    assert run.test_error < run.certificate_single < run.certificate < 0.5
    assert run.majority_bound == holdout_bound(round(run.majority_error * 1438), 1438, 0.035 / 2 / 10)

    export(run.run_id, tmp_path / "b", out)
    assert not verify(tmp_path / "b", "digits").failed
    said = boundlab.load(tmp_path / "b").predict(DIGITS.data)
    assert (said != DIGITS.target).mean() == pytest.approx(run.empirical_error, abs=0.04)
    loaded = study.load_run(run.run_id, out)
    x, y = loaded.encode(DIGITS.data), torch.tensor(DIGITS.target)
    drawn = [(loaded.posterior.sample(seed)(x).argmax(1) != y).float().mean() for seed in range(40)]
    assert np.mean(drawn) == pytest.approx(run.empirical_error, abs=0.04)

    bundle = Bundle.read(tmp_path / "b")
    bundle["posterior.safetensors"]["narrowing"] = bundle["posterior.safetensors"]["narrowing"][1:]
    replace(bundle).write(tmp_path / "forged")
    assert "the weights give" in " ".join(verify(tmp_path / "forged", None).failed)


def test_halving_gives_a_head_the_grids_result_even_on_a_table_with_a_learnt_prior(table, tmp_path):
    grid = {"architecture": "linear", "directions": 4, "optimizer": "adam", "lr": [1e-4, 0.01, 0.1]}
    file = {"grid": grid | {"prior_epochs": 2, "epochs": 3, "draws": 500, "posterior_validation": True}}
    halved, whole = (
        study.run(file, data=table, search=search, out=tmp_path / search, cluster="none").set_index("lr")
        for search in ("halving", "grid")
    )
    kept = halved.query("status == 'finished'")
    assert len(kept) == 1 and kept["kl"].item() > 0
    pd.testing.assert_series_equal(kept["certificate"], whole.loc[kept.index, "certificate"])


@pytest.mark.parametrize(
    ("grid", "complaint"),
    [
        ({"features": "scatering"}, "Did you mean 'scattering'"),
        ({"features": 3}, "features = 3 is not allowed"),
        ({"features": "scattering"}, "needs rows that are grey or RGB images"),
        ({"architecture": "linear", "directions": 3, "prior_objective": "bbb"}, "a prior with one scale"),
    ],
)
def test_what_cannot_work_is_refused(grid, complaint, table, tmp_path):
    with pytest.raises(ValueError, match=complaint):
        study.run({"grid": grid}, data=table, out=tmp_path, cluster="none")
