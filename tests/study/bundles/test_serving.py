"""A bundle gives one answer: in Python, from the command, and from MLflow's server by CSV or JSON."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.request
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.dashboard import wait_for_port
from boundlab import CertifiedClassifier, load
from boundlab.models.bundle import Bundle
from study.bundles.verify import verify
from tests.commands import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SOURCE = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "region": SOURCE.choice(["NA", "EU"], 300),
        "code": SOURCE.choice(["01", "1"], 300),
        "visits": SOURCE.integers(0, 9, 300),
    }
)
Y = pd.Series(np.where((X["region"] == "NA") & (X["code"] == "01"), "late", "paid"), name="outcome")
NEW = X[:30].astype({"visits": object}).assign(visits=lambda rows: rows["visits"].mask(rows.index == 3, "3+"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    with warnings.catch_warnings(action="ignore"):
        model = CertifiedClassifier(trials=1, predictor="fixed").fit(X, Y)
    model.save(folder := tmp_path_factory.mktemp("served") / "b")
    return folder


@pytest.mark.slow
def test_mlflow_serves_a_bundle_from_a_project_with_modules_named_like_ours(bundle, free_port, tmp_path):
    (tmp_path / "models").mkdir()
    for name in ("models/__init__.py", "bounds.py"):
        (tmp_path / name).write_text("MINE = True\n")
    port, expected = free_port(), Y[:30].tolist()
    line = [
        sys.executable,
        "-m",
        "mlflow",
        "models",
        "serve",
        "-m",
        bundle,
        "--env-manager=local",
        f"--port={port}",
    ]
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }

    def ask(body, kind="application/json"):
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations", content, {"Content-Type": kind}
        )
        return json.load(urllib.request.urlopen(request))["predictions"]

    with subprocess.Popen(line, cwd=tmp_path, env=env, start_new_session=True) as server:
        try:
            wait_for_port(server, port)
            assert ask(NEW.to_csv(index=False), "text/csv") == expected
            assert ask({"dataframe_records": NEW.to_dict("records")}) == expected
            assert ask({"dataframe_split": X[:30].to_dict("split")}) == expected
            assert (
                ask({"inputs": NEW.to_dict("list")}) == ask({"inputs": X[:30].to_dict("records")}) == expected
            )
            row = {"visits": None, "outcome": "?", "code": "01", "region": "NA"}
            assert ask({"inputs": row}) == ask({"inputs": row | {"visits": 2}}) == ["late"]
        finally:
            os.killpg(server.pid, 9)


def test_mlflow_finds_the_environment(bundle):
    from mlflow.utils.virtualenv import _get_python_env

    assert _get_python_env(bundle).dependencies == ["${BOUNDLAB_SOURCE}"]  # and no name for an index


def test_the_command_and_python_agree_and_draw_afresh_unless_seeded(certified, command):
    def printed(*options):
        done = command("study.predict", certified.bundle, certified.file, "--probabilities", *options)
        return pd.read_csv(io.StringIO(done.stdout)).iloc[:, 1:].to_numpy(), done.stderr

    model = load(certified.bundle)
    model.seed = 5
    (seeded, said), (fresh, unsaid), (again, _) = printed("--seed", 5), printed(), printed()
    np.testing.assert_allclose(seeded, model.predict_proba(certified.frame.to_dict("records")), rtol=1e-9)
    assert not np.array_equal(fresh, again)
    assert "on average over seeds" in said and "seed" not in unsaid


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("MLmodel", "boundlab.models.serving", "theirs"),
        ("MLmodel", '"env"', '"code": "code", "env"'),
        ("python_env.yaml", "BOUNDLAB_SOURCE", "THEIRS"),
        ("conda.yaml", "conda-forge", "theirs"),
        ("requirements.txt", "", "theirs"),
    ],
)
def test_verify_notices_foreign_code(name, ours, theirs, bundle, tmp_path):
    path = shutil.copytree(bundle, tmp_path / "b") / name
    path.write_text((path.read_text() if path.exists() else "").replace(ours, theirs))
    assert Bundle.read(path.parent).changed == [name]
    assert name in " ".join(verify(path.parent).failed)


def test_the_changelogs_line_lets_mlflow_serve_an_old_bundle(tmp_path):
    import mlflow.pyfunc

    with tarfile.open(Path(__file__).with_name("bundles-1-claims.tar.gz")) as file:
        file.extractall(tmp_path, filter="data")
    folder = next(
        p.parent for p in sorted(tmp_path.glob("*/bundle/MLmodel")) if Bundle.read(p.parent).kind == "fixed"
    )
    [line] = re.findall(r"`(sed .*?MLmodel)`", (ROOT / "CHANGELOG.md").read_text())
    for _ in range(2):
        subprocess.run(line.replace("BUNDLE", "."), shell=True, cwd=folder, check=True)
    rows = pd.read_csv(folder.with_name("table.csv"))[:20]
    assert mlflow.pyfunc.load_model(str(folder)).predict(rows).tolist() == load(folder).predict(rows).tolist()
    assert not verify(folder).failed


def test_writing_a_bundle_imports_neither_mlflow_nor_skops(bundle, tmp_path):
    code = (
        "import sys, pathlib, boundlab.models.tabular.preprocessing;"
        "from boundlab.models.bundle import Bundle;"
        "old, new = map(pathlib.Path, sys.argv[1:]); Bundle.read(old).write(new);"
        "assert not {'mlflow', 'skops'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, bundle, tmp_path / "b"], check=True)
