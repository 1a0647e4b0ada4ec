"""The suite for what small jobs wait on: imports, Ray's start, and MLflow."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from sklearn.datasets import load_iris

from benchmarks.figures import DisagreementError, Figure
from benchmarks.setup import Setup
from study.tracking.client import Tracker
from study.tracking.records import Logged

_HERE = Path(__file__).parents[1]
_IMPORTS = "import torch, pandas, sklearn.ensemble"
_RUNS = 40


def overhead(setup: Setup) -> Iterator[Figure]:
    """Each command starts with an empty folder. --tables may name a CSV file for `certify`."""
    rounds = 1 if setup.quick else 3
    setup.work.mkdir(parents=True, exist_ok=True)
    load_iris(as_frame=True).frame.to_csv(table := setup.work / "iris.csv", index=False)
    table = next((Path(name).absolute() for name in setup.tables if name.endswith(".csv")), table)
    certify = ["-m", "study.certify", str(table), "--trials=1", "--out=bundle"]
    turns = [(_wall(certify), _wall(["-c", _IMPORTS])) for _ in range(rounds)]
    yield Figure(f"`certify {table.name} --trials 1`", f"`{_IMPORTS}`", *zip(*turns, strict=True), most=2.5)
    for study in ("e1", "e3") if setup.against else ():
        grid = [
            "-m",
            "study.grid",
            study,
            "--scale=smoke",
            f"--data-dir={setup.data}" if setup.data else "--data=digits",
        ]
        turns = [(_wall(grid), _wall(grid, setup.against.absolute())) for _ in range(rounds)]
        yield Figure(f"{study} at smoke scale", "the earlier release", *zip(*turns, strict=True), least=2)
    turns = [_logging(setup.work / f"store-{number}") for number in range(rounds)]
    yield Figure("logging a run of E1", "MLflow's client", *zip(*turns, strict=True), least=3)


def _wall(arguments: Sequence[str], code: Path = _HERE) -> float:
    environment = os.environ | {"PYTHONPATH": str(code)}
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            raise DisagreementError(f"{' '.join(arguments)} failed: {done.stderr[-300:]}")
        return time.perf_counter() - started


def _logging(out: Path) -> tuple[float, float]:
    """Return the CPU time of a run in one transaction, and in the client's three calls."""
    tracker = Tracker(out)
    study = tracker.open_study("overhead", {})
    settings, metrics = ({f"{kind}{n}": n / 7 for n in range(28)} for kind in ("setting", "metric"))
    curves = {f"stage/{n}": [(step, 1 / step) for step in range(1, 101)] for n in range(3)}
    tags = {f"tag{n}": "text" for n in range(20)}

    def in_bulk() -> None:
        tracker.add(study, "run", Logged("", "finished", 0, settings, metrics, tags), curves)

    def by_client() -> None:
        run = tracker.start(study, "run", tags)
        tracker.write(run, settings=settings, metrics=metrics, curves=curves)
        tracker.close(run, "finished")

    seconds = []
    for log in (in_bulk, by_client):
        log()
        started = time.process_time()
        for _ in range(_RUNS):
            log()
        seconds.append((time.process_time() - started) / _RUNS)
    return seconds[0], seconds[1]
