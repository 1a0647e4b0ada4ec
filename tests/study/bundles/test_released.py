"""Bundles that earlier releases wrote. Add an archive for each new version or layout. Never change one."""

import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from models.bundle import Bundle
from study.bundles import kind_module
from study.verify import verify


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.tar.gz")), ids=lambda p: p.name)
def test_a_released_bundle_verifies_and_predicts_as_it_did(archive, tmp_path):
    with tarfile.open(archive) as file:
        file.extractall(tmp_path, filter="data")
    cases = sorted(tmp_path.iterdir())
    assert len(cases) >= 4
    for case in cases:
        assert not verify(case / "bundle", str(case / "table.csv")).failed
        bundle, expected = Bundle.read(case / "bundle"), pd.read_csv(case / "expected.csv")
        said = pd.concat(kind_module(bundle.kind).predict(bundle, case / "table.csv", 0))
        if bundle.kind == "regression":
            np.testing.assert_allclose(said, expected, rtol=1e-6)
        else:  # the draws may differ between machines
            assert (said.to_numpy() == expected.to_numpy()).mean() > 0.9
