import gc
import signal
import sys
import time

import pytest

from study.__main__ import main
from study.config.study_file import Study, read_study_file
from study.data.sources import Sources
from study.engine.plan import Batch, plan_runs
from study.engine.run_table import RunTable
from study.engine.worker import work


@pytest.fixture(scope="session")
def planned():
    """Return the study in a file, its one data set and its runs."""

    def plan(file, **overrides):
        study = Study(*read_study_file(str(file)), overrides=overrides)
        dataset = Sources().load(str(file.parent / study.data[0]))
        data = dataset.description
        return study, dataset, plan_runs(study, data, study.expand(data.name))

    return plan


@pytest.fixture(scope="session")
def compute():
    """Put a run's stages in a store, without Ray."""

    def put(study, dataset, run, store):
        stored = {key: output for key in run.keys if (output := store.get(key))}
        delivery = work(study.family, Batch((run,), range(len(run.keys)), 0), dataset, stored, "cpu")
        assert not delivery.error
        for key, output in delivery.outputs.items():
            store.put(key, output)

    return put


@pytest.fixture(scope="session")
def undisturbed(planned, compute, tmp_path_factory):
    """Return the KL and certificate of each run of a study file, sorted, as computed one by one here."""

    def results(file):
        study, dataset, runs = planned(file)
        run_table = RunTable(study, runs, tmp_path_factory.mktemp("undisturbed")).open()
        for run in runs:
            compute(study, dataset, run, run_table.store)
            run_table.settle(run)
        return sorted([run.metrics["kl"], run.metrics["certificate"]] for run in run_table.logged.values())

    return results


@pytest.fixture(scope="session")
def wait_until():
    """Wait for a condition, but fail if a process that should bring it about has ended."""

    def wait(condition, process=None):
        deadline = time.monotonic() + 600
        while not condition():
            assert process is None or process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.1)

    return wait


@pytest.fixture
def refused(monkeypatch, capsys, tmp_path):
    """Run `boundlab LINE` in this process and the test's folder, check that it exits 2, and return why."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # the tests keep their own handlers
    monkeypatch.setattr(gc, "freeze", lambda: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["boundlab", *line.split()])
        with pytest.raises(SystemExit, match=r"^2$"):
            main()
        return capsys.readouterr().err

    return run
