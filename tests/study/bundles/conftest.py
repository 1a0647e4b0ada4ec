import json
import shutil
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def certified(command, table, tmp_path_factory):
    """A bundle from the real command, for a file as a spreadsheet saves it, with awkward labels."""
    folder = tmp_path_factory.mktemp("certified")
    frame = table.assign(label=table["label"].map({"yes": "=1+1", "no": 'né, "so"'}), id=range(len(table)))
    frame.loc[7, "label"] = None
    frame.to_csv(folder / "my table.csv", index=False, sep=";", decimal=",", encoding="latin-1")
    arguments = ["my table.csv", "--target", "label", "--out", "bundle", "--test-fraction", 0.2, "--seed", 3]
    done = command("study.certify", *arguments, "--trials", 8, "--confidence", 0.99, "--json", cwd=folder)
    return SimpleNamespace(
        folder=folder,
        bundle=folder / "bundle",
        file=folder / "my table.csv",
        frame=frame,
        summary=json.loads(done.stdout),
        progress=done.stderr,
    )


@pytest.fixture
def copied(certified, tmp_path):
    return shutil.copytree(certified.bundle, tmp_path / "copy")
