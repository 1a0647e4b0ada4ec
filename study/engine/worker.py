"""What a worker does with a batch or a call. It touches no file, so a cluster needs no shared disk."""

import bdb
import pkgutil
import re
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from study.cluster.devices import device_label
from study.code.importer import failure_text
from study.code.reference import Loaded
from study.data.dataset import Dataset
from study.engine.plan import Batch
from study.families import Family, Job, Output
from study.families.stages import DEVICE_NOTE


@dataclass(frozen=True)
class Delivery:
    """A batch's new outputs by key, and what it cost. `error` says in its first line why some are missing."""

    outputs: dict[str, Output]
    error: str | None = None
    cpu_seconds: float = 0.0
    peak_bytes: int = 0


def work(family: Family, batch: Batch, dataset: Dataset, stored: dict[str, Output], device: str) -> Delivery:
    """Take each run through those of the batch's stages that `stored` lacks, or until it fails."""
    known, error, started = dict(stored), None, time.process_time()
    try:
        for index in batch.stages:
            _compute(family, index, batch, dataset, known, device)
    except (Exception, SystemExit) as raised:  # one batch's trouble must not end the study
        error = _trouble(raised)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    outputs = {key: output for key, output in known.items() if key not in stored}
    return Delivery(outputs, error, time.process_time() - started, peak)


def perform(code: Loaded, function: Callable[..., Output], *arguments: Any) -> Output:
    """Compute one call of a search. The last argument is the device."""
    started = time.perf_counter()
    try:
        output = function(*arguments)
    except (Exception, SystemExit) as raised:  # one trial's trouble must not end the search
        output = Output(failure=_trouble(raised).partition("\n")[0])
    output.seconds, output.notes[DEVICE_NOTE] = time.perf_counter() - started, device_label(arguments[-1])
    return output


def _trouble(raised: BaseException) -> str:
    if isinstance(raised, bdb.BdbQuit):  # the user has left the debugger
        raise KeyboardInterrupt from None
    return failure_text(raised)


def _compute(
    family: Family, index: int, batch: Batch, dataset: Dataset, known: dict[str, Output], device: str
) -> None:
    names, pauses = [stage.name for stage in family.stages[:index]], family.stages[index].steps
    jobs = {
        run.keys[index]: Job(
            run.settings,
            {name: known[key] for name, key in zip(names, run.keys, strict=False)},
            run.pause if pauses else None,
            *_rung(run.resume if pauses else None, known),
        )
        for run in batch.runs
        if run.keys[index] not in known
        and all(key in known and not known[key].failure for key in run.keys[:index])
    }
    if not jobs:
        return
    compute: Any = family.stages[index].compute
    compute = pkgutil.resolve_name(compute) if isinstance(compute, str) else compute
    started = time.perf_counter()
    outputs = compute(dataset, list(jobs.values()), device)
    seconds = (time.perf_counter() - started) / len(jobs)
    for (key, job), output in zip(jobs.items(), outputs, strict=True):
        for name in (*output.metrics, *output.curves):
            if not re.fullmatch(r"[\w. :-]+(/[\w. :-]+)*", name) or name.startswith("..") or len(name) > 200:
                raise ValueError(f"MLflow cannot log the name {name!r}. Use letters, digits and '_'")
        output.seconds = seconds + (job.resume.seconds if job.resume else 0)
        output.notes = {**output.notes, DEVICE_NOTE: device_label(device)}
        known[key] = output


def _rung(resume: tuple[int, str] | None, known: dict[str, Output]) -> tuple[Output | None, int]:
    return (known.get(resume[1]), resume[0]) if resume else (None, 0)
