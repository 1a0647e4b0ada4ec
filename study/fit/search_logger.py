"""A search in MLflow: a run for each trial, and one for the certificate."""

import logging
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from models.ensemble.search import Trial
from study.data.dataset import Description
from study.errors import InputError
from study.storage.output_dir import check_format
from study.tracking.client import Tracker
from study.tracking.records import warning_tag

_log = logging.getLogger(__name__)

_SCALE = "paper"  # the name of every study's default scale


class SearchLog:
    """It only warns of a store that fails, and then stops logging: the certificate does not need it."""

    def __init__(self, runs: Path, data: Description, seed: int, command: str) -> None:
        self.name = "certify-" + re.sub(r"[^\w.-]+", "-", data.name)[:70]
        self._data, self._seed, self._search, self._working = data, seed, secrets.token_hex(4), True
        self._tags = {
            "dataset": data.name,
            "fingerprint": data.fingerprint,
            "scale": _SCALE,
            "command": command,
        }
        with self._trying():
            check_format(runs)
            self._tracker = Tracker(runs)
            earlier = self._tracker.find_study(self.name)
            if earlier and earlier.facts["family"] != "search":
                raise InputError(f"{runs} already holds a study named {self.name}.")
            self._count = sum(earlier.facts["planned"][_SCALE].values()) if earlier else 0
            self._experiment = self._tracker.open_study(self.name, self._facts())

    def trial(self, trial: Trial) -> None:
        """Log a trial."""
        scores = {"validation_loss": trial.loss, "validation_error": trial.error, "seconds": trial.seconds}
        settings = {"kind": trial.recipe.kind, **trial.recipe.settings}
        self._log(f"{trial.number:04}", settings, scores | {"effort": trial.effort}, trial.failure)

    def certificate(self, summary: Mapping[str, Any]) -> str | None:
        """Log the end, and return that run's id."""
        numbers = {name: v for name, v in summary.items() if isinstance(v, int | float) and name != "seed"}
        return self._log("certificate", {"kind": "vote"}, numbers, None, summary["warnings"])

    def _log(
        self,
        name: str,
        settings: Mapping[str, Any],
        metrics: Mapping[str, Any],
        failure: str | None,
        warnings: Sequence[str] = (),
    ) -> str | None:
        if not self._working:
            return None
        key, data = f"{self._search}-{name}", self._data
        tags = self._tags | {"key": key, "failure": (failure or "")[:1000], "warnings": warning_tag(warnings)}
        self._count += 1
        with self._trying():
            run = self._tracker.start(self._experiment, key, tags)
            self._tracker.write(
                run,
                settings={"dataset": data.name, "seed": self._seed, **settings},
                metrics={name: value for name, value in metrics.items() if value is not None},
            )
            self._tracker.close(run, "failed" if failure else "finished")
            self._tracker.open_study(self.name, self._facts())
            return run.id
        return None

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self._working = False
            _log.warning(f"Going on without a log (see --runs): {str(error).splitlines()[0]}")

    def _facts(self) -> dict[str, Any]:
        about = {"family": "search", "title": f"Certifying {self._data.name}", "report": "", "notes": {}}
        return about | {"planned": {_SCALE: {self._data.name: self._count}}}
