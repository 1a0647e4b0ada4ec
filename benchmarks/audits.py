"""The suites that type `boundlab audit`: on a small table, and on a million rows. Times are CPU times."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.figures import DisagreementError, Figure, duration, line, verdict
from benchmarks.setup import Setup
from boundlab.bounds import rate_bound
from boundlab.models.bundle import Bundle

_PREDICTIONS, _SCORES = "--prediction said", "--score score --positive bad"
_CASES = {
    "text predictions": ("site label said", _PREDICTIONS),
    "numeric predictions, a numeric id": ("id site outcome guess", "--prediction guess"),
    "text predictions, a text id": ("ticket site label said", _PREDICTIONS),
    "scores, AUC": ("site label score", f"{_SCORES} --claim auc:bad"),
    "scores, a required precision": ("site label score", f"{_SCORES} --require precision:bad>=0.8"),
    "text predictions, groups of 10": ("user site label said", f"{_PREDICTIONS} --group user"),
}
_AUDIT = "import runpy; runpy.run_module('study', run_name='__main__')"
_MEMORY = """
import atexit, sys
atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))
"""


def audit(setup: Setup) -> Iterator[Figure]:
    """Run the whole command with its defaults, which log to MLflow, in a new folder each time."""
    columns, options = _CASES["text predictions"]
    path = _saved(setup, _table(1000)[columns.split()])
    _audit(path, options)  # a user's first command fills the cache of the empty store
    rounds = [
        (_audit(path, options), _python("import pandas, scipy.stats")) for _ in range(_rounds(setup, 5))
    ]
    ours, theirs = ([each[side][0] for each in rounds] for side in (0, 1))
    yield Figure("an audit of 1,000 rows", "import pandas, scipy.stats", ours, theirs, most=1.5)


def million(setup: Setup) -> Iterator[Figure | str]:
    """Audit 50 subgroups: as whole processes, and then without what either costs on a small table."""
    table = _table(5000 if setup.quick else 1_000_000)
    for name, (columns, options) in _CASES.items():
        large = _saved(setup, table[columns.split()])
        small = _saved(setup, table[columns.split()].iloc[:1000], "small")
        rounds = []
        for _ in range(_rounds(setup, 3)):
            (whole, gib), (start, _) = _audit(large, f"{options} --by site"), _audit(small, options)
            process, _ = _python(f"import pandas; pandas.read_csv({str(large)!r})")
            started = time.process_time()
            pd.read_csv(large)
            rounds.append((whole, process, whole - start, time.process_time() - started, gib))
        wholes, processes, nets, readings, gibs = zip(*rounds, strict=True)
        work = f"{len(table):,} rows: {name}"
        yield Figure(work, "a process that reads them with pandas", wholes, processes, [max(gibs)], most=15)
        yield Figure("the same, without start-up", "pandas.read_csv", nets, readings, most=15)
    started = time.process_time()
    rate_bound(np.random.default_rng(0).random(len(table)), None, 0.035)
    seconds = time.process_time() - started
    work = f"rate_bound of {len(table):,} distinct values"
    yield line(work, "", duration(seconds), "", "", "", verdict("1 s", seconds <= 1))


def _rounds(setup: Setup, count: int) -> int:
    return 1 if setup.quick else count


def _table(rows: int) -> pd.DataFrame:
    random, words = np.random.default_rng(0), np.array(["good", "bad"])
    outcome = (random.random(rows) < 0.3).astype(int)
    score = (1 / (1 + np.exp(1.5 - 2.5 * outcome - random.normal(size=rows)))).round(6)
    guess = (score > 0.5).astype(int)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "ticket": np.char.add("T", random.permutation(rows).astype(str)),
            "user": random.integers(0, rows // 10, rows),
            "site": np.char.add("site", random.integers(0, 50, rows).astype(str)),
        }
        | {"outcome": outcome, "guess": guess, "label": words[outcome], "said": words[guess], "score": score}
    )


def _saved(setup: Setup, table: pd.DataFrame, name: str = "table") -> Path:
    setup.work.mkdir(parents=True, exist_ok=True)
    table.to_csv(path := setup.work / f"{name}.csv", index=False)
    return path


def _audit(path: Path, options: str) -> tuple[float, float]:
    target = pd.read_csv(path, nrows=0).columns[-2]
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        words = ["audit", str(path), "--target", target, *options.split(), "--out", "audit"]
        cost = _python(_AUDIT, *words, folder=folder)
        if "run_id" not in Bundle.read(Path(folder, "audit")).summary:
            raise DisagreementError("the audit was not logged")
    return cost


def _python(code: str, *words: str, folder: str | None = None) -> tuple[float, float]:
    """Return a process's seconds, user and system, with those of its children, and its peak GiB."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", _MEMORY + code, *words]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise DisagreementError(f"a command failed: {done.stderr}")
    return sum(after[:2]) - sum(before[:2]), int(done.stderr.partition("VmHWM:")[2].split()[0]) / 2**20
