"""Writing runs to MLflow, for studies and commands alike: each once, even if the server is away a while."""

import logging
import re
import secrets
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from study.cluster.devices import version_of
from study.data.dataset import Description
from study.families.stages import Curves
from study.storage.output_dir import check_format
from study.tracking.client import StoreError, Tracker
from study.tracking.records import COMMAND_FAMILY, Logged, TrialRecord, result_tags, warning_tag

_log = logging.getLogger(__name__)

_PACKAGES = ("python", "boundlab", "gpytorch", "mlflow", "numpy", "ray", "torch")
_SECONDS_BETWEEN_TRIES = 5
_TITLES = {
    "certify": "Certifying",
    "tune": "Tuning an estimator on",
    "audit": "Auditing a model on",
    "compare": "Comparing models on",
    "monitor": "Watching a model of",
    "regress": "A Gaussian process for",
}


class Logger:
    """Writes to the experiment `name`. `found` is that as it was before, if it was."""

    def __init__(self, out: Path, name: str, family: str) -> None:
        self.tracker, self._name, self._family = Tracker(out), name, family
        self._unwritten: deque[tuple[str, Logged, Curves, int]] = deque()
        self._next_try: float | None = None  # while the server is away
        self.found = self.tracker.find_study(name)
        if self.found and self.found.facts["family"] != family:
            raise InputError(
                f"a study named {name!r} of the {self.found.facts['family']} family is already recorded. "
                "Give this one another name or --out."
            )

    @cached_property
    def earlier(self) -> dict[str, Logged]:
        """The runs that were on record, by key."""
        return self.tracker.by_key(self.found) if self.found else {}

    def describe(self, facts: Mapping[str, Any]) -> None:
        """Create the experiment if it is new, and record facts about it. This comes before any run."""
        self.experiment = self.tracker.open_study(self._name, {"family": self._family, **facts})

    def write(self, name: str, run: Logged, curves: Curves | None = None, revision: int = 0) -> None:
        """Store a run that has ended, now or once the server is back. One with an id is replaced."""
        run.tags |= {f"version.{name}": version_of(name) for name in _PACKAGES}
        self._unwritten.append((name, run, curves or {}, revision))
        if self._next_try is None or time.monotonic() > self._next_try:
            self._catch_up()

    def flush(self, patience: float) -> None:
        """Wait up to `patience` seconds for a server to take what it lacks, and else raise StoreError."""
        deadline = time.monotonic() + patience
        while self._unwritten and (error := self._catch_up()):
            if time.monotonic() > deadline:
                raise error
            time.sleep(_SECONDS_BETWEEN_TRIES)

    def _catch_up(self) -> StoreError | None:
        """Write the runs that MLflow lacks, or else say why a server has not taken them."""
        started = time.monotonic()
        try:
            while self._unwritten:
                self.tracker.add(self.experiment, *self._unwritten[0])
                self._unwritten.popleft()
        except StoreError as error:
            if not self.tracker.is_shared:
                raise
            if self._next_try is None:
                _log.warning("MLflow does not answer. The work goes on, and is logged when it is back.")
            # Waiting for a silent server holds up the workers, so it gets a tenth of the time at most.
            self._next_try = time.monotonic() + max(_SECONDS_BETWEEN_TRIES, 10 * (time.monotonic() - started))
            return error
        self._next_try = None
        return None


class CommandLog:
    """One command on one table: a run for each trial of its search, and one for its result.

    Without `runs` it logs nothing. It only warns of a store that fails, since the bundle does not need it.
    """

    def __init__(self, verb: str, runs: Path | None, data: Description, seed: int, command: str) -> None:
        self.name, self._verb = f"{verb}-" + re.sub(r"[^\w.-]+", "-", data.name)[:70], verb
        self._search, self._settings = secrets.token_hex(4), {"dataset": data.name, "seed": seed}
        self._tags = {"dataset": data.name, "fingerprint": data.fingerprint, "command": command}
        self._tags["folder"] = str(Path.cwd())
        self._logger: Logger | None = None
        if runs is not None:
            with self._trying():
                check_format(runs)
                self._logger = Logger(runs, self.name, COMMAND_FAMILY)
                self._logger.describe({"title": f"{_TITLES[verb]} {data.name}"})

    def trial(self, trial: TrialRecord) -> None:
        """Log a trial, unless its search did so before it was resumed."""
        self._search, key = trial.search, f"{trial.search}-{trial.number:04}"
        tags = {"key": key, "failure": (trial.failure or "")[:1000], "device": trial.device}
        run = self._run(trial.settings, trial.scores, tags)
        with self._trying():
            if self._logger and trial.resumed and (earlier := self._logger.earlier.get(key)):
                if earlier.status != "running":
                    return
                run.id, run.started = earlier.id, earlier.started
            if self._logger:
                self._logger.write(key, run)

    def result(self, bundle: Bundle) -> None:
        """Log the end, and note that run's id in the bundle's summary."""
        if self._logger is None:
            return
        summary, key = bundle.summary, f"{self._search}-certificate"
        numbers = {name: v for name, v in summary.items() if isinstance(v, int | float) and name != "seed"}
        if "confidence" in numbers:  # a result that states no deltas of its own has spent all that it had
            numbers = {"delta": 1 - numbers["confidence"], "delta_mc": 0} | numbers
        tags = {"key": key, "failure": "", "device": "cpu", "warnings": warning_tag(summary["warnings"])}
        tags |= result_tags({"kind": bundle.kind, "summary": summary, "data": bundle["data.json"]})
        run = self._run({"kind": "vote" if self._verb == "certify" else self._verb}, numbers, tags)
        with self._trying():
            self._logger.write(key, run)
            self._logger.flush(patience=0)
            summary |= {"run_id": run.id, "study": self.name}

    def _run(self, settings: Mapping[str, Any], metrics: Mapping[str, float], tags: dict[str, str]) -> Logged:
        status = "failed" if tags["failure"] else "finished"
        return Logged("", status, 0, {**self._settings, **settings}, dict(metrics), self._tags | tags)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self._logger = None
            _log.warning(f"Going on without a log (see --runs): {str(error).splitlines()[0]}")
