import gc
import os
import shlex
import signal
import socket
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from boundlab.models.ledger import Attempts
from study.cli.command import show_notes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["tests.browser", "tests.commands", "tests.pretend_cuda"]
ROOT = Path(__file__).parent.parent


def pytest_configure(config):
    """Share out the cores among parallel testers.

    Each Ray would otherwise start a slow worker for every core.
    """
    gc.set_threshold(100_000)  # as the commands do
    if (tester := getattr(config, "workerinput", None)) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[int(tester["workerid"][2:]) :: tester["workercount"]] or cores)


def pytest_collection_modifyitems(items):
    """Whatever starts a command, a cluster, a server or a browser is slow, and so is a whole study."""
    listed = set((ROOT / "tests" / "slow.txt").read_text().splitlines())
    for item in items:
        starts = {"browser", "command", "free_port", "run", "wait_until"} & {*item.fixturenames}
        if starts or item.nodeid.partition("[")[0] in listed:
            item.add_marker("slow")
    # The testers end together only if the long files go first, as those at the top of the tree are.
    slow = {item.path for item in items if {"command", "free_port", "run"} & {*item.fixturenames}}
    longest = {item.path for item in items if {"lab", "ends"} & {*item.fixturenames}}
    items.sort(key=lambda item: (item.path not in longest, item.path not in slow, len(item.path.parts)))


def pytest_collection_finish():
    gc.freeze()


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def _sealed(tmp_path_factory):
    """Keep every test away from the user's cluster, store and cache, and from the real OpenML."""
    import sklearn.ensemble  # noqa: F401 (loads the OpenMP that is to be limited)
    import torch
    from threadpoolctl import threadpool_limits

    show_notes()
    torch.set_num_threads(1)
    threadpool_limits(1)
    # A background job of a shell ignores Ctrl-C, and so would the studies that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch, socket.socket() as refuser:
        refuser.bind(("127.0.0.1", 0))  # bound and not listening: it refuses, and nobody else can take it
        for name in ("MLFLOW_TRACKING_URI", "BOUNDLAB_DATA_DIR"):
            patch.delenv(name, raising=False)
        if "CC" not in os.environ:
            patch.setenv("CC", shlex.quote(str(ROOT / "tests" / "cc")))
            patch.setenv("BUILT", str(tmp_path_factory.mktemp("built")))
        patch.setenv("RAY_ADDRESS", "local")
        patch.setenv("RAY_worker_niceness", "0")  # or the tests on other cores starve Ray's workers
        patch.setenv("BOUNDLAB_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("BOUNDLAB_OPENML_SERVER", f"http://127.0.0.1:{refuser.getsockname()[1]}/api/v1/xml")
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def _first_attempt():
    """No test pays for another's attempts on the same table."""
    Attempts.memory.clear()
    yield
    Attempts.memory.clear()


@pytest.fixture(scope="session")
def free_port():
    return _free_port


@pytest.fixture(scope="session")
def table():
    """A small table that is easy to learn, with a missing value, a text column and text labels."""
    source = np.random.default_rng(0)
    table = pd.DataFrame(source.normal(size=(400, 3)).round(4), columns=["a", "b", "c"])
    table["kind"] = source.choice(["red", "green", "blue"], len(table))
    table["label"] = np.where(table["a"] + table["b"] > 0, "yes", "no")
    table.loc[5, "c"] = np.nan
    return table


@pytest.fixture(scope="session")
def first_study(command, table, tmp_path_factory):
    """A finished study with awkward names, half of whose runs diverge. Copy its folder to go on with it."""
    folder, out = tmp_path_factory.mktemp("first"), "out 100%41 ?#'é"
    table.to_csv(folder / "=t.csv", index=False)
    (folder / "mine.yaml").write_text(
        """
        title: "<b>Mine</b> *1* $x$ :red[y] :smile: www.example.org"
        data: [=t.csv]
        grid: {width: 8, prior_epochs: 20, epochs: 3, draws: 2000, batch_size: 50,
               prior_lr: [0.05, 1e30], prior_scale: [0.01, 0.1], lr: [0.001, 0.01]}
        """
    )
    printed = command(
        "study.grid", "mine.yaml", "--out", out, "--cluster=local", cwd=folder, fresh=True
    ).stdout
    return SimpleNamespace(folder=folder, out=folder / out, printed=printed)


@pytest.fixture
def run(table, tmp_path, monkeypatch):
    """Run a small study in this process, in a folder of its own, and return its runs."""
    import study

    monkeypatch.chdir(tmp_path)
    small = {"width": 8, "prior_epochs": 5, "prior_lr": 0.05, "epochs": 2, "draws": 500, "batch_size": 50}

    def go(grid=None, file=None, **options):
        file = {"grid": ({} if (file or {}).get("family") else small) | (grid or {})} | (file or {})
        return study.run(file, **{"data": table, "cluster": "none"} | options)

    return go
