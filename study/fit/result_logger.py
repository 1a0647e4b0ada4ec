"""One command in MLflow: a run for each trial of its search, and one for its result."""

import logging
import re
import secrets
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boundlab.models.bundle import Bundle
from study.data.dataset import Description
from study.errors import InputError
from study.storage.output_dir import check_format
from study.tracking.client import Tracker
from study.tracking.records import result_tags, warning_tag

if TYPE_CHECKING:
    from boundlab.models.ensemble.search import Trial

_log = logging.getLogger(__name__)

_TITLES = {"certify": "Certifying", "audit": "Auditing a model on", "regress": "A Gaussian process for"}
_SCALE = "paper"  # the name of every study's default scale


class ResultLog:
    """It only warns of a store that fails, and then stops logging: the bundle does not need it.

    A `search` that is resumed gives its earlier name, and its trials are not logged again.
    """

    def __init__(
        self, verb: str, runs: Path | None, data: Description, seed: int, command: str, search: str = ""
    ) -> None:
        self.name, self._verb = f"{verb}-" + re.sub(r"[^\w.-]+", "-", data.name)[:70], verb
        self._data, self._seed, self._search, self._working = data, seed, search or secrets.token_hex(4), True
        self._logged: Container[str] = ()
        self._tags = {
            "dataset": data.name,
            "fingerprint": data.fingerprint,
            "scale": _SCALE,
            "command": command,
        }
        with self._trying():
            if runs is None:
                raise InputError("its folder would be inside the bundle.")
            check_format(runs)
            self._tracker = Tracker(runs)
            earlier = self._tracker.find_study(self.name)
            if earlier and earlier.facts["family"] != "search":
                raise InputError(f"{runs} already holds a study named {self.name}.")
            self._count = sum(earlier.facts["planned"][_SCALE].values()) if earlier else 0
            if earlier and search:
                self._logged = {
                    run.tags["key"] for run in self._tracker.runs(earlier) if run.status != "running"
                }
            self._experiment = self._tracker.open_study(self.name, self._facts())

    def trial(self, trial: "Trial") -> None:
        """Log a trial."""
        scores = {"validation_loss": trial.loss, "validation_error": trial.error, "seconds": trial.seconds}
        settings = {"kind": trial.recipe.kind, **trial.recipe.settings}
        if f"{self._search}-{trial.number:04}" not in self._logged:
            scores["effort"], tags = trial.effort, {"device": trial.device}
            self._log(f"{trial.number:04}", settings, scores, trial.failure, more_tags=tags)

    def result(self, bundle: Bundle) -> None:
        """Log the end, and note that run's id in the bundle's summary."""
        summary = bundle.summary
        numbers = {name: v for name, v in summary.items() if isinstance(v, int | float) and name != "seed"}
        if "claims" in summary:
            numbers["delta"], numbers["delta_mc"] = 1 - summary["confidence"], 0
        kind = {"certify": "vote"}.get(self._verb, self._verb)
        tags = result_tags({"kind": bundle.kind, "summary": summary, "data": bundle["data.json"]}) | {
            "device": "cpu"
        }
        identifier = self._log("certificate", {"kind": kind}, numbers, None, summary["warnings"], tags)
        summary |= {"run_id": identifier, "study": self.name}

    def _log(
        self,
        name: str,
        settings: Mapping[str, Any],
        metrics: Mapping[str, Any],
        failure: str | None,
        warnings: Sequence[str] = (),
        more_tags: Mapping[str, str] | None = None,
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
                tags=more_tags,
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
        about = {
            "family": "search",
            "title": f"{_TITLES[self._verb]} {self._data.name}",
            "report": "",
            "notes": {},
        }
        return about | {"planned": {_SCALE: {self._data.name: self._count}}}
