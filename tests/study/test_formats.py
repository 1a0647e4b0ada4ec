"""Output folders that earlier releases wrote. Add an archive for each new version, and never change one."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

from study.results import load_runs


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).with_name("formats").glob("*.tar.gz")), ids=lambda p: p.name
)
def test_a_released_folder_opens_whole_and_resumes(archive, command, tmp_path):
    with tarfile.open(archive) as file:
        file.extractall(tmp_path, filter="data")
    expected = pd.read_csv(tmp_path / "expected.csv").drop(columns="failure")

    def assert_resumes(columns):
        assert "Nothing was left to compute" in command("study.grid", "old.yaml", cwd=tmp_path).stdout
        pd.testing.assert_frame_equal(
            load_runs("old", tmp_path / "runs")[columns], expected[columns], check_dtype=False
        )

    assert_resumes(expected.columns)
    (tmp_path / "runs" / "mlflow.db").unlink()  # the stages alone must give the same runs again
    assert_resumes(expected.columns.drop("run_id"))
