"""The suites that type a study's command: E1, halving, two workers, ten times the runs, and quick answers."""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.contest import peak_gib
from benchmarks.figures import DisagreementError, Figure, duration, line, verdict
from benchmarks.setup import Setup
from boundlab.models.errors import InputError

_TINY = ("--data=digits", "--set=prior_epochs=2", "--set=epochs=1", "--set=draws=1", "--set=test_passes=1")
_SPIN = """
import time, torch
torch.set_num_threads(1)
square, out, started = torch.ones(300, 300), torch.empty(300, 300), time.perf_counter()
for _ in range(8000):
    torch.mm(square, square, out=out)
print(time.perf_counter() - started)
"""


@dataclass(frozen=True)
class Bill:
    """What a command cost. `cpu` is that of all its processes, and `training` that of the stages alone."""

    wall: float
    cpu: float
    driver_cpu: float
    training: float
    driver_gib: float
    worker_gib: float
    certificates: dict[str, float]
    best: float


def e1(setup: Setup) -> Iterator[Figure]:
    """Run all of E1, and set it against one run at a time with whole-network draws."""
    from benchmarks.networks import baseline_of_a_run

    bill = _study(setup, "e1")
    (baseline, gib), runs = baseline_of_a_run(setup), len(bill.certificates)
    work = f"E1, {runs} runs, in {duration(bill.wall)}"
    ours = [bill.cpu if setup.device == "cpu" else bill.wall] * len(baseline)
    theirs = [runs * seconds for seconds in baseline]
    yield Figure(work, "the baseline, from a sample", ours, theirs, (bill.worker_gib, gib), least=300)
    if setup.device == "cpu":
        work = f"the same, of which the driver has {duration(bill.driver_cpu)}"
        yield Figure(work, "its stages alone", [bill.cpu], [bill.training], (bill.driver_gib,), most=1.1)
    else:
        bill = _study(setup, "e1-cnn4", "--set=architecture=cnn4")
        yield line("E1 with CNN4", "", duration(bill.wall), "", "", f"{bill.worker_gib:.2f}", "")


def halving(setup: Setup) -> Iterator[Figure | str]:
    """Run E1 by successive halving, and in full."""
    for table in setup.tables or ("mnist", "spambase", "digits"):
        halved, whole = (
            _study(setup, f"{search}-{table}", f"--data={table}", f"--search={search}")
            for search in ("halving", "grid")
        )
        _check_same(halved, whole)
        yield Figure(f"halving E1 on {table}, CPU", "the whole grid", [halved.cpu], [whole.cpu], least=12)
        ratio, bests = halved.best / whole.best, (f"{bill.best:.5f}" for bill in (halved, whole))
        yield line("its best certificate", "", *bests, f"{ratio:.4f}", "", verdict("1.01", ratio <= 1.01))


def workers(setup: Setup) -> Iterator[Figure | str]:
    """Run a part of E1 on two cores and on one. The driver gets no core of its own."""
    if len(cores := sorted(os.sched_getaffinity(0))) < 2 or setup.device != "cpu":
        yield line("2 workers", "1 worker", "", "", "not run: it needs 2 cores and --device cpu", "", "")
        return
    part = "--set=dropout=0.1", "--set=prior_momentum=0.95"
    two, one = (_study(setup, f"workers-{count}", *part, cores=cores[:count]) for count in (2, 1))
    _check_same(two, one)
    work = f"2 workers, {len(two.certificates)} runs of E1"
    yield Figure(work, "1 worker", [two.wall], [one.wall], (two.worker_gib, one.worker_gib), least=1.8)
    turns = [(_spin(cores[:2]), 2 * _spin(cores[:1])) for _ in range(1 if setup.quick else 3)]
    yield Figure("this machine's limit: bare products on 2 cores", "1 core", *zip(*turns, strict=True))


def growth(setup: Setup) -> Iterator[Figure | str]:
    """Run E1's grid with next to no training, for one seed and for ten."""
    few, many = (_study(setup, f"growth-{seeds}", *_TINY, f"--seeds={seeds}") for seeds in (1, 10))
    _check_same(few, many)
    work, against = (f"{len(bill.certificates):,} small runs" for bill in (many, few))
    yield Figure(work, against, [many.wall], [few.wall], (many.driver_gib, few.driver_gib), most=11)
    small = verdict("under 1.5 GiB", many.driver_gib < 1.5)
    yield line(f"the driver of {work}", "", "", "", "", f"{many.driver_gib:.2f}", small)


def start(setup: Setup) -> Iterator[str]:
    """Time the answers that should come at once."""
    setup.work.mkdir(parents=True, exist_ok=True)
    bad = setup.work / "bad.yaml"
    bad.write_text("format: 1\nfamily: pnn\ndata: [digits]\ngrid: {prior_scael: 0.1}\n")
    modules = [
        f"study.{name}" for name in ("grid", "report", "certify", "regress", "predict", "verify", "export")
    ]
    helps = [_answers([module, "--help"], 0, setup) for module in [*modules, "boundlab.dashboards"]]
    for work, seconds in {
        "`--help`, of the slowest command": max(helps, key=lambda times: times[len(times) // 2]),
        "refusing a bad study file": _answers(["study.grid", str(bad)], 2, setup),
    }.items():
        middle = seconds[len(seconds) // 2]
        spread = f"{duration(seconds[0])} to {duration(seconds[-1])}"
        yield line(work, "", duration(middle), "", spread, "", verdict("under 0.5 s", middle < 0.5))


def _answers(arguments: list[str], status: int, setup: Setup) -> list[float]:
    seconds = []
    for _ in range(1 if setup.quick else 7):
        started = time.perf_counter()
        ended = subprocess.run([sys.executable, "-m", *arguments], capture_output=True)
        seconds.append(time.perf_counter() - started)
        if ended.returncode != status:
            raise DisagreementError(f"{' '.join(arguments)} ended with {ended.returncode}, not {status}")
    return sorted(seconds)


def _check_same(first: Bill, second: Bill) -> None:
    if not first.certificates.items() <= second.certificates.items():
        raise DisagreementError("the same runs have different certificates in the two studies")


def _spin(cores: list[int]) -> float:
    """Return the wall time in which each of these cores does a fixed amount of arithmetic."""
    spinners = [_started(["-c", _SPIN], [core], stdout=subprocess.PIPE) for core in cores]
    return max(float(spinner.communicate()[0]) for spinner in spinners)


def _started(arguments: list[str], cores: list[int] | None, **options: object) -> psutil.Popen:
    def confine() -> None:
        os.sched_setaffinity(0, cores or os.sched_getaffinity(0))

    return psutil.Popen([sys.executable, *arguments], preexec_fn=confine, **options)


def _study(setup: Setup, name: str, *options: str, cores: list[int] | None = None) -> Bill:
    """Run E1 with these options on a Ray of its own, and read the clock of each of its processes."""
    if (out := setup.work / name).exists():
        raise InputError(f"{out} exists, and a resumed study would cost nothing. Give another --keep.")
    command = ["e1", "--cluster=local", f"--out={out}", f"--gpus-per-trial={int(setup.device == 'cuda')}"]
    command += [f"--data-dir={setup.data}"] * bool(setup.data) + [
        "--scale=smoke",
        "--data=digits",
    ] * setup.quick
    environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    with tempfile.NamedTemporaryFile("r") as note:
        arguments, clocks = ["-m", __name__, note.name, *command, *options], dict[int, float]()
        started = time.perf_counter()
        driver = _started(arguments, cores, stdout=sys.stderr, env=environment)
        while driver.poll() is None:
            for process in driver.children(recursive=True):
                with suppress(psutil.Error):
                    clocks[process.pid] = sum(process.cpu_times()[:2])
            with suppress(psutil.TimeoutExpired):
                driver.wait(1)
        wall, written = time.perf_counter() - started, note.read()
    if not written:
        raise DisagreementError(f"the study {name} did not finish all of its runs")
    told = json.loads(written)
    return Bill(wall, told["driver_cpu"] + sum(clocks.values()), **told)


def _drive(note: Path) -> None:
    """Be `python -m study.grid`, and note what its summary only rounds."""
    from study.engine.runner import Runner

    outcomes, close = [], Runner.close

    def closing(runner: Runner, effort: object) -> object:
        outcomes.append(close(runner, effort))
        return outcomes[-1]

    with patch.object(Runner, "close", closing), suppress(SystemExit):
        runpy.run_module("study.grid", run_name="__main__")
    if outcomes and not (outcome := outcomes[-1]).failed:
        runs = [pair for ranked in outcome.ranked.values() for pair in ranked]
        told = {
            "driver_cpu": time.process_time(),
            "training": outcome.effort.cpu_seconds,
            "driver_gib": peak_gib(),
            "worker_gib": outcome.effort.peak_bytes / 2**30,
            "certificates": {run.key: logged.metrics["certificate_single"] for run, logged in runs},
            "best": min(logged.metrics["certificate"] for _, logged in runs),
        }
        note.write_text(json.dumps(told))


if __name__ == "__main__":
    _drive(Path(sys.argv.pop(1)))
