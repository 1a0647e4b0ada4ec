"""Bundles that earlier releases wrote. Add an archive for each new version or layout. Never change one."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from boundlab import monitor
from boundlab.models.bundle import Bundle
from boundlab.models.results import Result
from boundlab.models.results.page import result_page
from study.bundles.predicting import predict
from study.bundles.verify import verify


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda p: p.name)
def test_a_released_bundle_verifies_and_predicts_as_it_did(archive, tmp_path, monkeypatch):
    with tarfile.open(archive) as file:
        file.extractall(tmp_path, filter="data")
    cases = sorted(tmp_path.iterdir())
    assert len(cases) >= 4
    for case in cases:
        monkeypatch.setenv("BOUNDLAB_ENCODERS", str(case / "encoder"))
        assert not verify(case / "bundle", str(case / "table.csv")).failed
        assert "The statistics" in result_page(Result.of(Bundle.read(case / "bundle")))
        if not (case / "expected.csv").exists():  # an audit or a comparison
            continue
        bundle, expected = Bundle.read(case / "bundle"), pd.read_csv(case / "expected.csv")
        said = np.array([pd.concat(predict(bundle, case / "table.csv", seed)) for seed in range(6)])
        if "labels" not in bundle["data.json"]:
            np.testing.assert_allclose(said[0], expected, rtol=1e-6)
        elif bundle.kind == "fixed":
            assert (said == expected.to_numpy()).mean() > 0.98
        else:  # Draws differ between machines, so the old answers need only agree as well as new ones do.
            among_new = (said[1:] == said[:-1]).mean()
            assert (said == expected.to_numpy()).mean() > among_new - 0.1


@pytest.mark.parametrize("name", ["guarded-audit", "regression-claims"])
def test_a_released_monitors_log_goes_on_as_it_did(name, tmp_path):
    with tarfile.open(Path(__file__).with_name("bundles-1-verdicts.tar.gz")) as file:
        file.extractall(tmp_path, filter="data")
    case = tmp_path / name
    then, expected = (json.loads((case / each).read_text()) for each in ("log/monitor.json", "second.json"))
    assert monitor(case / "bundle", case / "first.csv", case / "log").rows == then["summary"]["rows"]
    found = monitor(case / "bundle", case / "second.csv", case / "log")  # which repeats some of the first
    assert (found.rows, found.alarm) == (expected["rows"], expected["alarm"])
    for now, before in zip(found.claims, expected["claims"], strict=True):
        assert now["course"] == [pytest.approx(step, rel=1e-4) for step in before["course"]]
